"""Following a topic from offsets that are kept elsewhere than in Kafka."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from typing import NamedTuple, Self

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from stream_app.errors import ServerError
from stream_app.kafka.clients import new_consumer, reading_with
from stream_app.kafka.diagnosis import kafka_errors
from stream_app.kafka.topics import require_topics
from stream_app.settings import Settings

ASK_TIMEOUT_S = 4
"""For a question about offsets, after which Kafka is taken to be away."""
Fetched = dict[int, list[ConsumerRecord]]


class Progress(NamedTuple):
    next_offset: int
    last_record_ms: int


class Follower(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self, consumer: AIOKafkaConsumer, topic: str, count: int, *, is_in_group: bool
    ) -> None:
        self.is_in_group = is_in_group
        self.needs_offsets = True
        """Whether partitions have been assigned since the last `resume`."""
        self._consumer, self._topic, self._first_count = consumer, topic, count

    @classmethod
    @asynccontextmanager
    async def of(cls, settings: Settings, topic: str, group: str | None) -> AsyncIterator[Self]:
        """In no group, it has every partition."""
        count = (await require_topics(settings, topic))[topic]
        follower = cls(
            consumer := new_consumer(settings, group), topic, count, is_in_group=bool(group)
        )
        if group:
            consumer.subscribe([topic], listener=follower)
        else:
            consumer.assign(follower._partitions())
        async with kafka_errors(settings), reading_with(consumer):
            yield follower

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        """Nothing is held that the next reader would need."""

    def on_partitions_assigned(self, _: Collection[TopicPartition]) -> None:
        self.needs_offsets = True

    @property
    def partition_count(self) -> int:
        return len(self._consumer.partitions_for_topic(self._topic) or ()) or self._first_count

    @property
    def assigned(self) -> list[int]:
        return sorted(one.partition for one in self._consumer.assignment())

    async def resume(self, progress: Mapping[int, Progress]) -> None:
        """A little early, by time, since a topic that was made again has other offsets."""
        self.needs_offsets = False
        assigned = self._consumer.assignment()
        known = {one: progress[one.partition] for one in assigned if one.partition in progress}
        try:
            async with self._asking():
                times = {one: max(0, own.last_record_ms) for one, own in known.items()}
                found = await self._consumer.offsets_for_times(times)
                starts = await self._consumer.beginning_offsets([*assigned])
                for one, start in starts.items():
                    first = found.get(one)
                    offset = min(first.offset, known[one].next_offset) if first else start
                    self._consumer.seek(one, offset)
        except ServerError:
            self.needs_offsets = True
            raise

    async def read(self, most: int, timeout_s: float) -> Fetched:
        found = await self._consumer.getmany(timeout_ms=1000 * timeout_s, max_records=most)
        return {one.partition: records for one, records in found.items()}

    async def ends(self) -> dict[int, int]:
        async with self._asking():
            found = await self._consumer.end_offsets(self._partitions())
        return {one.partition: end for one, end in found.items()}

    async def read_to(self, ends: Mapping[int, int]) -> list[int]:
        """Those of its partitions that have been read that far."""
        async with self._asking():
            return [
                one.partition
                for one in sorted(self._consumer.assignment())
                if await self._consumer.position(one) >= ends.get(one.partition, 0)
            ]

    async def first_time_from(self, time_ms: int) -> int | None:
        """The time of the first record at or after this one, in any partition."""
        async with self._asking():
            times = dict.fromkeys(self._partitions(), time_ms)
            found = await self._consumer.offsets_for_times(times)
        return min((one.timestamp for one in found.values() if one), default=None)

    def _partitions(self) -> list[TopicPartition]:
        return [TopicPartition(self._topic, number) for number in range(self.partition_count)]

    @asynccontextmanager
    async def _asking(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(ASK_TIMEOUT_S):
                yield
        except (KafkaError, TimeoutError) as error:
            raise ServerError(f"Kafka has not answered ({type(error).__name__}).") from error
