"""One worker for a chain of sites: idle, at low rates and on a backlog.

Every site has the same trained model. A version of its own is a copy with another seed in its
manifest, which a worker loads and holds separately. Successive scans are from different sites.
"""

import asyncio
import time
from itertools import islice
from urllib.request import urlopen

import numpy as np
import psutil
import uvloop
from redis import Redis

from benchmarks.speed.sites import DEVICES, Site
from benchmarks.speed.stream import PATIENCE_S, Load, beside, cpu_s_of, print_columns, running
from wayfix.stack import Stack

CHAINS = {
    "1 site": (1, 1),
    "20 sites": (20, 20),
    "200 sites": (200, 200),
    "200 sites, one version": (200, 1),
}
"""The number of sites, and of versions among them."""
RATES = 50, 500
"""Scans a second."""
IDLE_S = 5
SETTLE_S = 3
"""After a start or a backlog, while the worker reports on it."""


def _loaded_sites(port: int) -> int:
    with urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        return page.read().count(b"\nwayfix_model_info{")


async def _idle(app: psutil.Process, redis: Redis) -> dict[str, float]:
    def counts() -> np.ndarray:
        return np.array([cpu_s_of(app), redis.info("stats")["total_commands_processed"]])

    before = counts()
    await asyncio.sleep(IDLE_S)
    share, commands = (counts() - before) / IDLE_S
    return {"Idle: share of a core (%)": 100 * share, "Idle: Redis commands a second": commands}


async def _at_rate(load: Load, app: psutil.Process, rate: int) -> dict[str, float]:
    cpu_before, started = cpu_s_of(app), time.perf_counter()
    p50, p99 = np.quantile(await load.paced(rate), [0.5, 0.99]) * 1000
    share = (cpu_s_of(app) - cpu_before) / (time.perf_counter() - started)
    figures = {"share of a core (%)": 100 * share, "p50 (ms)": p50, "p99 (ms)": p99}
    return {f"At {rate} a second: {name}": figure for name, figure in figures.items()}


async def measure(
    site: Site, stack: Stack, core: int, sites: int, versions: int
) -> dict[str, float]:
    distinct = [*islice(site.versions(), versions)]
    names = ["default", *(f"site-{number}" for number in range(1, sites))]
    models = {name: distinct[number % versions] for number, name in enumerate(names)}
    with Redis.from_url(stack.redis.url) as redis:
        redis.flushall()
        async with running("Wayfix", site, stack, core, models) as (load, app, start_up_s):
            async with asyncio.timeout(PATIENCE_S):
                while _loaded_sites(load.settings.http_port) < sites:  # noqa: ASYNC110
                    await asyncio.sleep(0.5)
            await asyncio.sleep(SETTLE_S)
            figures = {"Start-up (s)": start_up_s} | await _idle(app, redis)
            await load.backlog(DEVICES, app)  # So that every device has a track.
            await asyncio.sleep(SETTLE_S)
            for rate in RATES:
                figures |= await _at_rate(load, app, rate)
            figures["Memory (MB)"] = app.memory_info().rss / 1e6
            _, figures["Backlog: scans per CPU-second"] = await load.top_rate(app)
            return figures | {"Backlog: memory after it (MB)": app.memory_info().rss / 1e6}


def by_number_of_sites(site: Site, app_core: int, other_cores: set[int]) -> None:
    with beside(app_core, other_cores) as stack:
        uvloop.run(measure(site, stack, app_core, 1, 1))  # Until the JVM is warm.
        results = {
            name: uvloop.run(measure(site, stack, app_core, *counts))
            for name, counts in CHAINS.items()
        }
    print_columns(f"{site.name}: one worker, by the number of its sites", results)
