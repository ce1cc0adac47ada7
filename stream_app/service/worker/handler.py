"""The pipeline's edge: aiokafka's records go in, and messages and offsets come out."""

import logging
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from aiokafka import ConsumerRecord, TopicPartition

from stream_app.engine.runtime.memory import collector_paused
from stream_app.kafka.records import dead_letter, from_kafka
from stream_app.records import Message
from stream_app.service import metrics
from stream_app.service.merging import Bookmark
from stream_app.service.pipeline import Pipeline
from stream_app.service.sites import ServedSite
from stream_app.settings import Settings

log = logging.getLogger(__name__)

WARN_EVERY_S = 3600
"""Of unkeyed records, which may be all that a producer ever sends."""
ByPartition = Mapping[TopicPartition, list[ConsumerRecord]]


class BatchCost(NamedTuple):
    records: int
    sites: int
    seconds: float


@dataclass(frozen=True)
class HandledBatch:
    positions: list[Message]
    dead_letters: list[Message]
    record_times_ms: list[int | None]
    bookmarks: dict[TopicPartition, Bookmark]
    """What may be committed once these messages, and all earlier ones, are acknowledged."""
    cost: BatchCost


class BatchHandler:
    def __init__(self, settings: Settings) -> None:
        self._topic = settings.scans
        self._pipeline = Pipeline(settings)
        self._warn_at = -math.inf

    @property
    def has_open_windows(self) -> bool:
        return self._pipeline.merging.has_open_windows

    @collector_paused()
    def handle(
        self,
        fetched: ByPartition,
        sites: Mapping[str, ServedSite],
        read_through_s: Mapping[int, float] | None = None,
    ) -> HandledBatch:
        started_s, merging = time.perf_counter(), self._pipeline.merging
        for partition, part in fetched.items():
            merging.note_read(partition.partition, part[0].offset, part[-1].offset)
        records = [from_kafka(record) for part in fetched.values() for record in part]
        self._note_unkeyed(sum(not record.key for record in records))
        outputs = self._pipeline.process(records, sites, read_through_s)
        bookmarks = merging.bookmarks(self._pipeline.admission.first_offsets)
        return HandledBatch(
            outputs.positions,
            [dead_letter(self._topic, record, why) for record, why in outputs.refused],
            outputs.record_times_ms,
            {TopicPartition(self._topic, number): one for number, one in bookmarks.items()},
            BatchCost(len(records), outputs.site_count, time.perf_counter() - started_s),
        )

    def _note_unkeyed(self, records: int) -> None:
        metrics.UNKEYED_RECORDS.inc(records)
        if records and (now := time.monotonic()) >= self._warn_at:
            self._warn_at = now + WARN_EVERY_S
            log.warning(
                "Records on %s have no key, so a device's scans may be answered out of order, or by"
                " several workers, which spoils its track, and a tag's sightings may not be merged."
                " Key each record by its device's id.",
                self._topic,
            )

    def resume(self, bookmarks: Mapping[int, Bookmark]) -> None:
        """Forgets the partitions that it had, and prepares for others."""
        self._pipeline.flush()
        self._pipeline.admission.clear()
        self._pipeline.merging.resume(bookmarks)
