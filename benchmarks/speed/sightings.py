"""A worker's rate for sightings beside its rate for scans of the same readings."""

import json
from collections.abc import Iterator
from itertools import cycle, islice
from statistics import median

import uvloop

from benchmarks.common import print_table
from benchmarks.speed.sites import DEVICES, Site
from benchmarks.speed.stream import beside, running
from stream_app.records import Message
from trainer.surveys.simulation import FIRST_TIME_S
from wayfix.stack import Stack

WINDOWS = 2 * DEVICES
"""In each backlog of sightings."""
SCANS = 100_000
"""In each backlog of scans, which then takes about as long."""
ROUNDS = 3
TAGS_AT_ONCE = 100
"""Their sightings are interleaved, as those of tags that advertise at the same time are."""


def _sightings(scans: list[dict], first_window: int) -> Iterator[Message]:
    """Each reading of a scan is one sighting, so no receiver repeats within a window."""
    heard = islice(cycle([scan["wifi"] for scan in scans if scan["wifi"]]), WINDOWS)
    windows = enumerate(heard, first_window)
    while group := [*islice(windows, TAGS_AT_ONCE)]:
        placed = []
        for number, signals in group:
            turn, device = divmod(number, DEVICES)
            tag = f"tag-{device}"
            for at, (receiver, dbm) in enumerate(signals.items()):
                fields = {"device_id": tag, "receiver": receiver, "rssi": dbm}
                fields |= {"time": FIRST_TIME_S + 2 * turn + at / 1000, "scan_id": str(number)}
                placed.append((at, tag.encode(), json.dumps(fields, separators=",:").encode()))
        yield from (message[1:] for message in sorted(placed))


async def _measure(site: Site, stack: Stack, core: int) -> list[list[str]]:
    """By turns, so that a machine whose speed changes slows both alike."""
    async with running("Wayfix", site, stack, core) as (load, app, _):
        await load.backlog(10_000, app)
        scans, sightings, per_window = [], [], 0.0
        for turn in range(ROUNDS):
            scans.append((await load.backlog(SCANS, app))[1])
            messages = [*_sightings(site.scans, turn * WINDOWS)]
            per_window = len(messages) / WINDOWS
            sightings.append(len(messages) / await load.cpu_s_for(messages, WINDOWS, app))
        memory_mb = app.memory_info().rss / 1e6
    ratios = sorted(one / other for one, other in zip(sightings, scans, strict=True))
    return [
        ["Scans per CPU-second", f"{median(scans):,.0f}"],
        [f"Sightings per CPU-second, at {per_window:.0f} a window", f"{median(sightings):,.0f}"],
        ["Their ratio in each round", ", ".join(f"{ratio:.2f}" for ratio in ratios)],
        ["Memory (MB)", f"{memory_mb:,.0f}"],
    ]


def beside_scans(site: Site, app_core: int, other_cores: set[int]) -> None:
    with beside(app_core, other_cores) as stack:
        rows = uvloop.run(_measure(site, stack, app_core))
    print_table(f"{site.name}: a worker on backlogs", ["", "Wayfix"], rows)
