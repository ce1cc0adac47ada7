"""An outage of ours is not every tag going silent."""

import asyncio
import time

import pytest

from schemas.times import now_ms, rfc3339
from stream_app.kafka.following import Follower
from stream_app.recorder.problems import Problems
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.outages import interruptions, note_check
from stream_app.recorder.watch import OutageWatch
from stream_app.registry import ApiStatus, Fleet, SiteStatus, WorkerStatus
from tests.recording import events_on_topic, position, publish, with_database
from tests.support import eventually

HOUR_MS = 3600_000


@pytest.fixture
def database(settings, sqlite_url):
    (database := Database(with_database(settings, sqlite_url))).migrate()
    return database


@pytest.fixture
async def watch(settings, database, stream):  # noqa: ARG001 - The stream makes the topics.
    async with Follower.of(settings, settings.positions, None) as follower:
        yield OutageWatch(settings, database, follower, Problems())


async def test_it_names_workers_and_apis_that_have_stopped(
    watch, database, settings, go_live, paper_model
):
    async def causes(site="default"):
        for _ in range(2):
            await asyncio.sleep(0.002)
            await watch.check()
        return {one.cause for one in interruptions(database, site)} - {"recorder"}

    fleet = Fleet(settings)
    assert await causes() == set()
    go_live(paper_model)
    assert await causes() == {"worker"}
    worker = WorkerStatus(only_sites=[], sites={"default": SiteStatus(serving=paper_model.version)})
    fleet.report(worker.model_copy(update={"is_behind": True}))
    assert await causes() == {"worker"}
    fleet.report(worker)
    go_live(paper_model, "unserved")
    assert (await causes(), await causes("unserved")) == (set(), {"worker"})

    for has_taken_scans in False, True:
        api = ApiStatus(address="", is_taking_scans=True, has_taken_scans=has_taken_scans)
        fleet.report(worker)
        fleet.report(api)
        assert await causes() == set()
        fleet.leave(api)
        assert await causes() == ({"api"} if has_taken_scans else set())


async def test_unwatched_time_is_an_outage_only_where_no_position_flowed(
    watch, database, stream, settings
):
    start_ms = now_ms() - 2 * HOUR_MS
    note_check(database, start_ms, [], None)
    for second in range(0, 600, 5):
        await stream.producer.send(settings.positions, b"{}", timestamp_ms=start_ms + 1000 * second)
    await stream.producer.flush()
    outages = (await watch.check()).outages
    assert outages.deadline_ms("default", start_ms, 60_000) == start_ms + 60_000
    assert outages.deadline_ms("default", start_ms + 595_000, 60_000) > now_ms()


def test_with_kafka_away_no_device_goes_silent_until_it_is_back(
    start_recorder, settings, frozen_kafka, database
):
    recorder = start_recorder(WAYFIX_SILENT_AFTER_S="3")
    publish(settings, [position(0, device=name, time=None) for name in ("alive", "dead")])
    recorder.has_read(2)
    with frozen_kafka():
        eventually(lambda: [one.cause for one in interruptions(database, "default")] == ["kafka"])
        time.sleep(2)

    def silences():
        publish(settings, [position(0, device="alive", time=rfc3339(now_ms()))])
        return [one["device_id"] for one in events_on_topic(settings) if one["kind"] == "silent"]

    assert eventually(silences) == ["dead"]
    assert interruptions(database, "default") == []
