"""The pipeline's edge: aiokafka's records go in, and messages and offsets come out."""

import logging
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass

from aiokafka import ConsumerRecord, TopicPartition

from stream_app.kafka.records import dead_letter, from_kafka
from stream_app.records import Message
from stream_app.service import metrics
from stream_app.service.pipeline import Pipeline
from stream_app.service.sites import ServedSite
from stream_app.settings import Settings

log = logging.getLogger(__name__)

WARN_EVERY_S = 3600
"""Of unkeyed records, which may be all that a producer ever sends."""
ByPartition = Mapping[TopicPartition, list[ConsumerRecord]]


@dataclass(frozen=True)
class HandledBatch:
    positions: list[Message]
    dead_letters: list[Message]
    record_times_ms: list[int | None]
    offsets: dict[TopicPartition, int]
    """What may be committed once these messages, and all earlier ones, are acknowledged."""


class BatchHandler:
    def __init__(self, settings: Settings) -> None:
        self._topic = settings.scans
        self._pipeline = Pipeline(settings)
        self._read_to: dict[TopicPartition, int] = {}
        self._warn_at = -math.inf

    def handle(self, fetched: ByPartition, sites: Mapping[str, ServedSite]) -> HandledBatch:
        records = [from_kafka(record) for part in fetched.values() for record in part]
        self._note_unkeyed(sum(not record.key for record in records))
        outputs = self._pipeline.process(records, sites)
        self._read_to |= {partition: part[-1].offset + 1 for partition, part in fetched.items()}
        waiting = self._pipeline.admission.first_offsets
        return HandledBatch(
            outputs.positions,
            [dead_letter(self._topic, record, why) for record, why in outputs.refused],
            outputs.record_times_ms,
            {one: waiting.get(one.partition, end) for one, end in self._read_to.items()},
        )

    def _note_unkeyed(self, records: int) -> None:
        metrics.UNKEYED_RECORDS.inc(records)
        if records and (now := time.monotonic()) >= self._warn_at:
            self._warn_at = now + WARN_EVERY_S
            log.warning(
                "Records on %s have no key, so a device's scans may be answered out of order, or by"
                " several workers, which spoils its track. Key each record by its device's id.",
                self._topic,
            )

    def forget_partitions(self) -> None:
        self._pipeline.admission.clear()
        self._read_to.clear()
