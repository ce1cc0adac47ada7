"""A real PostgreSQL on loopback, with its own default settings."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import psycopg

from benchmarks.faults.servers import signal_to
from stream_app.ports import LOOPBACK, free_port
from wayfix.stack.child import Child
from wayfix.stack.programs import from_conda_forge
from wayfix.stack.servers import Program

AS_ROOT = os.getuid() == 0
NOT_ROOT = ["setpriv", "--reuid=nobody", "--regid=65534", "--clear-groups"] * AS_ROOT
"""It refuses to run as root."""


class PostgreSql(Program):
    _ready_words = "ready to accept connections"

    def __init__(self, folder: Path) -> None:
        self._folder, self._port = folder, free_port(0, "PostgreSQL")
        debians = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=None)
        self._programs = debians.parent if debians else from_conda_forge("postgresql") / "bin"
        if AS_ROOT:
            shutil.chown(folder, "nobody")
        options = "--username=wayfix", "--auth=trust", "--encoding=UTF8", "--no-sync"
        command = [*NOT_ROOT, self._programs / "initdb", "data", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    @classmethod
    @contextmanager
    def running(cls) -> Iterator[Self]:
        with tempfile.TemporaryDirectory(prefix="wayfix-postgresql-") as folder:
            server = cls(Path(folder))
            with server.started():
                yield server

    def start(self) -> None:
        options = "-D", "data", "-h", LOOPBACK, "-p", str(self._port), "-k", ""
        command = [*NOT_ROOT, self._programs / "postgres", *options]
        self.child = Child("PostgreSQL", command, self._folder)

    def stop(self) -> None:
        signal_to(self.child, signal.SIGINT)  # SIGTERM would wait for every client to leave.
        super().stop()

    def new_database(self) -> str:
        """Its URL."""
        server, name = f"postgresql://wayfix@{LOOPBACK}:{self._port}", f"d{secrets.token_hex(4)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"
