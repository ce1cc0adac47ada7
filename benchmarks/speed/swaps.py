"""Fifty swaps under a steady load."""

import asyncio
import time
from itertools import islice

import numpy as np
import uvloop

from benchmarks.common import print_table
from benchmarks.speed.sites import Site
from benchmarks.speed.stream import beside, running
from stream_app.registry import Registry
from trainer.releases.swaps import wait_for_workers
from wayfix.stack import Stack

SWAPS = 50
SWAP_EVERY_S = 1.0
RATE = 5000


async def _measure(site: Site, stack: Stack, core: int) -> dict[str, float]:
    first, second = islice(site.versions(), 2)
    async with running("Wayfix", site, stack, core) as (load, app, _):
        registry = Registry(load.settings)
        registry.publish("default", second)

        def swap(times: int) -> list[float]:
            seconds = []
            for number in range(times):
                old, new = (first, second) if number % 2 == 0 else (second, first)
                started = time.perf_counter()
                registry.activate("default", new.version, old.version)
                wait_for_workers(load.settings, "default", new.version, 60)
                seconds.append(time.perf_counter() - started)
                time.sleep(max(0, SWAP_EVERY_S - seconds[-1]))
            return seconds

        await load.paced(RATE)
        steady = await load.paced(RATE)
        before_mb = app.memory_info().rss / 1e6
        swapping, seconds = await asyncio.gather(
            load.paced(RATE, SWAPS * SWAP_EVERY_S), asyncio.to_thread(swap, SWAPS)
        )
        return {
            "Steady p99 (ms)": np.quantile(steady, 0.99) * 1000,
            "p99 while swapping (ms)": np.quantile(swapping, 0.99) * 1000,
            "From promotion to live, median (s)": np.median(seconds),
            "The same, longest (s)": max(seconds),
            "Memory before (MB)": before_mb,
            "Memory after (MB)": app.memory_info().rss / 1e6,
        }


def under_load(site: Site, app_core: int, other_cores: set[int]) -> None:
    with beside(app_core, other_cores) as stack:
        figures = uvloop.run(_measure(site, stack, app_core))
    rows = [[name, f"{figure:,.2f}"] for name, figure in figures.items()]
    print_table(f"{site.name}: {SWAPS} swaps at {RATE:,} scans a second", ["", "Wayfix"], rows)
