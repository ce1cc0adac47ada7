"""A worker beside the textbook app and a bare relay, on one real Kafka."""

import asyncio
import gc
import json
import logging
import os
import re
import sys
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from statistics import median

import numpy as np
import psutil
import uvloop

from benchmarks.common import print_table
from benchmarks.speed.sites import DEVICES, Site
from stream_app.engine.model.files import Model
from stream_app.engine.model.recipe import Recipe
from stream_app.kafka.clients import Sender, new_consumer
from stream_app.kafka.topics import create_topics
from stream_app.ports import free_port
from stream_app.records import Message
from stream_app.registry import Registry
from stream_app.settings import Settings
from trainer.surveys.simulation import FIRST_TIME_S
from wayfix.stack import Stack
from wayfix.stack.child import Child

Figures = dict[str, float]

TEXTBOOK = "Textbook Faust"
RELAY = "Bare relay"
APPS = {
    "Wayfix": ["wayfix", "serve"],
    "Without tracking": ["wayfix", "serve"],
    TEXTBOOK: ["benchmarks.speed.textbook", "worker"],
    RELAY: ["benchmarks.speed.relay"],
}
BACKLOG_S = 8
PACED_S = 10
PACE_TICK_S = 0.002
ROUNDS = 5
TURN_S = 3
LONE_SCANS = 10
LONE_PAUSE_S = 0.1
"""Longer than a worker's pause between small batches."""
PATIENCE_S = 120
_SCAN_ID = re.compile(rb'"scan_id": ?"(\d+)"')


def cpu_s_of(app: psutil.Process) -> float:
    return sum(app.cpu_times()[:2])


class Load:
    """Sends numbered scans to one app, and notes when each one's position arrives."""

    def __init__(self, site: Site, settings: Settings, sender: Sender, names: list[str]) -> None:
        """The devices are dealt out among the sites that `names` has."""
        self._sites = [b'"site":"%s",' % name.encode() for name in names] if names[1:] else [b""]
        self._bodies = [json.dumps(scan["wifi"], separators=",:").encode() for scan in site.scans]
        self.settings, self._sender = settings, sender
        self._sent = 0
        self._arrivals: list[tuple[float, list[bytes]]] = []
        self._received = 0
        self._arrived = asyncio.Event()

    async def listen(self) -> None:
        consumer = new_consumer(self.settings, group=None)
        consumer.subscribe([self.settings.positions])
        async with consumer:
            while True:
                parts = (await consumer.getmany(timeout_ms=1000)).values()
                values = [record.value for part in parts for record in part]
                self._arrivals.append((time.perf_counter(), values))
                self._received += len(values)
                self._arrived.set()

    def scans(self, count: int) -> list[Message]:
        messages = []
        for number in range(self._sent, self._sent + count):
            device, time_s = b"device-%d" % (number % DEVICES), FIRST_TIME_S + number // DEVICES * 2
            site = self._sites[number % DEVICES % len(self._sites)]
            fields = site, device, number, time_s, self._bodies[number % len(self._bodies)]
            messages.append(
                (device, b'{%s"device_id":"%s","scan_id":"%d","time":%d,"wifi":%s}' % fields)
            )
        self._sent += count
        return messages

    async def send(self, messages: list[Message]) -> None:
        await self._sender.send(self.settings.scans, messages)

    async def arrival_times(self) -> np.ndarray:
        """Waits for all the scans made since the last call, and gives their times in order."""
        async with asyncio.timeout(PATIENCE_S):
            while self._received < self._sent:
                await self._arrived.wait()
                self._arrived.clear()
        times = {
            int(_SCAN_ID.search(one)[1]): at for at, values in self._arrivals for one in values
        }
        self._arrivals.clear()
        return np.array([times[number] for number in sorted(times)])

    async def backlog(self, count: int, app: psutil.Process) -> tuple[float, float]:
        """Scans per second and per CPU-second."""
        started, cpu_s = await self._work_off(self.scans(count), app)
        return count / ((await self.arrival_times()).max() - started), count / cpu_s

    async def top_rate(self, app: psutil.Process) -> tuple[float, float]:
        """The same, on a backlog that is sized to the app."""
        rough_rate, _ = await self.backlog(2 * DEVICES, app)
        return await self.backlog(int(rough_rate * BACKLOG_S), app)

    async def cpu_s_for(self, sightings: list[Message], windows: int, app: psutil.Process) -> float:
        """The app's CPU time for a backlog of sightings."""
        self._sent += windows
        _, cpu_s = await self._work_off(sightings, app)
        await self.arrival_times()
        return cpu_s

    async def _work_off(self, messages: list[Message], app: psutil.Process) -> tuple[float, float]:
        """When it started, and its CPU time. The app is held until all of them wait for it."""
        app.suspend()
        try:
            await self.send(messages)
        finally:
            app.resume()
        cpu_before, started = cpu_s_of(app), time.perf_counter()
        async with asyncio.timeout(PATIENCE_S):
            while self._received < self._sent:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        return started, cpu_s_of(app) - cpu_before

    async def paced(self, rate: float, seconds: float = PACED_S) -> np.ndarray:
        """Latencies from when each scan was due, so that a slow send cannot hide a stall."""
        messages = self.scans(int(rate * seconds))
        due, sent = time.perf_counter() + np.arange(len(messages)) / rate, 0
        while sent < len(messages):
            tick = asyncio.create_task(asyncio.sleep(PACE_TICK_S))
            ready = int(due.searchsorted(time.perf_counter()))
            await self.send(messages[sent:ready])
            sent = ready
            await tick
        return await self.arrival_times() - due

    async def lone(self) -> float:
        await asyncio.sleep(LONE_PAUSE_S)
        started = time.perf_counter()
        await self.send(self.scans(1))
        return (await self.arrival_times())[0] - started


