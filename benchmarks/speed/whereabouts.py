"""What a recorder and an API cost at an everyday rate, with one site and with a chain's."""

import asyncio
import os
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from itertools import count, islice
from pathlib import Path

import aiohttp
import psutil
import redis
import uvloop
from pydantic import SecretStr

from benchmarks.common import print_table
from benchmarks.postgresql import PostgreSql
from benchmarks.speed.recorder import STAY_SCANS, position, until_recorded
from benchmarks.speed.sites import Site
from benchmarks.speed.stream import beside
from schemas.times import now_ms
from stream_app.kafka.clients import Sender
from stream_app.kafka.topics import create_topics
from stream_app.ports import LOOPBACK, free_port
from stream_app.recorder.store.database import Database
from stream_app.records import Message
from stream_app.registry import Fleet, Registry, SiteStatus, WorkerStatus
from stream_app.registry.fleet import HEARTBEAT_S
from stream_app.registry.plans import SitePlans
from stream_app.registry.site_plan import SitePlan
from stream_app.settings import Settings
from wayfix.stack import Stack
from wayfix.stack.child import WAYFIX, Child

SITE_COUNTS = 1, 200
DEVICES = 2000
"""In all. Each site numbers its own from 0, as a chain's shops would."""
RATE = 500
"""Positions a second."""
SENDS_PER_S = 20
PHASE_S = 5
MAP_POLL_S = 0.5
"""As the page asks."""


