"""Servers, workers that are restarted as an orchestrator would, a steady load, and a ledger."""

import asyncio
import itertools
import os
import signal
import sys
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from pathlib import Path

import aiohttp
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from benchmarks.common import peak_bytes
from benchmarks.faults.ledger import Kind, Ledger
from benchmarks.faults.servers import Servers, process_of, signal_to
from stream_app.engine.model.files import Model
from stream_app.kafka.clients import Sender, connection, new_consumer, reading_with
from stream_app.kafka.topics import create_topics
from stream_app.ports import LOOPBACK, free_port
from stream_app.records import Message
from stream_app.registry import Registry
from stream_app.settings import Settings
from wayfix.stack.child import Child

TICK_S = 0.2
PATIENCE_S = 240
ONE_BAD_IN_TICKS = 5
WINDOWS_PER_SCAN = 0.05
"""With a dozen readings or more in each, that makes about two sightings for three scans."""


class Worker:
    def __init__(self, number: int, folder: Path, environment: dict[str, str]) -> None:
        self.port = free_port(0, "a worker")
        command = [sys.executable, "-m", "benchmarks.faults.brittle", "serve"]
        environment = os.environ | environment | {"WAYFIX_HTTP_PORT": str(self.port)}
        self.child = Child(f"worker-{number}", command, folder, environment)
        self.is_wanted = True
        """False once a fault has ended it on purpose."""

    async def status(self, page: str) -> int | None:
        with suppress(aiohttp.ClientError, TimeoutError):
            url, timeout = f"http://{LOOPBACK}:{self.port}/{page}", aiohttp.ClientTimeout(2)
            async with aiohttp.request("GET", url, timeout=timeout) as response:
                return response.status
        return None

    def peak_bytes(self) -> int:
        process = process_of(self.child)
        return peak_bytes(process.pid) if process else 0

    async def end(self, number: signal.Signals) -> int | None:
        self.is_wanted = False
        signal_to(self.child, number)
        await until(lambda: self.child.exit_code() is not None)
        return self.child.exit_code()


async def until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(PATIENCE_S):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.05)


