"""The sample of recent scans: what it costs a worker, its size, and how it is spread."""

import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum, auto
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

import numpy as np
import torch
import typer
from redis import Redis

from benchmarks.common import hardware, one_core_each, peak_bytes, print_table
from benchmarks.speed.sites import Site
from schemas import Scan
from schemas.times import DAY_MS, now_ms
from stream_app.engine.drift.coverage import squares_of
from stream_app.engine.drift.quorum import FEWEST_DEVICES
from stream_app.engine.inputs.queries import Query, QueryBatch
from stream_app.engine.model.files import Model
from stream_app.ports import free_port
from stream_app.records import Record
from stream_app.registry.keys import SiteKeys
from stream_app.registry.sample import SiteSamples
from stream_app.registry.sample.selection import KEPT_DAYS, groups_of
from stream_app.service.pipeline import Pipeline
from stream_app.service.sampling import Sampler, SamplingBudget
from stream_app.service.sites import ServedSite, ready_engine
from stream_app.settings import Settings
from trainer.releases.recent_scans import sampled_scans
from trainer.surveys.files.scan_file import ScanFile
from wayfix.stack.servers import RedisServer

FIRST_SCANS = 30_000
"""Many of these are taken, so they are timed apart."""
BATCHES = 2048, 256, 16, 1
TIMED_S = 3
"""Of the pipeline's CPU time, for each size of batch."""
SCANS_A_DAY = 5000
"""From the devices that move, and as many again from those that are parked and from the flood."""
MOVING, PARKED, FLOOD = range(3)


class Part(StrEnum):
    COST = auto()
    SIZE = auto()
    SPREAD = auto()


@contextmanager
def own_redis() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        server = RedisServer(Path(folder), free_port(0, "Redis"))
        with server.started():
            yield server.url


def cpu_s(call: Callable[..., object], *arguments: object) -> float:
    started = time.thread_time()
    call(*arguments)
    return time.thread_time() - started


