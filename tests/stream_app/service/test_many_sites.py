"""What a worker asks of Redis, and what it holds, as its sites grow in number."""

import asyncio
import json
import time
import weakref
from contextlib import suppress

import pytest
from redis.connection import AbstractConnection

from stream_app.engine.drift.monitor import DriftMonitor
from stream_app.errors import ServerError
from stream_app.records import Record
from stream_app.registry import Fleet, Registry, Shadow, WorkerStatus
from stream_app.registry.fixed_tag import FixedTag
from stream_app.registry.keys import SiteKeys, heartbeats_key
from stream_app.registry.plans import SitePlans
from stream_app.service import live_versions, reporting
from stream_app.service.fixed_tags import FixedTagReporter
from stream_app.service.health import Health
from stream_app.service.live_versions import LiveVersions
from stream_app.service.pipeline import Pipeline
from stream_app.service.reporting import Reporter
from tests.support import make_live, resealed

SITES = [f"site-{number:02}" for number in range(10)]


@pytest.fixture
def versions(settings):
    return LiveVersions(settings.model_copy(update={"device": "cpu"}))


@pytest.fixture
def fetches(monkeypatch):
    """The sites from which versions were fetched."""
    sites, fetch = [], Registry.fetch

    def noted(registry, site, version):
        sites.append(site)
        return fetch(registry, site, version)

    monkeypatch.setattr(Registry, "fetch", noted)
    return sites


def test_an_idle_worker_sends_redis_as_much_for_many_sites_as_for_one(
    settings, registry, versions, model, monkeypatch
):
    reporter, tags = Reporter(settings, versions, Health(1)), FixedTagReporter(settings, versions)
    tag, send = FixedTag(device_id="door", zone="Hall"), AbstractConnection.send_packed_command

    def add(site):
        make_live(registry, site, model)
        SitePlans(settings).change_fixed_tags(site, lambda _: [tag])

    def idle_traffic():
        def noted(connection, packed, *options, **more):
            sent.extend(packed)
            send(connection, packed, *options, **more)

        with monkeypatch.context() as patch:
            patch.setattr(AbstractConnection, "send_packed_command", noted)
            for rounds in 1, 3:  # The first takes up the changes.
                sent = []
                for step in [versions.refresh, reporter.report, tags.sync] * rounds:
                    step()
        return b"".join(sent).count(b"*"), len(b"".join(sent))

    add(SITES[0])
    for_one = idle_traffic()
    for site in SITES[1:]:
        add(site)
    assert idle_traffic() == for_one > (0, 0)
    (worker,) = Fleet(settings).running(WorkerStatus)
    assert {site: one.serving for site, one in worker.sites.items()} == dict.fromkeys(
        SITES, model.version
    )


def test_changes_that_leave_no_mark_are_followed(settings, registry, redis, versions, model):
    def served_after(looks):
        for _ in range(looks):
            versions.refresh()
        reporter.report()
        return Fleet(settings).workers("b").popitem()[1].serving

    reporter, other = Reporter(settings, versions, Health(1)), resealed(model, seed=7)
    for site in "abc":
        make_live(registry, site, model)
    registry.publish("b", other)
    assert served_after(1) == model.version

    # The first release moves the pointer alone, and waits for it in the heartbeat.
    redis.set(SiteKeys(settings.topic_prefix, "b").active, other.version)
    assert served_after(3) == other.version
    (heartbeat,) = redis.hvals(heartbeats_key(settings.topic_prefix, "workers"))
    assert json.loads(heartbeat)["sites"]["b"]["serving"] == other.version

    backup = {key: redis.dump(key) for key in redis.scan_iter(f"{settings.topic_prefix}:*")}
    make_live(registry, "b", model)
    assert served_after(1) == model.version
    redis.delete(*redis.scan_iter(f"{settings.topic_prefix}:*"))
    assert served_after(1) == model.version
    for key, value in backup.items():
        redis.restore(key, 0, value, replace=True)
    assert served_after(1) == other.version


def test_a_shared_version_is_loaded_once_and_goes_with_its_last_site(
    registry, versions, model, fetches
):
    other = resealed(model, seed=7)
    for site, one in ("a", model), ("b", model), ("c", model), ("c", other):
        make_live(registry, site, one)
    registry.set_shadow("c", Shadow(model.version, 0.5))
    versions.refresh()
    shared = weakref.ref(versions.sites["a"].engine)
    assert versions.sites["b"].engine is versions.sites["c"].shadow.engine is shared()

    make_live(registry, "a", other)
    registry.retire("b")
    versions.refresh()
    assert shared()
    registry.set_shadow("c", None)
    versions.refresh()
    assert not shared()
    assert fetches == ["a", "c"]


def test_a_refused_version_is_tried_again_though_no_pointer_moves(
    settings, registry, redis, versions, model, monkeypatch
):
    monkeypatch.setattr(live_versions, "RETRY_REFUSED_S", 0)
    make_live(registry, "a", model)
    redis.delete(SiteKeys(settings.topic_prefix, "a").chunk(model.version, "manifest.json", 0))
    versions.refresh()
    assert "missing" in versions.statuses()["a"].refused[model.version]
    registry.publish("a", model)
    versions.refresh()
    assert versions.statuses()["a"].model_dump(exclude_defaults=True) == {"serving": model.version}


async def test_a_worker_that_loses_redis_while_loading_takes_no_scans_yet(
    registry, versions, model, monkeypatch
):
    def fetch_but_b(_registry, site, _version):
        if site == "b":
            raise ServerError("Redis is away.")
        return model

    make_live(registry, "a", model)
    make_live(registry, "b", resealed(model, seed=7))
    with monkeypatch.context() as patch:
        patch.setattr(Registry, "fetch", fetch_but_b)
        following = asyncio.create_task(versions.follow())
        await versions.next_look()
        assert ([*versions.sites], versions.ready.is_set()) == (["a"], False)
    await asyncio.wait_for(versions.ready.wait(), 30)
    assert [*versions.sites] == ["a", "b"]
    following.cancel()
    with suppress(asyncio.CancelledError):
        await following


def test_busy_sites_take_turns_to_report_drift_and_no_scan_is_miscounted(
    settings, registry, versions, model, walk_scans, monkeypatch
):
    def send_one_each():
        value, now_ms = json.dumps(walk_scans[0]).encode(), int(time.time() * 1000)
        pipeline.process([Record(value, "id", site, now_ms) for site in "abc"], versions.sites)
        pipeline.flush()

    def counted():
        days = (Fleet(settings).drift(site, 2).values() for site in "abc")
        return [sum(one.totals.scans for day in own for one in day) for own in days]

    monkeypatch.setattr(reporting, "SITES_AT_ONCE", 2)
    for site in "abc":
        make_live(registry, site, model)
    versions.refresh()
    reporter, pipeline = Reporter(settings, versions, Health(1)), Pipeline(settings)
    for expected in [1, 1, 0], [2, 1, 2]:
        send_one_each()
        reporter.report()
        assert counted() == expected
    reporter.leave()
    assert counted() == [2, 2, 2]
    monkeypatch.setattr(DriftMonitor, "summary", lambda _: pytest.fail("nothing is new"))
    reporter.report()
