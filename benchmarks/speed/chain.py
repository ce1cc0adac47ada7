"""One worker for a chain of sites: idle, at low rates and on a backlog.

Every site has the same trained model. A version of its own is a copy with another seed in its
manifest, which a worker loads and holds separately. Successive scans are from different sites.
"""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import AsyncExitStack
from functools import partial
from itertools import islice
from urllib.request import urlopen

import psutil
import uvloop
from redis import Redis

from benchmarks.speed.sites import DEVICES, Site
from benchmarks.speed.stream import (
    PATIENCE_S,
    TURN_S,
    Figures,
    Load,
    beside,
    by_turns,
    cpu_s_of,
    latencies,
    print_columns,
    running,
)
from stream_app.engine.model.files import Model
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
BACKLOG = 160_000
"""Scans, which make several of a chain's largest batches."""
ROUNDS = 3
IDLE_S = 4
SETTLE_S = 3
"""After a start or a backlog, while the worker reports on it."""


def _loaded_sites(port: int) -> int:
    with urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        return page.read().count(b"\nwayfix_model_info{")


async def _commands_a_second(redis: Redis) -> float:
    before = redis.info("stats")["total_commands_processed"]
    await asyncio.sleep(IDLE_S)
    return (redis.info("stats")["total_commands_processed"] - before) / IDLE_S


async def _with_share(app: psutil.Process, label: str, work: Awaitable[Figures]) -> Figures:
    cpu_before, started = cpu_s_of(app), time.perf_counter()
    figures = await work
    share = (cpu_s_of(app) - cpu_before) / (time.perf_counter() - started)
    return {f"{label}: share of a core (%)": 100 * share} | figures


async def _paced(load: Load, app: psutil.Process) -> Figures:
    figures = await _with_share(app, "Idle", asyncio.sleep(TURN_S, {}))
    for rate in RATES:
        label = f"At {rate} a second"
        figures |= await _with_share(app, label, latencies(load, rate, label))
    return figures | {"Memory (MB)": app.memory_info().rss / 1e6}


async def _backlog(load: Load, app: psutil.Process) -> Figures:
    _, rate = await load.backlog(BACKLOG, app)
    memory_mb = app.memory_info().rss / 1e6
    return {"Backlog: scans per CPU-second": rate, "Backlog: memory after it (MB)": memory_mb}


def _models(site: Site, sites: int, versions: int) -> dict[str, Model]:
    distinct = [*islice(site.versions(), versions)]
    names = ["default", *(f"site-{number}" for number in range(1, sites))]
    return {name: distinct[number % versions] for number, name in enumerate(names)}


async def _measure(site: Site, stack: Stack, core: int) -> dict[str, Figures]:
    """The workers run side by side, and take turns at the load."""
    workers, results, earlier_commands = {}, {}, 0.0
    async with AsyncExitStack() as started:
        redis = started.enter_context(Redis.from_url(stack.redis.url))
        for name, (sites, versions) in CHAINS.items():
            worker = running("Wayfix", site, stack, core, _models(site, sites, versions))
            load, app, start_up_s = await started.enter_async_context(worker)
            async with asyncio.timeout(PATIENCE_S):
                while _loaded_sites(load.settings.http_port) < sites:  # noqa: ASYNC110
                    await asyncio.sleep(0.5)
            await asyncio.sleep(SETTLE_S)
            earlier_commands += (commands := await _commands_a_second(redis) - earlier_commands)
            results[name] = {"Start-up (s)": start_up_s, "Idle: Redis commands a second": commands}
            workers[name] = load, app
        for load, app in workers.values():
            await load.backlog(DEVICES, app)  # So that every device has a track.
        await asyncio.sleep(SETTLE_S)
        for measure in _paced, _backlog:
            turns = {name: partial(measure, *worker) for name, worker in workers.items()}
            for name, figures in (await by_turns(turns, ROUNDS)).items():
                results[name] |= figures
    return results


def by_number_of_sites(site: Site, app_core: int, other_cores: set[int]) -> None:
    with beside(app_core, other_cores) as stack:
        results = uvloop.run(_measure(site, stack, app_core))
    print_columns(f"{site.name}: one worker, by the number of its sites", results)
