"""From a worker's batches, through a real Redis, to the trainer's recent scans."""

import asyncio
import secrets
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from prometheus_client import REGISTRY
from redis import Redis

from schemas import Scan
from schemas.times import DAY_MS, now_ms
from stream_app.engine.engine import Engine
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.queries import Query, QueryBatch
from stream_app.ports import free_port
from stream_app.records import Record
from stream_app.registry.forgotten import ForgottenDevices
from stream_app.registry.keys import SiteKeys
from stream_app.registry.packed_scans import packed
from stream_app.registry.sample import SampleSummary, SiteSamples, store
from stream_app.registry.sample.selection import KEPT_DAYS, groups_of
from stream_app.service import sampling
from stream_app.service.pipeline import Pipeline
from stream_app.service.sampling import Sampler, SampleWriter
from stream_app.service.sites import ServedSite
from stream_app.settings import Settings
from tests.support import eventually, resealed, wayfix
from trainer.releases.recent_scans import sampled_scans
from wayfix.stack.servers import RedisServer

KNOWN = AccessPoints([f"ap{number}" for number in range(100)])
SITE = "Ward {3} *"


def scans_of(device, count, seed=0, **fields):
    rng = np.random.default_rng([seed, *device.encode()])
    return [
        Scan(device_id=device, wifi={f"ap{at}": -40, f"ap{at + 1}": dbm}, **fields)
        for at, dbm in zip(rng.integers(99, size=count), rng.uniform(-90, -50, count), strict=True)
    ]


def observe(sampler, scans, time_ms=None, budget=None):
    queries = [Query(scan, SITE, "id", time_ms) for scan in scans]
    sampler.observe(
        QueryBatch.of(queries, KNOWN), KNOWN, store.now_ms(), budget or sampling.SamplingBudget()
    )
    return sampler


def write(settings, scans, time_ms=None, site=SITE):
    sampler = observe(Sampler(settings.sample_scans), scans, time_ms)
    SampleWriter(settings, lambda: {site: sampler}).write()


def key_of(settings):
    return SiteKeys(settings.topic_prefix, SITE).sample


def with_size(settings, scans):
    return settings.model_copy(update={"sample_scans": scans})


def test_the_trainer_gets_the_readings_and_nothing_else_of_a_scan(settings, redis):
    fields = {
        "wifi": {"AP1": -50.5, "00-00-5E-00-53-01": -60, "off": None, "日本\0": -70},
        "ble": {"door": -80},
        "receivers": {"gw": -75},
        "ranges": {"anchor": 3.5},
        "reading_ages_ms": {"AP1": 100, "ble:door": 2100},
    }
    secret = {"meta": {"owner": "secret"}, "scan_id": "secret", "device_type": "secret"}
    scan = Scan(device_id="secret", motion={"moving": True}, time=1.7e9, **secret, **fields)
    write(settings, [scan], time_ms=1_700_000_000_000)
    recent = sampled_scans(settings, SITE)
    assert recent.access_points.names == AccessPoints.named_in([scan]).names
    expected = recent.access_points.readings_of([scan])
    assert recent.readings.hashes() == expected.hashes()
    assert recent.readings.age_s.tolist() == expected.age_s.tolist()
    assert (recent.day, recent.device, recent.is_chosen) == (19_675, groups_of(["secret"]), False)
    stored = redis.hgetall(key_of(settings))
    del stored[b"revision"]
    assert [*stored.values()] == [packed(Scan(device_id="other", **fields))]


def test_scans_with_no_fix_are_taken_but_not_those_with_nothing_to_match_on(settings):
    heard = [{"new1": -50, "new2": -60}, {"ap1": -50}, {}, {"a": None, "b": 100, "c": -200}]
    heard.append({secrets.token_hex(30): -50 for _ in range(1000)})
    write(settings, [Scan(device_id="tag", wifi=wifi) for wifi in heard])
    assert sampled_scans(settings, SITE).access_points.names == ["new1", "new2"]


