"""Reading scans in batches, and handing partitions back cleanly."""

import asyncio
import logging
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import KafkaError

from stream_app.kafka.patches.offset_fetch import committed_with_notes
from stream_app.service import metrics
from stream_app.service.merging import Bookmark
from stream_app.service.worker.batching import Batching
from stream_app.service.worker.handler import BatchCost, ByPartition
from stream_app.settings import Settings

log = logging.getLogger(__name__)

ENDS_POLL_S = 0.1
"""Between looks at where the partitions end, while any tag's window is open."""
REMEMBERED_ENDS = 600
"""For a partition. A worker that is further behind keeps only the oldest, and the latest."""


@dataclass(frozen=True)
class FetchedBatch:
    records: ByPartition
    drained: asyncio.Event | None = None
    """On the last batch of an assignment: to be set once all is delivered and committed."""
    read_through_s: Mapping[int, float] = field(default_factory=dict)
    """For some partitions, a monotonic time: all that they held then is in this batch or before."""


class BatchReader(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self,
        settings: Settings,
        consumer: AIOKafkaConsumer,
        put_batch: Callable[[FetchedBatch], Awaitable[None]],
        on_assigned: Callable[[Collection[int], Mapping[int, Bookmark]], Awaitable[None]],
        committed: Mapping[TopicPartition, Bookmark],
    ) -> None:
        self.started = asyncio.Event()
        self.records = 0
        """How many have been read."""
        self._committed = committed
        self._first_read: dict[TopicPartition, int] = {}
        self._read_to: dict[TopicPartition, int] = {}
        self._ends = defaultdict[TopicPartition, deque[tuple[float, int]]](deque)
        self._read_through_s: dict[int, float] = {}
        self._is_assigned = False
        self._settings = settings
        self._consumer = consumer
        self._put_batch = put_batch
        self._on_assigned = on_assigned
        self._batching = Batching(settings, consumer)
        self._wanted = asyncio.Semaphore()
        self._closed = False

    async def run(self) -> None:
        self._consumer.subscribe([self._settings.scans], listener=self)
        await self._consumer.start()
        self.started.set()
        while True:
            # A batch is cut when the agent is free, so it grows with the backlog.
            await self._wanted.acquire()
            with metrics.DEPENDENCY_ERRORS.labels("kafka_fetch").count_exceptions():
                records = await self._batching.gather()
            if self._closed:
                return
            for partition, part in records.items():
                self.records += len(part)
                self._first_read.setdefault(partition, part[0].offset)
                self._read_to[partition] = part[-1].offset + 1
            read_through_s, self._read_through_s = self._read_through_s, {}
            await self._put_batch(FetchedBatch(records, read_through_s=read_through_s))

    async def follow_ends(self, is_needed: Callable[[], bool]) -> None:
        """A tag is quiet only if Kafka has no more of it. No clock on a record can say so."""
        while True:
            await asyncio.sleep(ENDS_POLL_S)
            if self._is_assigned and is_needed():
                with suppress(KafkaError, TimeoutError):  # The watchdog reports an outage.
                    await asyncio.wait_for(
                        self._note_ends(), self._settings.kafka_request_timeout_s
                    )

    async def _note_ends(self) -> None:
        asked_s = time.monotonic()
        for partition, end in (await self._end_offsets()).items():
            position, ends = await self._consumer.position(partition), self._ends[partition]
            if len(ends) >= REMEMBERED_ENDS:
                ends.pop()
            ends.append((asked_s, end))
            while ends and ends[0][1] <= position:
                self._read_through_s[partition.partition] = ends.popleft()[0]

    async def _end_offsets(self) -> dict[TopicPartition, int]:
        partitions = [*self._consumer.assignment()]
        return await self._consumer.end_offsets(partitions) if partitions else {}

    def want_next(self, last: BatchCost) -> None:
        self._batching.resize(last)
        self._wanted.release()

    async def close(self) -> None:
        self._closed = True
        await self._drain()

    async def _drain(self) -> None:
        self._batching.drop_gathered()
        drained = asyncio.Event()
        await self._put_batch(FetchedBatch({}, drained))
        await drained.wait()

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self._is_assigned = False
        if revoked and not self._closed:
            await self._drain()
        self._first_read.clear()
        self._read_to.clear()
        self._ends.clear()
        metrics.CONSUMER_LAG.clear()

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._consumer.pause(*assigned)  # Until each is at the offset to read from.
        try:
            committed = await committed_with_notes(self._consumer, assigned)
            bookmarks = {one.partition: Bookmark.of(*at) for one, at in committed.items()}
            await self._on_assigned({one.partition for one in assigned}, bookmarks)
            for one in committed:
                if (bookmark := bookmarks[one.partition]).reread_from < bookmark.committed:
                    self._consumer.seek(one, bookmark.reread_from)
        finally:
            self._consumer.resume(*assigned)
        self._is_assigned = True
        metrics.REBALANCES.inc()
        log.info("Reading %d partitions of %s.", len(assigned), self._settings.scans)

    async def lags(self) -> dict[TopicPartition, int] | None:
        """The records that are not yet committed, or None between assignments.

        It is what is unread plus what is read but uncommitted, since a transaction's last offset
        is a marker that no record follows and no commit covers. Sightings that wait for their
        window to close are no lag.
        """
        if not self._is_assigned:
            return None
        lags = {}
        for partition, end in (await self._end_offsets()).items():
            unread = max(0, end - await self._consumer.position(partition))
            bookmark = self._committed.get(partition)
            done = bookmark.taken_to if bookmark else self._first_read.get(partition, 0)
            lags[partition] = unread + max(0, self._read_to.get(partition, 0) - done)
        return lags if self._is_assigned else None