class Rig:
    sends_garbage = sends_sightings = True

    def __init__(
        self, folder: Path, servers: Servers, models: Sequence[Model], ledger: Ledger
    ) -> None:
        self.folder, self.servers, self.models, self.ledger = folder, servers, models, ledger
        direct = ",".join(broker.address for broker in servers.brokers)
        self.settings = Settings(kafka=direct, redis=servers.redis.url)
        self.workers: list[Worker] = []
        self.restarts: list[str] = []
        """Why the orchestrator had to replace a worker, each time."""
        self.sending = asyncio.Lock()
        """Held for each send, so that a device's scans enter Kafka in their order."""
        self._sender = Sender(self.settings)
        self._started = 0
        self._tasks: dict[str, asyncio.Task[None]] = {}

    @classmethod
    @asynccontextmanager
    async def running(
        cls, folder: Path, brokers: int, models: Sequence[Model], ledger: Ledger
    ) -> AsyncIterator["Rig"]:
        async with Servers.running(folder, brokers) as servers:
            rig = cls(folder, servers, models, ledger)
            await create_topics(rig.settings)
            for model in models:
                Registry(rig.settings).publish("default", model)
            rig.swap()
            async with Sender.connected(rig.settings) as rig._sender:
                rig._tasks["orchestrator"] = asyncio.create_task(rig._orchestrate())
                rig.listen(rig.settings.positions)
                rig.listen(rig.settings.dead_letters)
                try:
                    async with rig.in_front():
                        yield rig
                finally:
                    for name in [*rig._tasks]:
                        await rig.cancel(name)
                    await asyncio.gather(*(worker.end(signal.SIGKILL) for worker in rig.workers))

    def in_front(self) -> AbstractAsyncContextManager[None]:
        """Runs whatever stands between the devices and Kafka."""
        return nullcontext()

    def swap(self) -> None:
        registry = Registry(self.settings)
        live = registry.active("default")
        registry.activate(
            "default", next(m.version for m in self.models if m.version != live), live
        )

    def add_worker(self) -> Worker:
        self._started += 1
        environment = {
            "WAYFIX_KAFKA": ",".join(f"{LOOPBACK}:{one.port}" for one in self.servers.proxies),
            "WAYFIX_REDIS": self.servers.redis.url,
            "WAYFIX_DEVICE": "cpu",
            "PYTHONPATH": str(Path(__file__).parents[2]),
        }
        self.workers.append(Worker(self._started, self.folder, environment))
        return self.workers[-1]

    def running_workers(self) -> list[Worker]:
        return [worker for worker in self.workers if worker.is_wanted]

    async def all_ready(self) -> None:
        async with asyncio.timeout(PATIENCE_S):
            while {await worker.status("readyz") for worker in self.running_workers()} != {200}:  # noqa: ASYNC110
                await asyncio.sleep(0.2)

    def start_load(self, rate: float) -> None:
        self._tasks["load"] = asyncio.create_task(self._load(rate))

    async def send(self, messages: list[Message]) -> None:
        while True:
            with suppress(KafkaError, TimeoutError):
                return await self._sender.send(self.settings.scans, messages)
            with suppress(KafkaError, TimeoutError):
                await asyncio.sleep(1)
                await self._sender.connect()

    async def caught_up(self) -> None:
        """Waits until every record made so far has been answered, but for sightings."""
        made = len(self.ledger)

        def is_done() -> bool:
            for task in self._tasks.values():
                if task.done():
                    task.result()
            return self.ledger.settled() >= made

        await until(is_done)

    async def windows_closed(self) -> None:
        """Waits for the sightings too, which needs the load to have stopped."""
        await self.caught_up()
        with suppress(TimeoutError):  # The ledger shows what is lost.
            await until(lambda: not self.ledger.account.lost)

    @asynccontextmanager
    async def admin(self) -> AsyncIterator[AIOKafkaAdminClient]:
        admin = AIOKafkaAdminClient(**connection(self.settings))
        await admin.start()
        try:
            yield admin
        finally:
            await admin.close()

    def listen(self, topic: str) -> None:
        self._tasks[topic] = asyncio.create_task(self._listen(topic))

    async def cancel(self, name: str) -> None:
        if task := self._tasks.pop(name, None):
            task.cancel()
            await asyncio.wait([task], timeout=5)

    async def _listen(self, topic: str) -> None:
        is_positions = topic == self.settings.positions
        enter = self.ledger.enter_position if is_positions else self.ledger.enter_dead_letter
        consumer = new_consumer(self.settings, None)
        consumer.subscribe([topic])
        async with reading_with(consumer):
            while True:
                for records in (await consumer.getmany(timeout_ms=1000)).values():
                    for record in records:
                        enter(record.value)

    async def _load(self, rate: float) -> None:
        for tick in itertools.count():
            due = time.monotonic() + TICK_S
            async with self.sending:
                messages = self.ledger.make(round(rate * TICK_S))
                if self.sends_sightings:
                    windows = round(rate * TICK_S * WINDOWS_PER_SCAN)
                    messages += self.ledger.make(windows, Kind.WINDOW)
                if self.sends_garbage and tick % ONE_BAD_IN_TICKS == 0:
                    messages += self.ledger.make(1, Kind.GARBAGE)
                await self.send(messages)
            await asyncio.sleep(due - time.monotonic())

    async def _orchestrate(self) -> None:
        while True:
            for worker in self.running_workers():
                code = worker.child.exit_code()
                is_unhealthy = code is None and await worker.status("healthz") == 503  # noqa: PLR2004
                if worker.is_wanted and (code is not None or is_unhealthy):
                    self.restarts.append(worker.child.log.read_text().strip().rpartition("\n")[2])
                    await worker.end(signal.SIGKILL)
                    self.add_worker()
            await asyncio.sleep(1)
