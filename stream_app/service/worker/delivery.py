"""Sending a batch's outputs and committing its offsets, in that order."""

import asyncio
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

from stream_app.kafka.clients import Message, Sender
from stream_app.service import metrics
from stream_app.service.pipeline import Outputs
from stream_app.settings import Settings

log = logging.getLogger(__name__)

COMMIT_INTERVAL_S = 0.25
RETRY_S = 1
PASSING_ERRORS = TimeoutError, KafkaTimeoutError, OutOfOrderSequenceNumber, UnknownProducerId


class Delivery:
    def __init__(self, settings: Settings, sender: Sender, consumer: AIOKafkaConsumer) -> None:
        self._settings = settings
        self._sender = sender
        self._consumer = consumer
        self.committed: dict[TopicPartition, int] = {}
        self._commit_due = 0.0

    async def deliver(self, outputs: Outputs, *, last: bool) -> None:
        """The one place that commits. Call it for one batch at a time, in the batches' order."""
        # 1. Send, and wait until Kafka has acknowledged everything. A refusal ends the worker.
        if outputs.positions:
            with metrics.STAGE_DURATION.labels("publish").time():
                await self._send(self._settings.positions, outputs.positions)
            times_s = np.array(outputs.record_times_ms) / 1000
            metrics.SCAN_LATENCY.observe((time.time() - times_s[times_s > 0]).clip(min=0))
        if outputs.dead_letters:
            await self._send(self._settings.dead_letters, outputs.dead_letters)
        # 2. Only then commit. Offsets add up, so what one batch skips, a later one covers.
        if last or time.monotonic() >= self._commit_due:
            await self._commit(outputs.offsets)
        if last:
            self.committed.clear()

    async def _send(self, topic: str, messages: list[Message]) -> None:
        """An outage is waited out. Sending everything again repeats some, but keeps their order."""
        errors = metrics.DEPENDENCY_ERRORS.labels("kafka_produce")
        is_retry = False
        while True:
            try:
                if is_retry:
                    await asyncio.sleep(RETRY_S)
                    await self._sender.connect()
                return await self._sender.send(topic, messages)
            except (KafkaError, TimeoutError) as error:
                errors.inc()
                if not (isinstance(error, PASSING_ERRORS) or getattr(error, "retriable", False)):
                    raise
                if not is_retry:
                    log.warning("Cannot send to %s (%s). Retrying.", topic, type(error).__name__)
                is_retry = True

    async def _commit(self, offsets: dict[TopicPartition, int]) -> None:
        if moved := dict(offsets.items() - self.committed.items()):
            try:
                await self._consumer.commit(moved)
                self.committed |= moved
            except (CommitFailedError, IllegalStateError):
                metrics.DEPENDENCY_ERRORS.labels("kafka_commit").inc()
                log.warning("The group moved on before a commit: some positions will repeat.")
            self._commit_due = time.monotonic() + COMMIT_INTERVAL_S
