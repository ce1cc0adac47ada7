"""Reading scans in batches, and handing partitions back cleanly."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, ConsumerRecord, TopicPartition

from stream_app.service import metrics
from stream_app.service.answering import Records
from stream_app.settings import Settings

log = logging.getLogger(__name__)

# An idle worker makes empty batches, which move commits and the waiting room along.
IDLE_BATCH_MS = 250


@dataclass(frozen=True)
class Batch:
    records: Records
    drained: asyncio.Event | None = None
    """On the last batch of an assignment: to be set once all is delivered and committed."""


class Source(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self,
        settings: Settings,
        consumer: AIOKafkaConsumer,
        hand_over: Callable[[Batch], Awaitable[None]],
    ) -> None:
        self.joined = False
        self._settings = settings
        self._consumer = consumer
        self._hand_over = hand_over
        self._wanted = asyncio.Semaphore()
        self._drains = 0
        self._closed = False

    async def run(self) -> None:
        self._consumer.subscribe([self._settings.scans], listener=self)
        await self._consumer.start()
        while True:
            # A batch is cut when the agent is free, so it grows with the backlog.
            await self._wanted.acquire()
            with metrics.DEPENDENCY_ERRORS.labels("kafka_fetch").count_exceptions():
                records = await self._gather()
            if self._closed:
                return
            await self._hand_over(Batch(records))

    def want_next(self) -> None:
        self._wanted.release()

    async def _gather(self) -> Records:
        """Records until the batch is full, or until its deadline, counted from the first."""
        size = self._settings.batch_size
        records: dict[TopicPartition, list[ConsumerRecord]]
        records = await self._consumer.getmany(timeout_ms=IDLE_BATCH_MS, max_records=size)
        drains, deadline = self._drains, time.monotonic() + self._settings.batch_wait_ms / 1000
        while 0 < (count := sum(map(len, records.values()))) < size:
            if (left_s := deadline - time.monotonic()) <= 0:
                break
            more = await self._consumer.getmany(timeout_ms=left_s * 1000, max_records=size - count)
            if self._drains != drains:
                return dict(more)  # The rest were read under an assignment that has ended.
            for partition, part in more.items():
                records.setdefault(partition, []).extend(part)
        return records

    async def close(self) -> None:
        self._closed = True
        await self._drain()

    async def _drain(self) -> None:
        self._drains += 1
        drained = asyncio.Event()
        await self._hand_over(Batch({}, drained))
        await drained.wait()

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        if revoked and not self._closed:
            await self._drain()
        metrics.CONSUMER_LAG.clear()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.joined = True
        metrics.REBALANCES.inc()
        log.info("Reading %d partitions of %s.", len(assigned), self._settings.scans)

    async def measure_lag(self) -> None:
        """From the ends that came with the last fetches, which costs no request for them."""
        partitions = [*self._consumer.assignment()]
        offsets = await asyncio.gather(*map(self._consumer.committed, partitions))
        for partition, committed in zip(partitions, offsets, strict=True):
            if partition in self._consumer.assignment():
                end = self._consumer.highwater(partition) or 0
                metrics.CONSUMER_LAG.labels(*partition).set(max(0, end - (committed or 0)))
