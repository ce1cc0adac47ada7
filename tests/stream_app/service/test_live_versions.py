"""Versions coming and going under a running worker."""

import asyncio
import json

import numpy as np
import psutil
from redis import Redis

from stream_app.registry import Fleet, Registry
from stream_app.registry.keys import SiteKeys
from tests.support import eventually, refusal, resealed, wayfix
from trainer.releases.swaps import wait_for_workers


async def test_a_bad_version_leaves_the_old_one_serving_and_says_why(
    stream, env, settings, registry, start_worker, go_live, model, scan
):
    def chunk(one):
        return SiteKeys(settings.topic_prefix, "default").chunk(
            one.version, "arrays.safetensors", 0
        )

    go_live(model)
    await start_worker().ready()
    redis, bias = Redis.from_url(env["WAYFIX_REDIS"]), model.arrays()["network.first.bias"]
    cases = [
        (resealed(model, seed=11), lambda one: redis.setrange(chunk(one), 9999, "!"), "checksum"),
        (resealed(model, seed=12), lambda one: redis.delete(chunk(one)), "missing"),
        (resealed(model, format_version=99), bool, "format 99"),
        (resealed(model, arrays={"network.first.bias": bias * np.nan}), bool, "NaN"),
        (resealed(model, arrays={"network.first.bias": bias[::-1] * 50}), bool, "probes"),
    ]
    for number, (bad, harm, words) in enumerate(cases, 1):
        registry.publish("default", bad)
        harm(bad)
        registry.activate("default", bad.version, registry.active("default"))

        def why(version=bad.version):
            return next(
                (one.refused.get(version) for one in Fleet(settings).workers("default").values()),
                None,
            )

        assert words in await asyncio.to_thread(eventually, why)
        await stream.send(scan(number))
        await stream.expect(positions=number)
    assert {position["model"] for position in stream.positions} == {model.version}
    listed = wayfix("versions", env=env).stdout
    assert f"serves {model.version}" in listed
    assert f"refused {bad.version}" in listed
    assert "probes" in refusal("promote", bad.version, "--force", env=env)


async def test_fifty_swaps_lose_nothing_and_leak_nothing(
    stream, settings, registry, start_worker, go_live, model, paper_model, scan
):
    go_live(model)
    registry.publish("default", paper_model)
    worker, memory = await start_worker(fresh=True).ready(), []
    for number, one in enumerate([paper_model, model] * 27):
        registry.activate("default", one.version, registry.active("default"))
        await stream.send(*(scan(number * 50 + step) for step in range(50)))
        await asyncio.to_thread(wait_for_workers, settings, "default", one.version, 60)
        memory.append(psutil.Process(worker.process.pid).memory_info().rss)
    await stream.expect(positions=54 * 50)
    assert sorted(int(position["scan_id"]) for position in stream.positions) == [*range(54 * 50)]
    assert memory[-1] < 1.1 * memory[3]


async def test_a_shadow_is_measured_and_never_published_and_drift_is_seen(
    stream, env, registry, start_worker, go_live, model, paper_model, walk_scans
):
    go_live(model)
    registry.publish("default", paper_model)
    wayfix("shadow", paper_model.version, "--share", 1, env=env)
    worker = await start_worker().until(lambda worker: "is shadowed" in worker.log.read_text())
    gone = "02:00:00:00:00:05"
    await stream.send(
        *(
            scan
            | {"wifi": {name.replace(gone, "fresh"): dbm for name, dbm in scan["wifi"].items()}}
            for scan in walk_scans
        )
    )
    await stream.expect(positions=1000)
    await worker.until(lambda worker: worker.metric("wayfix_shadow_scans_total") == 1000)
    assert {position["model"] for position in stream.positions} == {model.version}
    assert 1 < worker.metric("wayfix_shadow_distance_meters_sum") / 1000 < 5

    await worker.until(lambda worker: worker.metric("wayfix_changed_access_points") == 2)
    assert "1 workers serve it" in wayfix("promote", paper_model.version, "--wait", env=env).stderr
    assert worker.metric("wayfix_model_info", version=paper_model.version) == 1
    assert registry.wanted() == {"default": (paper_model.version, None)}
    drift = json.loads(wayfix("drift", "--json", env=env).stdout)
    assert (drift["vanished"], drift["appeared"]) == ([gone], ["fresh"])
    assert sum(period["scans"] for period in drift["periods"]) == 1000


async def test_after_redis_is_wiped_workers_serve_on_and_an_import_restores_it(
    stream, env, settings, registry, start_worker, go_live, model, paper_model, scan, tmp_path
):
    def state(of: Registry):
        return (
            of.wanted(),
            of.versions("default"),
            of.earlier("default"),
            of.report("default", model.version),
        )

    go_live(paper_model)
    go_live(model)
    go_live(model, "../depot")
    registry.publish("default", model, {"index.html": b"page", "report.json": b"{}"})
    await start_worker().ready()
    before, history = state(registry), registry.history("default")
    wayfix("export", tmp_path / "backup", env=env)
    redis = Redis.from_url(env["WAYFIX_REDIS"])
    redis.delete(*redis.scan_iter(f"{settings.topic_prefix}:*"))
    assert "no version to export" in refusal("export", tmp_path / "backup", env=env)
    await stream.send(scan(0))
    await stream.expect(positions=1)
    wayfix("import", tmp_path / "backup", env=env)
    assert state(registry) == before
    assert registry.history("default")[:-1] == history
    assert wayfix("rollback", "--wait", env=env).stdout.strip() == paper_model.version


async def test_a_retired_site_is_dropped_until_it_is_rolled_back(
    stream, env, registry, start_worker, go_live, model, scan
):
    def sites_served(worker):
        return worker.metric("wayfix_model_info")

    for site in "default", "depot":
        go_live(model, site)
    worker = await start_worker(WAYFIX_SITE_WAIT_S="0").until(lambda one: sites_served(one) == 2)
    wayfix("retire", "--site", "depot", "--why", "it has closed", env=env)
    await worker.until(lambda one: sites_served(one) == 1)
    await stream.send(scan(0, site="depot"), scan(1))
    await stream.expect(positions=1, dead_letters=1)
    assert stream.dead_letters[0]["reason"] == "unknown_site"
    assert "it has closed" in wayfix("history", "--site", "depot", env=env).stdout

    wayfix("rollback", "--site", "depot", env=env)
    await worker.until(lambda one: sites_served(one) == 2)
    assert registry.retired() == set()
    wayfix("retire", "--site", "depot", "--erase", env=env)
    await worker.until(lambda one: sites_served(one) == 1)
    assert registry.sites() == ["default"]
    assert (
        Redis.from_url(env["WAYFIX_REDIS"]).keys(f"{env['WAYFIX_TOPIC_PREFIX']}:{{depot}}*") == []
    )
    assert "known sites" in refusal("retire", "--site", "depot", env=env)