def cost(site: Site) -> list[str]:
    """Within the pipeline, which leaves out Kafka, so a whole worker's share is smaller."""
    settings = Settings(device="cpu")
    engine = ready_engine(Model.read(site.model()), settings)
    served, pipeline = ServedSite(site.name, engine, settings), Pipeline(settings)
    observe, traffic, sampling_s = served.sampler.observe, site.traffic(), []

    def process(batch_size: int) -> float:
        values = (json.dumps(scan).encode() for scan in islice(traffic, batch_size))
        records = [Record(value, "id", site.name, now_ms()) for value in values]
        return cpu_s(pipeline.process, records, {site.name: served})

    with patch.object(served.sampler, "observe", lambda *a: sampling_s.append(cpu_s(observe, *a))):
        for _ in range(FIRST_SCANS // 1000):
            process(1000)
        row = [site.name, f"{sum(sampling_s):.2f}"]
        for batch_size in BATCHES:
            sampling_s.clear()
            spent_s = 0.0
            while spent_s < TIMED_S:
                spent_s += process(batch_size)
            row.append(f"{sum(sampling_s) / spent_s:.1%}")
    return row


@cache
def signals_in(survey_file: Path) -> list[dict]:
    batches = ScanFile(survey_file).batches()
    return [json.loads(row.value)["wifi"] for batch in batches for row in batch]


def offer(site: Site, settings: Settings, scans: Sequence[Scan], time_ms: int) -> Sampler:
    sampler, known = Sampler(settings.sample_scans), site.survey.access_points
    for first in range(0, len(scans), 256):
        queries = [Query(scan, site.name, "id", time_ms) for scan in scans[first : first + 256]]
        sampler.observe(QueryBatch.of(queries, known), known, now_ms(), SamplingBudget())
    return sampler


def read(settings: Settings, site: str) -> tuple[int, float, int]:
    before, started = peak_bytes(os.getpid()), time.thread_time()
    scans = len(sampled_scans(settings, site))
    return scans, time.thread_time() - started, peak_bytes(os.getpid()) - before


def size(site: Site, url: str, most_scans: int) -> list[str]:
    settings = Settings(redis=url, sample_scans=most_scans, topic_prefix=f"size-{most_scans}")
    samples, redis = SiteSamples(settings), Redis.from_url(url)
    signals = enumerate(cycle(signals_in(site.files[0])))
    traffic = (Scan(device_id=f"tag-{number % 997}", wifi=wifi) for number, wifi in signals)

    def candidates(count: int, days_ago: int = 0) -> list:
        time_ms = now_ms() - days_ago * DAY_MS
        return offer(site, settings, [*islice(traffic, count)], time_ms).take()

    for days_ago in range(5):
        samples.add(site.name, candidates(most_scans // 3, days_ago))
    redis.config_resetstat()
    write_s = np.median([cpu_s(samples.add, site.name, candidates(20)) for _ in range(9)])
    redis_s = redis.info("commandstats")["cmdstat_eval"]["usec"] / 9e6
    ((scans, read_s, read_bytes),) = one_core_each([(read, settings, site.name)])
    stored = redis.memory_usage(SiteKeys(settings.topic_prefix, site.name).sample, samples=0)
    return [
        *(site.name, f"{most_scans:,}", f"{scans:,}", f"{stored / 1e6:.1f}"),
        *(f"{write_s * 1e3:.1f}", f"{redis_s * 1e3:.1f}"),
        *(f"{read_s:.2f}", f"{read_bytes / 1e6:.0f}"),
    ]


def spread(site: Site, url: str) -> list[list[str]]:
    """Simulated traffic of surveyed scans, whose labels say which squares a sample has reached."""
    settings, survey = Settings(redis=url, topic_prefix="spread"), site.survey
    rng, signals = np.random.default_rng(0), signals_in(site.files[0])
    square = np.unique(squares_of(survey.cell, survey.xy), return_inverse=True)[1]
    # Zipf's law: the busiest square has ten times the visits of the tenth.
    weights = (1 / (1 + rng.permutation(square.max() + 1)) / np.bincount(square))[square]
    stores = np.flatnonzero(square == np.bincount(square).argmax())
    devices = np.array([f"tag-{number}" for number in range(61)])
    kinds = np.repeat([MOVING, PARKED, FLOOD], [30, 30, 1])
    sent = []
    for days_ago in reversed(range(KEPT_DAYS)):
        who = np.concatenate(
            [rng.choice(np.flatnonzero(kinds == k), SCANS_A_DAY) for k in range(3)]
        )
        moving = rng.choice(len(survey), SCANS_A_DAY, p=weights / weights.sum())
        rows = [*moving, *rng.choice(stores, SCANS_A_DAY), *rng.choice(len(survey), SCANS_A_DAY)]
        day = rng.permutation(np.column_stack([who, rows]))
        scans = [Scan(device_id=devices[one], wifi=signals[row]) for one, row in day]
        time_ms = now_ms() - days_ago * DAY_MS
        with patch("schemas.times.time_ns", return_value=time_ms * 1_000_000):
            SiteSamples(settings).add(site.name, offer(site, settings, scans, time_ms).take())
        sent.append(day)
    recent = sampled_scans(settings, site.name)
    row_of = dict(zip(survey.readings.hashes(), range(len(survey)), strict=True))
    device_of = dict(zip(groups_of(devices), range(len(devices)), strict=True))
    assert len(device_of) == len(devices)  # noqa: S101
    hashes = recent.readings_for(survey.access_points).hashes()
    kept = [
        (device_of[one], row_of[hash_]) for one, hash_ in zip(recent.device, hashes, strict=True)
    ]
    table = []
    uniform = rng.choice(np.concatenate(sent), len(kept), replace=False)
    for name, (who, rows) in {"Uniform": uniform.T, "Wayfix": np.transpose(kept)}.items():
        shares = [f"{share:.1%}" for share in np.bincount(kinds[who]) / len(who)]
        pairs = np.unique(np.column_stack([square[rows], who])[kinds[who] != FLOOD], axis=0)
        reached = np.count_nonzero(np.bincount(pairs[:, 0]) >= FEWEST_DEVICES) / (square.max() + 1)
        table.append([name, f"{len(who):,}", *shares, f"{reached:.0%}"])
    return table


def main(
    part: Annotated[list[Part] | None, typer.Option(help="Run only these.")] = None,
    work: Annotated[Path | None, typer.Option(help="Keep models here for the next run.")] = None,
) -> None:
    parts = set(part or Part)
    torch.set_num_threads(1)
    print(hardware(), end="\n\n")
    with tempfile.TemporaryDirectory() as scratch, own_redis() as url:
        sites = [Site(name, work or Path(scratch)) for name in ("ujiindoorloc", "mall")]
        if Part.COST in parts:
            header = "Site", "First scans (s)", *(f"Then, batches of {one:,}" for one in BATCHES)
            print_table("Choosing scans, and its share of the pipeline", header, map(cost, sites))
        if Part.SIZE in parts:
            header = "Site", "Limit", "Scans", "MB in Redis", "Write (ms)", "In Redis (ms)"
            rows = [size(site, url, most_scans) for site in sites for most_scans in (6000, 60_000)]
            print_table("A full sample", [*header, "Read (s)", "Read (MB)"], rows)
        if Part.SPREAD in parts:
            header = "Sample", "Scans", "Moving", "Parked", "Flood", "Squares with three devices"
            print_table("Whose scans are kept", header, spread(sites[0], url))


if __name__ == "__main__":
    typer.run(main)
