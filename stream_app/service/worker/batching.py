"""When a batch is cut, and how large it may be.

A batch has a fixed cost, and so has each site in it. So a trickle of scans is paced, and a backlog
from many sites goes in larger batches.
"""

import time

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from stream_app.kafka.patches.held_fetches import hold_fetches, start_fetching, stop_fetching
from stream_app.kafka.patches.unpacking import MAX_CALL_BYTES
from stream_app.service.worker.handler import BatchCost, ByPartition
from stream_app.settings import Settings
from stream_app.settings.fields import USUAL_BATCH_SIZE

IDLE_BATCH_S = 0.25
"""An idle worker makes an empty batch this often, which moves commits and waiting scans along."""
PACE_S = 0.03
"""Between small batches. A scan waits half of this on average, and not at all if it comes alone."""
WORTHWHILE_RECORDS = 64
"""This many cost about as much as a batch itself does, so they do not wait for the pace."""
RECORDS_FOR_A_SITE = 256
"""On a backlog. They cost about twice the call itself, whose model has left the CPU's cache."""
MAX_GROWN_RECORDS = 65_536
"""Each takes about 7 kB until its position is sent."""
MAX_GROWN_S = 3
"""A rebalance waits for the batch in hand, for 10 s by default."""


class Batching:
    def __init__(self, settings: Settings, consumer: AIOKafkaConsumer) -> None:
        self.size = settings.batch_size or USUAL_BATCH_SIZE
        """The most records in the next batch."""
        self._settings, self._consumer = settings, consumer
        self._drops = 0

    def resize(self, last: BatchCost) -> None:
        """Going by the last batch, unless the user has chosen a size."""
        if last.records and not self._settings.batch_size:
            allowed_s = min(MAX_GROWN_S, self._settings.stuck_after_s / 4)
            in_time = last.records * allowed_s / last.seconds
            grown = min(last.sites * RECORDS_FOR_A_SITE, int(in_time), MAX_GROWN_RECORDS)
            self.size = max(USUAL_BATCH_SIZE, grown)

    def drop_gathered(self) -> None:
        """They were read under an assignment that is ending, and will be read again."""
        self._drops += 1

    async def gather(self) -> ByPartition:
        """What has arrived, and then more while the batch has room and a reason to wait."""
        start_fetching(self._consumer)
        size = self.size
        records = more = await self._take(IDLE_BATCH_S, size)
        deadline_s = time.monotonic() + self._settings.batch_wait_ms / 1000
        drops, held_bytes = self._drops, 0
        while more:
            is_backlog = await self._is_backlog(more)
            wait_s = deadline_s - time.monotonic()
            if is_backlog and size > USUAL_BATCH_SIZE:
                wait_s = max(wait_s, IDLE_BATCH_S)  # A large batch may take several fetches.
            room = size - sum(map(len, records.values()))
            if wait_s <= 0 or not room or (held_bytes := held_bytes + _size(more)) > MAX_CALL_BYTES:
                if not is_backlog:
                    # Fetched now, the next batch would miss all that comes while this is located.
                    stop_fetching(self._consumer)
                break
            more = await self._take(wait_s, room)
            if self._drops != drops:
                return more
            for partition, part in more.items():
                records.setdefault(partition, []).extend(part)
        return records

    async def _take(self, wait_s: float, most: int) -> dict[TopicPartition, list[ConsumerRecord]]:
        """Any record starts a pause, in which the next ones gather at the broker."""
        records: dict[TopicPartition, list[ConsumerRecord]]
        records = await self._consumer.getmany(timeout_ms=1000 * wait_s, max_records=most)
        if records:
            record_bytes = max(1, next(iter(records.values()))[0].serialized_value_size)
            enough = min(WORTHWHILE_RECORDS, self.size)
            hold_fetches(self._consumer, time.monotonic() + PACE_S, enough * record_bytes)
        return records

    async def _is_backlog(self, records: ByPartition) -> bool:
        """Whether their partitions held more when they were fetched."""
        for partition in records:
            position = await self._consumer.position(partition)
            if position < (self._consumer.last_stable_offset(partition) or 0):
                return True
        return False


def _size(records: ByPartition) -> int:
    return sum(record.serialized_value_size for part in records.values() for record in part)