def test_names_that_compress_well_take_room_by_their_length():
    long = Scan(device_id="tag", wifi={f"{number:0>250}": -50 for number in range(900)})
    assert len(packed(long)) > 14_000


@pytest.mark.parametrize("time_ms", [None, -5, 4 * 10**12, 10**18])
def test_a_time_that_cannot_be_true_counts_as_the_day_of_arrival(settings, time_ms):
    before = store.today()
    write(settings, scans_of("tag", 1), time_ms)
    assert before <= sampled_scans(settings, SITE).day[0] <= store.today()


def test_a_replay_fills_the_sample_and_is_read_in_one_order(settings):
    sampler = Sampler(settings.sample_scans)
    for ago in 2, 1:
        for device in "abc":
            observe(sampler, scans_of(device, 500, ago), now_ms() - ago * DAY_MS)
    candidates = sampler.take()
    samples = SiteSamples(settings)
    samples.add(SITE, candidates)
    samples.add("other", candidates[::-1])
    assert samples.summary(SITE) == SampleSummary(scans=3000, devices=3, days=2)
    one, other = (sampled_scans(settings, site).readings.hashes() for site in (SITE, "other"))
    assert one.tolist() == other.tolist()


@pytest.mark.parametrize("batch_size", [20, 4000])
def test_a_replay_that_is_uneven_or_long_fills_it_whatever_the_batches(batch_size):
    def taken(scans):
        sampler = Sampler(600)
        for first in range(0, len(scans), batch_size):
            observe(sampler, scans[first : first + batch_size])
        return len(sampler.take())

    quiet = [scan for device in "abcdefghij" for scan in scans_of(device, 2)]
    assert taken([*quiet, *scans_of("busy", 180)]) == 200
    by_turns = zip(*(scans_of(device, 400) for device in "abcdefghij"), strict=True)
    assert 220 < taken([scan for turn in by_turns for scan in turn]) < 750


def test_a_flood_costs_a_worker_little_and_hides_no_quiet_device(monkeypatch):
    sampler, flood = Sampler(600), scans_of("flood", 1000)
    for number in range(40):
        observe(sampler, [*flood, *scans_of("quiet", 1, number)])
    devices = [one.device_id for one in sampler.take()]
    assert devices.count("quiet") == 40
    assert devices.count("flood") < 600
    monkeypatch.setattr(sampling, "HALF_LIFE_S", 1e-9)
    assert len(observe(sampler, flood[:100]).take()) == 100


def test_scans_that_wait_for_a_write_are_bounded():
    sampler = Sampler(60)
    for number in range(100):
        observe(sampler, scans_of(f"tag-{number % 5}", 4, number), now_ms() - number * DAY_MS)
    assert 60 <= len(sampler.take()) <= 120


async def test_writing_is_prompt_at_first_and_then_keeps_to_its_share_of_a_core(monkeypatch):
    pauses = []

    async def sleep(seconds):
        pauses.append(seconds)
        if len(pauses) > 30:
            raise TimeoutError

    writer = SampleWriter(Settings(), dict)
    monkeypatch.setattr(writer, "write", lambda: 0.1)
    monkeypatch.setattr(sampling, "time", SimpleNamespace(monotonic=lambda: sum(pauses)))
    monkeypatch.setattr(asyncio, "sleep", sleep)
    with pytest.raises(TimeoutError):
        await writer.run()
    assert pauses[:10] == [sampling.WRITE_EVERY_S] * 10
    assert pauses[-10:] == pytest.approx([0.1 / sampling.WRITING_SHARE] * 10)