class Chain:
    """A recorder and an API, whose positions and worker's status come from this process."""

    def __init__(self, settings: Settings, names: list[str]) -> None:
        self.settings, self.names, self.sent = settings, names, 0
        self.port = free_port(0, "the API")
        self.address = f"http://{LOOPBACK}:{self.port}"
        self._messages = self._traffic()

    def _traffic(self) -> Iterator[Message]:
        for number in count():
            turn, place = divmod(number, DEVICES)
            device, site = divmod(place, len(self.names))
            value = position(device, now_ms(), (place + turn) // STAY_SCANS, self.names[site])
            yield b"device-%d" % device, value

    async def send(self, sender: Sender, positions: int) -> None:
        await sender.send(self.settings.positions, [*islice(self._messages, positions)])
        self.sent += positions

    async def send_steadily(self, sender: Sender) -> None:
        started = time.monotonic()
        for number in range(1, PHASE_S * SENDS_PER_S + 1):
            await self.send(sender, RATE // SENDS_PER_S)
            await asyncio.sleep(started + number / SENDS_PER_S - time.monotonic())

    async def keep_a_map_open(self, session: aiohttp.ClientSession) -> None:
        for _ in range(round(PHASE_S / MAP_POLL_S)):
            await self.get(session, f"/map/changes?site={self.names[0]}&after={now_ms()}")
            await asyncio.sleep(MAP_POLL_S)

    async def get(self, session: aiohttp.ClientSession, path: str) -> None:
        async with session.get(self.address + path, raise_for_status=True) as reply:
            await reply.read()

    @asynccontextmanager
    async def streaming_events(self, session: aiohttp.ClientSession) -> AsyncIterator[None]:
        async with AsyncExitStack() as streams:
            for name in self.names:
                await streams.enter_async_context(
                    session.get(f"{self.address}/v1/sites/{name}/events", raise_for_status=True)
                )
            yield


def _set_up_sites(site: Site, settings: Settings, names: list[str]) -> WorkerStatus:
    registry, plans, served = Registry(settings), SitePlans(settings), {}
    for name, model in zip(names, site.versions(), strict=False):
        registry.publish(name, model)
        registry.activate(name, model.version, None)
        plans.put(name, SitePlan())
        served[name] = SiteStatus(serving=model.version)
    return WorkerStatus(only_sites=[], sites=served)


@contextmanager
def _started(child: Child, ready_words: str) -> Iterator[psutil.Process]:
    try:
        child.wait_for_log(ready_words)
        yield psutil.Process(child.pid).children()[0]
    finally:
        child.stop()


async def _share_of_core(process: psutil.Process, phase: Awaitable[object]) -> str:
    cpu_s, started = sum(process.cpu_times()[:2]), time.monotonic()
    await phase
    return f"{(sum(process.cpu_times()[:2]) - cpu_s) / (time.monotonic() - started):.1%}"


async def _measure(
    chain: Chain,
    database: Database,
    recorder: psutil.Process,
    api: psutil.Process,
    worker: WorkerStatus,
) -> dict[str, str]:
    server, found = redis.from_url(chain.settings.redis.get_secret_value()), {}

    async def report() -> None:
        while True:
            Fleet(chain.settings).report(worker)
            await asyncio.sleep(HEARTBEAT_S)

    reporting = asyncio.create_task(report())
    async with (
        Sender.connected(chain.settings) as sender,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session,
    ):
        await chain.send(sender, DEVICES)
        await until_recorded(database, chain.sent)
        await chain.get(session, "/v1/sites")
        commands = server.info()["total_commands_processed"]
        found["An idle recorder"] = await _share_of_core(recorder, asyncio.sleep(PHASE_S))
        commands = server.info()["total_commands_processed"] - commands
        found["Redis's commands a second meanwhile"] = f"{commands / PHASE_S:,.0f}"
        steady = chain.send_steadily(sender)
        found[f"A recorder at {RATE} positions a second"] = await _share_of_core(recorder, steady)
        found["An API with a map open"] = await _share_of_core(api, chain.keep_a_map_open(session))
        async with chain.streaming_events(session):
            steady = chain.send_steadily(sender)
            found["An API that streams each site's events"] = await _share_of_core(api, steady)
        cpu_s = sum(api.cpu_times()[:2])
        for _ in range(requests := 20):
            await chain.get(session, "/v1/sites")
        spent_ms = 1000 * (sum(api.cpu_times()[:2]) - cpu_s) / requests
        found["An API's CPU time to list the sites"] = f"{spent_ms:.0f} ms"
    reporting.cancel()
    return found


def _costs(
    site: Site, stack: Stack, core: int, sites: int, urls: dict[str, str], folder: Path
) -> Iterator[dict[str, str]]:
    prefix = f"speed-{os.urandom(4).hex()}"
    settings = stack.settings().model_copy(update={"topic_prefix": prefix})
    names = [f"shop-{number}" for number in range(sites)]
    worker, chain = _set_up_sites(site, settings, names), Chain(settings, names)
    uvloop.run(create_topics(settings))
    for url in urls.values():
        own = {
            "WAYFIX_TOPIC_PREFIX": prefix,
            "WAYFIX_DATABASE": url,
            "PYTHONPATH": str(site.source),
        }
        environment = os.environ | stack.environment() | own
        wayfix = ["taskset", "-c", str(core), *WAYFIX]
        recording = Child("Recorder", [*wayfix, "recorder"], folder, environment)
        with (
            _started(recording, "Recording partitions") as recorder,
            _started(
                Child("API", [*wayfix, "api", f"--port={chain.port}"], folder, environment),
                "API is at",
            ) as api,
        ):
            database = Database(settings.model_copy(update={"database": SecretStr(url)}))
            yield uvloop.run(_measure(chain, database, recorder, api, worker))


def by_number_of_sites(site: Site, core: int, other_cores: set[int]) -> None:
    columns = {}
    with (
        beside(core, other_cores) as stack,
        PostgreSql.running() as postgresql,
        tempfile.TemporaryDirectory() as folder,
    ):
        for sites in SITE_COUNTS:
            urls = {
                "SQLite": f"sqlite:///{folder}/{sites}",
                "PostgreSQL": postgresql.new_database(),
            }
            costs = _costs(site, stack, core, sites, urls, Path(folder))
            columns |= zip((f"{name}, sites: {sites}" for name in urls), costs, strict=True)
    first = next(iter(columns.values()))
    rows = [[name, *(column[name] for column in columns.values())] for name in first]
    print_table(f"{site.name}: shares of a core, {DEVICES:,} devices", ["", *columns], rows)