@asynccontextmanager
async def running(
    name: str, site: Site, stack: Stack, core: int, models: Mapping[str, Model] | None = None
) -> AsyncIterator[tuple[Load, psutil.Process, float]]:
    """The app on a core of its own, and the seconds from its launch to its first position.

    It serves the site's model as the default site, or else `models`, by the names of their sites.
    """
    prefix = f"speed-{uuid.uuid4().hex[:8]}"
    port = free_port(0, "metrics and health")
    settings = stack.settings().model_copy(update={"topic_prefix": prefix, "http_port": port})
    await create_topics(settings)
    models, registry = models or {"default": Model.read(site.model())}, Registry(settings)
    for site_name, model in models.items():
        registry.publish(site_name, model)
        registry.activate(site_name, model.version, None)
    environment = os.environ | stack.environment()
    environment |= {"WAYFIX_TOPIC_PREFIX": prefix, "WAYFIX_DEVICE": "cpu"}
    environment |= {"WAYFIX_TRACK": str(name != "Without tracking"), "WAYFIX_HTTP_PORT": str(port)}
    environment |= {"PAPER_MODEL": str(site.model(Recipe.PAPER)), "PYTHONPATH": str(site.source)}
    async with Sender.connected(settings) as sender:
        load = Load(site, settings, sender, [*models])
        listening = asyncio.create_task(load.listen())
        command = ["taskset", "-c", str(core), sys.executable, "-m", *APPS[name]]
        child = Child(name, command, site.work, environment)
        try:
            start_up_s = await load.lone()
            (process,) = psutil.Process(child.pid).children()
            yield load, process, start_up_s
        finally:
            listening.cancel()
            await asyncio.wait([listening])
            child.stop()


async def by_turns(
    turns: Mapping[str, Callable[[], Awaitable[Figures]]], count: int = ROUNDS
) -> dict[str, Figures]:
    """The median of each figure over some rounds, so that a noisy machine treats all alike."""
    rounds = [{name: await turn() for name, turn in turns.items()} for _ in range(count)]
    return {
        name: {one: median(each[name][one] for each in rounds) for one in rounds[0][name]}
        for name in turns
    }


async def latencies(load: Load, rate: float, label: str) -> Figures:
    p50, p99 = np.quantile(await load.paced(rate, TURN_S), [0.5, 0.99]) * 1000
    return {f"{label}: p50 (ms)": p50, f"{label}: p99 (ms)": p99}


async def _measure(site: Site, stack: Stack, core: int) -> dict[str, Figures]:
    async def turn(name: str) -> Figures:
        load, app, start_up_s = apps[name]
        figures = {"Start-up (s)": start_up_s}
        if name != RELAY:
            rates = await load.backlog(int(top_rates[name] * TURN_S), app)
            top_rates[name], figures["Scans per CPU-second"] = rates
        # At Wayfix's rate, the relay shows what Kafka and the load itself add to a latency.
        own_rate = top_rates.get(name, top_rates["Wayfix"])
        figures |= await latencies(load, own_rate / 2, "At half its top rate")
        figures |= await latencies(load, top_rates[TEXTBOOK] / 2, "At half the textbook's")
        lone_ms = 1000 * median([await load.lone() for _ in range(LONE_SCANS)])
        return figures | {"A lone scan (ms)": lone_ms, "Memory (MB)": app.memory_info().rss / 1e6}

    async with AsyncExitStack() as started:
        apps = {
            name: await started.enter_async_context(running(name, site, stack, core))
            for name in APPS
        }
        top_rates = {}
        for name in "Wayfix", *APPS:  # Until the JVM is warm, and every device has a track.
            if name != RELAY:
                top_rates[name], _ = await apps[name][0].backlog(DEVICES, apps[name][1])
        return await by_turns({name: partial(turn, name) for name in APPS})


@contextmanager
def beside(app_core: int, other_cores: set[int]) -> Iterator[Stack]:
    """The servers, and this process, on the cores that the app does not have."""
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    os.sched_setaffinity(0, other_cores)
    gc.disable()  # The load's own pauses would count against the app.
    try:
        with Stack.running() as stack:
            yield stack
    finally:
        gc.enable()
        os.sched_setaffinity(0, {app_core})


def through_kafka(site: Site, app_core: int, other_cores: set[int]) -> None:
    with beside(app_core, other_cores) as stack:
        results = uvloop.run(_measure(site, stack, app_core))
    print_columns(f"{site.name}: through Kafka, each on one core", results)


def print_columns(title: str, columns: dict[str, Figures]) -> None:
    """The first column has every figure."""
    rows = [
        [figure, *(f"{one[figure]:,.1f}" if figure in one else "" for one in columns.values())]
        for figure in next(iter(columns.values()))
    ]
    print_table(title, ["", *columns], rows)
