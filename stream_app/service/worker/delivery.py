"""Sending a batch's outputs and committing its offsets, in that order."""

import asyncio
import logging
import random
import time

import numpy as np
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import (
    CommitFailedError,
    IllegalStateError,
    KafkaError,
    KafkaTimeoutError,
    OutOfOrderSequenceNumber,
    UnknownProducerId,
)

from stream_app.kafka.clients import Sender
from stream_app.records import Message
from stream_app.service import metrics
from stream_app.service.merging import Bookmark
from stream_app.service.worker.handler import HandledBatch
from stream_app.settings import Settings

log = logging.getLogger(__name__)

COMMIT_INTERVAL_S = 0.25
"""A commit is a round trip to Kafka. A crash repeats about this much of the stream."""
MAX_BACKOFF_S = 2
"""Between sends that fail. It is short, since scans are piling up meanwhile."""
TRANSIENT_ERRORS = TimeoutError, KafkaTimeoutError, OutOfOrderSequenceNumber, UnknownProducerId
"""A new producer cures these, though aiokafka does not call them retriable."""


class Delivery:
    def __init__(self, settings: Settings, sender: Sender, consumer: AIOKafkaConsumer) -> None:
        self._settings = settings
        self._sender = sender
        self._consumer = consumer
        self.committed: dict[TopicPartition, Bookmark] = {}
        self._commit_due = 0.0

    async def deliver(self, batch: HandledBatch, *, last: bool) -> None:
        """The one place that commits. Call it for one batch at a time, in the batches' order."""
        # 1. Send, and wait until Kafka has acknowledged everything. A refusal ends the worker.
        if batch.positions:
            with metrics.STAGE_DURATION.labels("publish").time():
                await self._send(self._settings.positions, batch.positions)
            times_s = np.array(batch.record_times_ms, np.float64) / 1000
            metrics.SCAN_LATENCY.observe((time.time() - times_s[times_s > 0]).clip(min=0))
        if batch.dead_letters:
            await self._send(self._settings.dead_letters, batch.dead_letters)
        # 2. Only then commit. Offsets add up, so what one batch skips, a later one covers.
        if last or time.monotonic() >= self._commit_due:
            await self._commit(batch.bookmarks)
        if last:
            self.committed.clear()

    async def _send(self, topic: str, messages: list[Message]) -> None:
        """An outage is waited out. Sending everything again repeats some, but keeps their order."""
        is_retry = False
        while True:
            try:
                if is_retry:
                    await self._sender.connect()
                return await self._sender.send(topic, messages)
            except (KafkaError, TimeoutError) as error:
                if not isinstance(error, TRANSIENT_ERRORS) and not error.retriable:
                    raise
                metrics.DEPENDENCY_ERRORS.labels("kafka_produce").inc()
                if not is_retry:
                    log.warning("Cannot send to %s (%s). Retrying.", topic, type(error).__name__)
            is_retry = True
            await asyncio.sleep(random.uniform(0, MAX_BACKOFF_S))  # noqa: S311

    async def _commit(self, bookmarks: dict[TopicPartition, Bookmark]) -> None:
        if moved := dict(bookmarks.items() - self.committed.items()):
            try:
                await self._consumer.commit(
                    {partition: (one.committed, one.note) for partition, one in moved.items()}
                )
                self.committed |= moved
            except (CommitFailedError, IllegalStateError):
                metrics.DEPENDENCY_ERRORS.labels("kafka_commit").inc()
                log.warning("The group moved on before a commit: some positions will repeat.")
            self._commit_due = time.monotonic() + COMMIT_INTERVAL_S
