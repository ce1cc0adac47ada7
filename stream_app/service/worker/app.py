"""The Faust app: a service reads batches into a channel, and an agent has them answered."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterable, Callable, Collection, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import faust
import torch
from aiokafka import AIOKafkaConsumer
from faust.app import BootStrategy

from schemas.times import now_ms
from stream_app.engine.runtime.devices import pick_device
from stream_app.engine.runtime.memory import freeze_imports
from stream_app.engine.tracking.tracks import Tracks
from stream_app.errors import ServerError
from stream_app.kafka.clients import Sender, new_consumer
from stream_app.kafka.diagnosis import kafka_errors
from stream_app.kafka.topics import require_topics
from stream_app.ports import free_port
from stream_app.registry.forgotten import ForgottenDevices, digest_of
from stream_app.service.fixed_tags import FixedTagReporter
from stream_app.service.health import Health
from stream_app.service.live_versions import LiveVersions
from stream_app.service.merging import Bookmark
from stream_app.service.reporting import Reporter
from stream_app.service.sampling import SampleWriter
from stream_app.service.worker.delivery import Delivery
from stream_app.service.worker.handler import BatchHandler, HandledBatch
from stream_app.service.worker.reader import BatchReader, FetchedBatch
from stream_app.service.worker.watchdog import Watchdog
from stream_app.service.worker.web import add_pages
from stream_app.settings import Settings

log = logging.getLogger(__name__)

DRAIN_TIMEOUT_S = 20
"""Under the 30 s that Kubernetes waits between SIGTERM and SIGKILL by default."""


class _WithoutKafka(BootStrategy):
    enable_kafka = False


class BatchApp(faust.App):
    """Faust without its own Kafka clients, which work by the record and commit too early."""

    BootStrategy = _WithoutKafka
    logger = logging.getLogger("faust")

    async def on_first_start(self) -> None:
        """With no tables, there is no data folder to make."""


class Worker(faust.Service):
    logger = logging.getLogger("faust")  # For Faust's own notes on starting and stopping.

    def __init__(
        self, app: faust.App, settings: Settings, sender: Sender, consumer: AIOKafkaConsumer
    ) -> None:
        super().__init__()
        self.health = Health(settings.stuck_after_s)
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Done when the worker is asked to stop, or with the error that stops it."""
        self._channel = app.channel(maxsize=2)
        self._delivery = Delivery(settings, sender, consumer)
        self._reader = BatchReader(
            settings,
            consumer,
            self._channel.put,  # type: ignore[arg-type]
            self._take_partitions,
            self._delivery.committed,
        )
        self._watchdog = Watchdog(settings, self._reader, self.health)
        self._versions = LiveVersions(settings)
        self.reporter = Reporter(settings, self._versions, self.health)
        self.fixed_tags = FixedTagReporter(settings, self._versions)
        self.sample_writer = SampleWriter(
            settings, lambda: {name: site.sampler for name, site in self._versions.sites.items()}
        )
        self._forgotten = ForgottenDevices(settings)
        self._handler = BatchHandler(settings)
        self._inference = ThreadPoolExecutor(1, "inference")

        @app.agent(self._channel, name="locate")
        async def locate(batches: AsyncIterable[FetchedBatch]) -> None:
            await self._stop_on_failure(self._answer(batches))

    async def on_start(self) -> None:
        for task in (
            self._versions.follow(),
            self._read(),
            self._reader.follow_ends(lambda: self._handler.has_open_windows),
            self._watchdog.run(),
            self.reporter.run(),
            self.sample_writer.run(),
            self.fixed_tags.run(),
            self._drop_forgotten_tracks(),
        ):
            self.add_future(self._stop_on_failure(task))

    def end(self) -> None:
        if not self.ended.done():
            self.ended.set_result(None)

    async def drain(self) -> None:
        """Finishes and commits what has been read."""
        self.health.stopping = True
        try:
            await asyncio.wait_for(self._reader.close(), DRAIN_TIMEOUT_S)
        except TimeoutError:
            raise ServerError("Kafka did not take the last batch: it will be redone.") from None

    async def _stop_on_failure(self, task: Coroutine[Any, Any, None]) -> None:
        """Faust would restart a failed agent at the next batch, and so lose the one in hand."""
        try:
            await task
        except Exception as error:  # noqa: BLE001
            if not self.ended.done():
                self.ended.set_exception(error)
            await asyncio.Future()

    async def _read(self) -> None:
        await self._versions.ready.wait()
        self.health.has_model = True
        await self._reader.run()

    async def _answer(self, batches: AsyncIterable[FetchedBatch]) -> None:
        delivering: asyncio.Task[None] | None = None
        async for batch in batches:
            with self.health.working():
                handled = await self.loop.run_in_executor(
                    self._inference,
                    self._handler.handle,
                    batch.records,
                    self._versions.sites,
                    batch.read_through_s,
                )
            if delivering:
                await delivering
            # This batch is sent while the next is read and located.
            delivering = asyncio.create_task(self._deliver(batch, handled))
            if batch.drained is None:
                self._reader.want_next(handled.cost)
            else:
                await delivering
                self._handler.resume({})
                batch.drained.set()

    async def _take_partitions(
        self, partitions: Collection[int], bookmarks: Mapping[int, Bookmark]
    ) -> None:
        await self.loop.run_in_executor(self._inference, self._handler.resume, bookmarks)
        # Another worker now answers the other devices, so their tracks here would go stale.
        await self._change_tracks(Tracks.keep_to_partitions, partitions)

    async def _drop_forgotten_tracks(self) -> None:
        async for digests in self._forgotten.follow(now_ms()):
            await self._change_tracks(Tracks.drop, digests, digest_of)

    async def _change_tracks(self, change: Callable[..., None], *arguments: object) -> None:
        """Every site's, on the thread that updates them, between two batches."""

        def change_all() -> None:
            for site in self._versions.sites.values():
                if site.tracker:
                    change(site.tracker.tracks, *arguments)

        await self.loop.run_in_executor(self._inference, change_all)

    async def _deliver(self, batch: FetchedBatch, handled: HandledBatch) -> None:
        await self._delivery.deliver(handled, last=batch.drained is not None)
        if batch.records:
            self.health.made_progress()


async def serve(settings: Settings) -> None:
    """Runs one worker until SIGTERM or SIGINT."""
    pick_device(settings.device)
    torch.set_num_threads(settings.threads)
    freeze_imports()
    await require_topics(settings, settings.scans, settings.positions, settings.dead_letters)
    port = free_port(settings.http_port, "metrics and health", settings.http_host)
    app = BatchApp(
        "wayfix",
        web_bind=settings.http_host,
        web_port=port,
        stream_wait_empty=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
    )
    async with kafka_errors(settings), Sender.connected(settings) as sender:
        consumer = new_consumer(settings, settings.consumer_group)
        worker = Worker(app, settings, sender, consumer)
        app.service(worker)  # type: ignore[arg-type]
        add_pages(app, worker.health)
        for number in signal.SIGTERM, signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, worker.end)
        app.flow_control.resume()  # Faust's own consumer would, on its first assignment.
        try:
            await app.start()
            log.info("Metrics and health are at http://%s:%d.", settings.http_host, port)
            await worker.ended
            await worker.drain()
        finally:
            await app.stop()
            reports = worker.reporter.leave, worker.fixed_tags.sync, worker.sample_writer.write
            leaving = consumer.stop(), *map(asyncio.to_thread, reports)
            await asyncio.wait(map(asyncio.create_task, leaving), timeout=5)
