"""Reading a topic's recent records, and then again and again what has been added since."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

from aiokafka import AIOKafkaConsumer, TopicPartition

from stream_app.kafka.backlog import Backlog
from stream_app.kafka.clients import new_consumer, reading_with
from stream_app.kafka.records import from_kafka
from stream_app.kafka.topics import require_topics
from stream_app.records import Record
from stream_app.settings import Settings

LOOK_BACK_RECORDS = 20_000
"""Of a busy topic, shared among its partitions: they take under a second to read."""


class Tail:
    """It is in no group, and fetches nothing between reads."""

    def __init__(self, consumer: AIOKafkaConsumer, starts: dict[TopicPartition, int]) -> None:
        self._consumer, self._next = consumer, starts

    @classmethod
    @asynccontextmanager
    async def of(
        cls, settings: Settings, topic: str, since_ms: int, look_back_ms: int
    ) -> AsyncIterator[Self]:
        """It has every record since that time, and a bounded number from before it."""
        count = (await require_topics(settings, topic))[topic]
        partitions = [TopicPartition(topic, number) for number in range(count)]
        async with reading_with(new_consumer(settings, group=None)) as consumer:
            consumer.assign(partitions)
            consumer.pause(*partitions)
            ends = await consumer.end_offsets(partitions)

            async def offsets_at(time_ms: int) -> dict[TopicPartition, int]:
                found = await consumer.offsets_for_times(dict.fromkeys(partitions, max(0, time_ms)))
                return {one: at.offset if (at := found[one]) else ends[one] for one in partitions}

            since, before = await offsets_at(since_ms), await offsets_at(since_ms - look_back_ms)
            most = LOOK_BACK_RECORDS // count
            yield cls(consumer, {one: max(before[one], since[one] - most) for one in partitions})

    async def batches(self, *, may_skip: bool) -> AsyncIterator[list[Record]]:
        """Up to where the topic ends now. A batch counts as read once the next is asked for."""
        consumer = self._consumer
        ends = await consumer.end_offsets([*self._next])
        for partition, offset in self._next.items():
            recent = ends[partition] - LOOK_BACK_RECORDS // len(ends)
            consumer.seek(partition, max(offset, recent) if may_skip else offset)
        consumer.resume(*ends)
        try:
            async for records in Backlog(consumer, ends).batches():
                yield [*map(from_kafka, records)]
                latest = {record.partition: record.offset + 1 for record in records}
                self._next = {one: latest.get(one.partition, at) for one, at in self._next.items()}
            self._next = ends
        finally:
            consumer.pause(*ends)
