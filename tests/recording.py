"""Positions as a worker publishes them, real recorders, and both kinds of database."""

import json
import os
from contextlib import suppress

import pytest
import requests
from pydantic import SecretStr

from benchmarks.postgresql import PostgreSql
from schemas.times import now_ms, rfc3339
from stream_app.kafka.clients import Sender
from stream_app.kafka.topics import create_topics
from stream_app.ports import free_port
from tests import forks
from tests.streaming import PARTITIONS, metric_in
from tests.support import eventually, records_on, run_apart

START_MS = now_ms() // 1000 * 1000 - 24 * 3600_000 - 600_000
"""Just over a day ago, so that no scan is in the future or past the retention."""
NO_FIX = object()
"""In place of a zone."""


def position(second, zone="Ward", device="cart", **fields):
    common = {
        "schema_version": 1,
        "device_id": device,
        "site": "default",
        "scan_id": str(second),
        "time": rfc3339(START_MS + round(1000 * second)),
        "model": "m",
    }
    if zone is NO_FIX:
        return common | {"status": "no_fix", "reason": "no_readings"} | fields
    located = {"status": "located", "building": "A", "floor": 1, "x": 5.0, "y": 5.0}
    in_zone = {"zone": zone, "zone_confidence": 0.95} if zone else {}
    return common | located | {"accuracy_m": 2.0} | in_zone | fields


def zone_alone(fields, *kept):
    """A position as a site with no coordinates gives it."""
    absent = {"x", "y", "accuracy_m", "building", "floor"} - {*kept}
    return {name: value for name, value in fields.items() if name not in absent}


def walk(*zones, every_s=2, start_s=0, **fields):
    return [position(start_s + every_s * turn, zone, **fields) for turn, zone in enumerate(zones)]


def publish(settings, positions):
    async def send():
        async with Sender.connected(settings) as sender:
            messages = [(one["device_id"].encode(), json.dumps(one).encode()) for one in positions]
            await sender.send(settings.positions, messages)

    run_apart(send())


def events_on_topic(settings):
    records = run_apart(records_on(settings, settings.events))
    events = [json.loads(record.value) for record in records]
    assert [one["device_id"].encode() for one in events] == [one.key for one in records]
    return events


def with_database(settings, url):
    return settings.model_copy(update={"database": SecretStr(url)})


class RecorderProcess:
    def __init__(self, env, folder):
        self.port = free_port(0, "a test")
        self.log = folder / f"recorder-{self.port}.log"
        self.log.touch()
        arguments = ["recorder", f"--http-port={self.port}"]
        self.process = forks.start(arguments, env, os.devnull, self.log, folder)
        eventually(lambda: self.get("/readyz") == "ok\n")

    def get(self, path):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(requests.ConnectionError), requests.Session() as session:
            session.trust_env = False
            return session.get(f"http://127.0.0.1:{self.port}{path}", timeout=60).text

    def metric(self, name, **labels):
        return metric_in(self.get("/metrics"), f"wayfix_recorder_{name}", **labels)

    def has_read(self, count):
        eventually(lambda: self.metric("positions_total") >= count)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSql.running() as server:
        yield server


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/recorder.sqlite"


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, sqlite_url):
    if request.param == "sqlite":
        return sqlite_url
    return request.getfixturevalue("postgresql").new_database()


@pytest.fixture
def start_recorder(env, settings, sqlite_url, tmp_path):
    """It also gives the test's other commands its database."""
    run_apart(create_topics(settings, partitions=PARTITIONS))
    env["WAYFIX_DATABASE"], started = sqlite_url, []

    def start(**more_env):
        started.append(RecorderProcess(env | more_env, tmp_path))
        return started[-1]

    yield start
    for recorder in started:
        recorder.process.kill()
        recorder.process.wait()
        assert "Traceback" not in recorder.log.read_text()
