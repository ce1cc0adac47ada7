"""Reaching SQLite or PostgreSQL, with errors that name the cause and no secret."""

import asyncio
import secrets
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

from filelock import FileLock
from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Row,
    Table,
    create_engine,
    event,
    func,
    inspect,
    make_url,
    select,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from stream_app.errors import InputError, NoDatabaseError, ServerError
from stream_app.recorder.store.tables import summary
from stream_app.settings import Settings

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

REVISION = "1"
"""Of the latest migration."""
VERSION_TABLE = "wayfix_version"
MIGRATION_LOCK = 0x57415946
"""Any number will do for PostgreSQL's advisory lock, if no other program uses it."""
LOCK_TIMEOUT_S = 30
"""A transaction takes about a second at most, so one that holds a lock this long has hung."""
CONNECT_TIMEOUT_S = 5
"""PostgreSQL's client would wait for two minutes."""
READERS = 4
"""With the writer, they use the five connections that SQLAlchemy keeps open."""
SQLITE_PRAGMAS = (
    "synchronous=NORMAL",  # A power cut undoes whole transactions, offsets included.
    "secure_delete=ON",  # What is deleted is overwritten.
    "cache_size=-65536",  # 64 MiB, which holds 100,000 devices.
    "journal_size_limit=67108864",
)
POSTGRESQL_OPTIONS = {
    "connect_timeout": CONNECT_TIMEOUT_S,
    "tcp_user_timeout": 1000 * LOCK_TIMEOUT_S,
    "keepalives_idle": LOCK_TIMEOUT_S,
    "application_name": "wayfix",
}


class Database:
    def __init__(self, settings: Settings) -> None:
        self._topic, self._is_checked = settings.positions, False
        url = _url_of(settings)
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        self.address = str(self.file or f"{url.host or 'localhost'}/{url.database or ''}")
        self._engine = _sqlite_engine(url) if self.file else _postgresql_engine(url)
        self._writer = ThreadPoolExecutor(1, "writing")
        self._readers = ThreadPoolExecutor(READERS, "reading")

    async def read(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """On threads of its own, so that a database that hangs holds up nothing else."""
        return await asyncio.get_running_loop().run_in_executor(self._readers, work, *arguments)

    async def write(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """In turn with this process's other writes. SQLite's own lock would starve some."""
        return await asyncio.get_running_loop().run_in_executor(self._writer, work, *arguments)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._errors():
            self._check_once()
            with self._engine.connect() as connection:
                yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction."""
        with self._errors():
            self._check_once()
            with self._transaction() as connection:
                yield connection

    def insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """One that can say what to do on a conflict."""
        return sqlite.insert(table) if self.file else postgresql.insert(table)

    def summary(self) -> Row[Any]:
        with self.reading() as connection:
            return connection.execute(select(summary)).one()

    def migrate(self) -> None:
        """Makes the tables, or brings them up to date. Several recorders may do so at once."""
        if self.file:
            self._set_up_file(self.file)
        with self._errors(), self._transaction() as connection:
            if not self.file:
                connection.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            if (revision := self._revision(connection)) != REVISION:
                _upgrade(connection)
            if revision is None:
                own = {"database_id": secrets.token_hex(4), "topic": self._topic}
                connection.execute(summary.insert().values(**own, last_event=0, erasures=0))
        with self._errors():
            self._check_once()

    def flush_erased(self) -> None:
        """SQLite's log holds earlier copies of pages until it is emptied."""
        if self.file:
            with self.reading() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()

    def _set_up_file(self, file: Path) -> None:
        """Under a lock, since SQLite refuses one of two that change its journal at once."""
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(f"{file}.lock"), self._errors():
            if not file.exists():
                file.touch(0o600)  # SQLite gives its other files the same mode.
            with self._engine.connect() as connection:
                # Readers and the writer then never wait for each other.
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with self._engine.begin() as connection:
            # SQLite cannot wait to turn a read into a write. A frozen recorder must lose its locks.
            connection.exec_driver_sql(
                "BEGIN IMMEDIATE"
                if self.file
                else f"SET LOCAL idle_in_transaction_session_timeout = '{LOCK_TIMEOUT_S}s'"
            )
            yield connection

    def _check_once(self) -> None:
        if self._is_checked:
            return
        missing = NoDatabaseError(
            f"No recorder has set up the database at {self.address}: start `wayfix recorder`, or"
            " name the one that it uses in WAYFIX_DATABASE."
        )
        if self.file and not self.file.exists():
            raise missing
        with self._engine.connect() as connection:
            if self._revision(connection) != REVISION:
                raise missing
            if (topic := connection.scalar(select(summary.c.topic))) != self._topic:
                raise InputError(
                    f"The database at {self.address} holds {topic}, and not {self._topic}: give"
                    " each WAYFIX_TOPIC_PREFIX a WAYFIX_DATABASE of its own."
                )
        self._is_checked = True

    def _revision(self, connection: Connection) -> str | None:
        if not inspect(connection).has_table(VERSION_TABLE):
            return None
        revision: str = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))  # noqa: S608
        if int(revision) > int(REVISION):
            raise InputError(f"A later Wayfix has written the database at {self.address}: upgrade.")
        return revision

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, PoolTimeoutError) as error:
            # Later lines, and SQLAlchemy's own message, may quote a row.
            said = str(getattr(error, "orig", "all connections are busy")).partition("\n")[0]
            cause = said.rpartition("failed: ")[2].removeprefix("FATAL:").strip().rstrip(".")
            raise ServerError(f"Cannot use the database at {self.address}: {cause}.") from None


def _url_of(settings: Settings) -> URL:
    """No message quotes it, since any part of a wrong one may be the password."""
    if settings.database is None:
        return URL.create("sqlite", database=str(settings.default_database_file))
    try:
        url = make_url(settings.database.get_secret_value())
    except (ArgumentError, ValueError):
        url = URL.create("none")
    backend = url.get_backend_name()
    if backend == "sqlite" and url.database and url.database != ":memory:" and not url.host:
        return URL.create("sqlite", database=str(Path(url.database).expanduser().resolve()))
    if backend in {"postgresql", "postgres"} and "@" not in f"{url.host}{url.database}":
        return url.set(drivername="postgresql+psycopg")
    raise InputError(
        "WAYFIX_DATABASE is not a URL such as sqlite:////var/lib/wayfix.sqlite or"
        " postgresql://user:password@host/name. In a password, percent-encode / ? # and @."
    )


def _sqlite_engine(url: URL) -> Engine:
    options = {"timeout": LOCK_TIMEOUT_S, "isolation_level": None}
    engine = create_engine(url, connect_args=options, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def set_pragmas(connection: sqlite3.Connection, _: object) -> None:
        for pragma in SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql_engine(url: URL) -> Engine:
    options = {name: value for name, value in POSTGRESQL_OPTIONS.items() if name not in url.query}
    return create_engine(url, connect_args=options, pool_pre_ping=True, hide_parameters=True)


def _upgrade(connection: Connection) -> None:
    from alembic import command, config  # noqa: PLC0415 - Slow to import, and seldom needed.

    own = config.Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    own.set_main_option("script_location", f"{__package__}:migrations")
    command.upgrade(own, "head")
