"""On SQLite and on a real PostgreSQL, without Kafka."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, func, select

from schemas.times import now_ms
from stream_app.errors import InputError, NoDatabaseError, ServerError
from stream_app.kafka.following import Progress
from stream_app.ports import free_port
from stream_app.recorder.history.reports import read_report
from stream_app.recorder.history.silence import Outages
from stream_app.recorder.store import recording, tables
from stream_app.recorder.store.database import VERSION_TABLE, Database
from stream_app.recorder.store.erasure import erase_device, expire
from stream_app.recorder.store.leases import add_outputs, hold
from stream_app.recorder.store.queries import Whereabouts
from stream_app.recorder.store.recording import Recording
from stream_app.settings import Settings
from tests.recording import NO_FIX, START_MS, position, walk, zone_alone

ODD_NAME = "a\0\uffff0'%_/\\ É"


class Store:
    def __init__(self, url):
        settings = Settings(database=url)
        self.database = Database(settings)
        self.database.migrate()
        self.recording = Recording(self.database, settings)
        self.recording.progress(1)
        self.whereabouts, self.arrived_ms = Whereabouts(self.database), now_ms()

    def record(self, positions, offset=1):
        reports = [read_report(json.dumps(one).encode(), self.arrived_ms) for one in positions]
        return self.recording.record(reports, {0: Progress(offset, 0)}, Outages())

    def rows(self):
        with self.database.reading() as connection:
            counted = tables.devices, tables.stays, tables.events
            return [connection.scalar(select(func.count()).select_from(one)) for one in counted]


@pytest.fixture
def store(database_url):
    store = Store(database_url)
    yield store
    store.database.close()


def test_the_migrations_make_the_tables_once_however_many_start_together(database_url):
    databases = [Database(Settings(database=database_url)) for _ in range(4)]
    with pytest.raises(NoDatabaseError, match="wayfix recorder"):
        databases[0].summary()
    with ThreadPoolExecutor(4) as threads:
        [*threads.map(Database.migrate, databases)]
    assert len({one.summary().database_id for one in databases}) == 1
    with databases[0].writing() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []
    with pytest.raises(InputError, match="WAYFIX_TOPIC_PREFIX"):
        Database(Settings(database=database_url, topic_prefix="other")).migrate()
    with databases[0].writing() as connection:
        connection.exec_driver_sql("UPDATE wayfix_version SET version_num = '999'")
    with pytest.raises(InputError, match="later Wayfix"):
        Database(Settings(database=database_url)).migrate()


def test_zones_alone_are_kept_with_no_floor(store):
    store.record(sent := [*map(zone_alone, walk("Ward", "Hall", "Hall"))])
    stays = store.whereabouts.stays("default", "cart", 0, now_ms(), 10)
    assert [(one.zone, one.building, one.floor, one.position) for one in stays] == [
        ("Ward", None, None, sent[0]),
        ("Hall", None, None, sent[1]),
    ]
    assert store.whereabouts.device("default", "cart", START_MS).zone == "Ward"
    assert len(store.whereabouts.devices("default", after="", limit=9, zone="Hall")) == 1
    assert store.whereabouts.devices("default", after="", limit=9, floor=0) == []


def test_where_it_is_and_was(store):
    for one in [*walk(*["Ward"] * 40), *walk("Hall", "Hall", start_s=80), position(900, "Lift")]:
        store.record([one])

    def at(second):
        found = store.whereabouts.device("default", "cart", second and START_MS + 1000 * second)
        return found and (found.zone, found.position["scan_id"], found.silent)

    assert [*map(at, [-1, 30, 70, 81, 500, 900, None])] == [
        None,
        ("Ward", "0", False),
        ("Ward", "60", False),
        ("Hall", "80", False),
        ("Hall", "80", True),
        *[("Lift", "900", False)] * 2,
    ]

    def between(since_s, until_s):
        times_ms = (START_MS + 1000 * one for one in (since_s, until_s))
        return [one.zone for one in store.whereabouts.stays("default", "cart", *times_ms, 9)]

    assert between(-9, 9999) == ["Ward", "Hall", "Lift"]
    assert [between(30, 31), between(80, 81), between(90, 99)] == [["Ward"], ["Hall"], []]


def test_a_device_that_sits_still_adds_no_rows(store):
    for batch in range(10):
        store.record(walk(*["Ward"] * 100, start_s=200 * batch))
    assert store.rows() == [1, 1, 1]


def test_a_failed_batch_moves_neither_state_nor_offsets(store, monkeypatch):
    store.record(walk("Ward"), offset=1)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
        patch.setattr(recording, "_store_events", lambda *_: 1 / 0)
        store.record(walk("Hall", "Hall", start_s=2), offset=3)
    assert (store.rows(), store.recording.progress(1)[0].next_offset) == ([1, 1, 1], 1)


def test_names_stay_text(store):
    store.record([position(0, ODD_NAME, ODD_NAME, site=ODD_NAME), position(0, site=ODD_NAME)])
    whereabouts = store.whereabouts
    assert whereabouts.sites() == whereabouts.sites(ODD_NAME) == [ODD_NAME]
    assert whereabouts.device(ODD_NAME, ODD_NAME).zone == ODD_NAME
    for q in "%", "_", "é", "\0", "/\\":
        assert [one.device_id for one in whereabouts.devices(ODD_NAME, after="", limit=9, q=q)] == [
            ODD_NAME
        ]
    longest = "".join(map(chr, range(0x1F300, 0x1F400)))
    assert store.record([position(0, longest[::-1], longest, site=longest)])


def test_a_chains_sites_and_changes_take_as_many_queries_as_one_sites(store):
    whereabouts, queries = store.whereabouts, []
    assert whereabouts.sites() == []
    sites = [f"shop-{number:03}" for number in range(200)]
    store.record([position(0, site=site, device=one) for site in sites for one in "ab"])
    with store.database.reading() as connection:
        event.listen(connection.engine, "before_execute", lambda *_: queries.append(1))
    assert (whereabouts.sites(), len(queries)) == (sites, 1)
    changed = whereabouts.changes(None, None).devices
    assert (sorted({one.site for one in changed}), len(changed), len(queries)) == (sites, 400, 3)
    assert whereabouts.changes(None, now_ms()).devices == []
    assert [one.site for one in whereabouts.changes("shop-007", None).devices] == ["shop-007"] * 2


def test_a_forgotten_device_stays_away_until_it_scans_again(store):
    old = [
        *walk("Ward", "Hall", "Hall", device="secret-7"),
        position(0, device="secret-7", site="b"),
    ]
    store.record([*old, position(0)])
    erased = erase_device(store.database, "secret-7")
    assert (erased[:3], store.rows()) == ((["b", "default"], 3, 4), [1, 1, 1])
    if file := store.database.file:
        assert file.stat().st_mode & 0o777 == 0o600
        assert not any(b"secret-7" in one.read_bytes() for one in file.parent.iterdir())
    store.arrived_ms = now_ms() + 1000
    assert not store.record(old)
    assert store.record([position(0, NO_FIX, "secret-7", time=None)])
    assert not store.record(old)
    assert store.whereabouts.device("default", "secret-7").position is None


def test_history_expires_and_a_stay_that_lasts_does_not(store):
    store.record([*walk("Ward", "Hall", "Hall"), *walk(*"AAA", device="gone")])
    assert expire(store.database, START_MS)
    assert store.rows() == [2, 3, 4]
    store.arrived_ms += 50_000
    store.record([position(6, "Hall")])
    assert store.recording.notice_silences([0], now_ms() + 70_000, Outages())
    assert expire(store.database, now_ms() + 1)
    assert store.rows() == [1, 1, 0]
    assert store.whereabouts.device("default", "cart").zone == "Hall"


def test_one_recorder_at_a_time_holds_an_output(store):
    store.record(walk("Ward"))
    add_outputs(store.database, ["hook"])
    assert hold(store.database, "hook", "one", 60_000, None) == 1
    assert hold(store.database, "hook", "other", 60_000, None) is None
    assert hold(store.database, "hook", "one", -1, 5) == 5
    assert hold(store.database, "hook", "other", 60_000, None) == 5
    assert hold(store.database, "hook", "one", 60_000, 6) is None


@pytest.mark.parametrize(
    "url",
    ["hunter2", "mysql://a:hunter2@b/c", "sqlite://", "postgresql://a:b@hunter2@127.0.0.1/d", None],
)
def test_no_error_shows_a_password(url):
    away = f"postgresql://a:hunter2@127.0.0.1:{free_port(0, 'a test')}/d"
    with pytest.raises(InputError if url else ServerError) as raised:
        Database(Settings(database=url or away)).migrate()
    assert "hunter2" not in str(raised.value)
