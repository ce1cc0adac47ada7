"""Reading what a topic holds now, for commands that then stop."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from stream_app.kafka.clients import new_consumer, reading_with
from stream_app.kafka.diagnosis import kafka_errors
from stream_app.kafka.topics import require_topics
from stream_app.settings import Settings

READ_TIMEOUT_S = 60
"""For one request, after which a command fails. It outlasts a broker's restart."""
RECORDS_AT_ONCE = 4096
"""Bounds the memory of one batch."""


class Backlog:
    """From a group's offsets, or from the start, up to where the topic ended when this began."""

    def __init__(self, consumer: AIOKafkaConsumer, ends: dict[TopicPartition, int]) -> None:
        self._consumer, self._ends = consumer, ends
        self._finished: set[TopicPartition] = set()

    @classmethod
    @asynccontextmanager
    async def of(
        cls, settings: Settings, topic: str, group: str | None
    ) -> AsyncIterator["Backlog"]:
        counts = await require_topics(settings, topic)
        async with kafka_errors(settings), reading_with(new_consumer(settings, group)) as consumer:
            partitions = [TopicPartition(topic, number) for number in range(counts[topic])]
            consumer.assign(partitions)
            yield cls(
                consumer, await asyncio.wait_for(consumer.end_offsets(partitions), READ_TIMEOUT_S)
            )

    async def batches(self) -> AsyncIterator[list[ConsumerRecord]]:
        while records := await asyncio.wait_for(self._next(), READ_TIMEOUT_S):
            yield records

    async def size(self) -> int:
        """How many offsets are left to read."""
        async with asyncio.timeout(READ_TIMEOUT_S):
            left = [end - await self._consumer.position(one) for one, end in self._ends.items()]
        return sum(max(0, count) for count in left)

    def finish(self, partition: TopicPartition) -> None:
        """Reads no more of it."""
        self._finished.add(partition)

    def has_finished(self, partition: TopicPartition) -> bool:
        return partition in self._finished

    async def commit(self) -> None:
        """Marks every batch that has been yielded as done."""
        async with asyncio.timeout(READ_TIMEOUT_S):
            # Idle partitions too, since another client may have left offsets that expire.
            await self._consumer.commit(
                {
                    one: min(end, await self._consumer.position(one))
                    for one, end in self._ends.items()
                }
            )

    async def _next(self) -> list[ConsumerRecord]:
        consumer, ends = self._consumer, self._ends
        while unread := [
            one for one in ends.keys() - self._finished if await consumer.position(one) < ends[one]
        ]:
            consumer.pause(*ends.keys() - unread)
            parts = await consumer.getmany(timeout_ms=200, max_records=RECORDS_AT_ONCE)
            records = [one for at, part in parts.items() for one in part if one.offset < ends[at]]
            if records:
                return records
        return []
