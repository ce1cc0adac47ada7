"""Sending a batch's outputs and committing its offsets, in that order."""

import logging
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
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_random_exponential

from stream_app.kafka.clients import Sender
from stream_app.records import Message
from stream_app.service import metrics
from stream_app.service.merging import Bookmark
from stream_app.service.worker.handler import HandledBatch
from stream_app.settings import Settings

log = logging.getLogger(__name__)

COMMIT_INTERVAL_S = 0.25
"""A commit is a round trip to Kafka. A crash repeats about this much of the stream."""
BACKOFF = wait_random_exponential(max=2)
"""Seconds between sends. The longest is short, since scans are piling up meanwhile."""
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

        def count_and_log(attempt: RetryCallState) -> None:
            metrics.DEPENDENCY_ERRORS.labels("kafka_produce").inc()
            if attempt.attempt_number == 1 and attempt.outcome:
                cause = type(attempt.outcome.exception()).__name__
                log.warning("Cannot send to %s (%s). Retrying.", topic, cause)

        async for attempt in AsyncRetrying(
            retry=retry_if_exception(_is_transient), wait=BACKOFF, before_sleep=count_and_log
        ):
            with attempt:
                if attempt.retry_state.attempt_number > 1:
                    await self._sender.connect()
                await self._sender.send(topic, messages)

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


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, TRANSIENT_ERRORS) or (
        isinstance(error, KafkaError) and error.retriable
    )