def test_a_workers_sites_share_one_budget_which_comes_back_with_time(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(sampling, "time", clock)
    monkeypatch.setattr(sampling, "TAKEN_IN_A_BURST", 150)
    budget, scans = sampling.SamplingBudget(), scans_of("cart", 100)

    def taken():
        return len(observe(sampling.Sampler(6000), scans, budget=budget).take())

    assert [taken(), taken(), taken()] == [100, 50, 0]
    clock.monotonic = lambda: 20.5 / sampling.TAKEN_A_SECOND
    assert taken() == 20


def test_sightings_and_odd_names_are_sampled_as_they_are_located(settings, paper_model):
    site, pipeline = ServedSite("default", Engine(paper_model, "cpu"), settings), Pipeline(settings)
    values = [
        b'{"device_id": "a", "wifi": {"\\ud800": -50, "b": -60}}',
        b'{"device_id":"a","wifi":[{"bssid":"c","rssi":"-50","age_ms":5},{"bssid":"d","rssi":-6}]}',
        *(
            b'{"device_id": "tag", "receiver": "gw-%d", "rssi": -70, "time": %d}' % (n, 17e8 + s)
            for s in (0, 60, 120)
            for n in (1, 2)
        ),
    ]
    records = [Record(value, "id", offset=at) for at, value in enumerate(values)]
    outputs = pipeline.process(records, {"default": site})
    assert [why.reason for _, why in outputs.refused] == ["decode"]
    pipeline.flush()
    SampleWriter(settings, lambda: {SITE: site.sampler}).write()
    assert sampled_scans(settings, SITE).access_points.names == ["c", "d", "gw-1", "gw-2"]


def test_workers_that_write_at_once_keep_the_bound_and_their_shares(settings, redis):
    small = with_size(settings, 120)
    with ThreadPoolExecutor(6) as workers:
        [*workers.map(lambda device: write(small, scans_of(device, 40)), "abcdef")]
    assert redis.hlen(key_of(settings)) == 1 + 120
    counts = np.unique(sampled_scans(small, SITE).device, return_counts=True)[1]
    assert (len(counts), counts.min() >= 16) == (6, True)


def test_old_scans_go_by_their_arrival_and_a_silent_sites_expire(settings, redis, monkeypatch):
    write(settings, scans_of("old", 5))
    assert KEPT_DAYS * DAY_MS - 60_000 < redis.pttl(key_of(settings)) <= KEPT_DAYS * DAY_MS
    monkeypatch.setattr(store, "now_ms", lambda: now_ms() + (KEPT_DAYS + 1) * DAY_MS)
    assert (sampled_scans(settings, SITE), SiteSamples(settings).summary(SITE).scans) == (None, 0)
    write(settings, scans_of("new", 2), time_ms=1_700_000_000_000)
    assert redis.hlen(key_of(settings)) == 1 + len(sampled_scans(settings, SITE)) == 3


def test_nothing_is_written_when_idle_or_repeating_or_turned_off(settings, redis):
    off = with_size(settings, 0)
    write(off, scans_of("tag", 5))
    SampleWriter(settings, lambda: {SITE: Sampler(10)}).write()
    assert not redis.keys(f"{settings.topic_prefix}:*")
    write(settings, scans_of("tag", 5))
    before = redis.hgetall(key_of(settings))
    write(settings, scans_of("tag", 5))
    assert redis.hgetall(key_of(settings)) == before
    assert (sampled_scans(off, SITE), SiteSamples(off).summary(SITE).scans) == (None, 0)


def test_damaged_scans_are_passed_over(settings, redis):
    write(settings, scans_of("tag", 5))
    entry = next(field for field in redis.hkeys(key_of(settings)) if field != b"revision")
    redis.hset(key_of(settings), mapping={entry: "oops", "stray": "oops"})
    write(settings, scans_of("other", 1))
    assert len(sampled_scans(settings, SITE)) == 5


def forget(settings, device):
    ForgottenDevices(settings).add(device, now_ms())
    return SiteSamples(settings).forget(device)


def test_forgetting_reaches_every_site_and_scans_that_are_read_again(settings):
    scans, then_ms = [*scans_of("gone", 4), *scans_of("stays", 3)], now_ms()
    for site in SITE, "other":
        write(settings, scans, then_ms, site)
    assert (forget(settings, "gone"), forget(settings, "gone")) == (8, 0)
    write(settings, scans, then_ms)
    assert sampled_scans(settings, SITE).device.tolist() == [*groups_of(["stays"])] * 3
    ForgottenDevices(settings).add("back", then_ms - 1)
    write(settings, scans_of("back", 2), then_ms)
    assert len(sampled_scans(settings, SITE)) == 5


def test_a_device_that_is_forgotten_during_a_write_stays_out(settings, monkeypatch):
    select = store.selected

    def select_slowly(*arguments):
        monkeypatch.undo()
        forget(settings, "gone")
        return select(*arguments)

    monkeypatch.setattr(store, "selected", select_slowly)
    write(settings, [*scans_of("gone", 4), *scans_of("stays", 3)])
    assert len(sampled_scans(settings, SITE)) == 3


def test_a_redis_that_is_short_of_memory_full_or_down_harms_nothing(tmp_path, caplog):
    def failures():
        labels = {"operation": "redis_write"}
        return REGISTRY.get_sample_value("wayfix_dependency_errors_total", labels)

    server = RedisServer(tmp_path, free_port(0, "a test"), "--maxmemory", "8mb")
    settings, before = Settings(redis=server.url), failures()
    with server.started(), Redis.from_url(server.url) as redis:
        samples = SiteSamples(settings)
        write(settings, scans_of("first", 200))
        redis.set("a version", bytes(5 * 2**20))
        write(settings, scans_of("second", 200))
        assert "75% of its maxmemory" in caplog.text
        summary = samples.summary(SITE)
        assert (summary.scans <= 205, summary.devices) == (True, 2)
        assert summary.is_short_of_memory
        redis.config_set("maxmemory", "1mb")
        write(settings, scans_of("third", 200), site="other")
        assert failures() == before + 1
        assert samples.forget("first") > 50
    write(settings, scans_of("fourth", 1))
    assert failures() == before + 2


def test_a_cluster_that_forbids_info_and_keys_will_do(tmp_path):
    cluster = "--cluster-enabled", "yes", "--cluster-port", str(free_port(0, "a test"))
    server = RedisServer(tmp_path, free_port(0, "a test"), *cluster)
    with server.started(), Redis.from_url(server.url) as admin:
        admin.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        admin.execute_command("ACL", "SETUSER", "default", "-info", "-keys")
        eventually(lambda: b"state changed: ok" in server.child.log.read_bytes())
        settings = Settings(redis=server.url, redis_cluster=True)
        for site in SITE, "other":
            write(settings, [*scans_of("gone", 4), *scans_of("stays", 3)], site=site)
        assert (forget(settings, "gone"), len(sampled_scans(settings, SITE))) == (8, 3)


async def test_a_worker_samples_through_a_swap_and_up_to_its_end_and_forget_reaches_that(
    stream, settings, env, start_worker, go_live, paper_model, scan
):
    def summary():
        return SiteSamples(settings).summary("default")

    go_live(paper_model)
    worker, yesterday_ms = start_worker(), now_ms() - DAY_MS
    unknown = {"wifi": {"new1": -50, "new2": -60}}
    await stream.send(*(scan(n, device_id=f"tag-{n % 3}", time=yesterday_ms) for n in range(30)))
    await asyncio.to_thread(eventually, lambda: summary().scans == 30)
    go_live(swapped := resealed(paper_model, seed=5))
    await worker.serves(swapped)
    await stream.send(scan(0, device_id="tag-3", **unknown))
    await stream.expect(positions=31)
    worker.process.terminate()
    assert await worker.exit_code() == 0
    assert summary() == SampleSummary(scans=31, devices=4, days=2)
    assert "new1" in sampled_scans(settings, "default").access_points.names
    assert "rest of its group: 10." in wayfix("forget", "tag-1", env=env).stdout
    assert summary() == SampleSummary(scans=21, devices=3, days=2)
