"""Sending a batch's outputs and committing its offsets, in that order."""

import logging
import time

import numpy as np
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError

from stream_app.service import metrics
from stream_app.service.answering import Outputs
from stream_app.service.kafka import Sender
from stream_app.settings import Settings

log = logging.getLogger(__name__)

COMMIT_INTERVAL_S = 0.25


class Delivery:
    def __init__(self, settings: Settings, sender: Sender, consumer: AIOKafkaConsumer) -> None:
        self._settings = settings
        self._sender = sender
        self._consumer = consumer
        self._committed: dict[TopicPartition, int] = {}
        self._commit_due = 0.0

    async def deliver(self, outputs: Outputs, *, last: bool) -> None:
        """The one place that commits. Call it for one batch at a time, in the batches' order."""
        # 1. Send, and wait until Kafka has acknowledged everything. A failure ends the worker.
        with metrics.DEPENDENCY_ERRORS.labels("kafka_produce").count_exceptions():
            if outputs.positions:
                with metrics.STAGE_DURATION.labels("publish").time():
                    await self._sender.send(self._settings.positions, outputs.positions)
                waited_s = time.time() - np.array(outputs.record_times_ms) / 1000
                metrics.SCAN_LATENCY.observe(waited_s.clip(min=0))
            if outputs.dead_letters:
                await self._sender.send(self._settings.dead_letters, outputs.dead_letters)
        # 2. Only then commit. Offsets add up, so what one batch skips, a later one covers.
        if last or time.monotonic() >= self._commit_due:
            await self._commit(outputs.offsets)
        if last:
            self._committed.clear()

    async def _commit(self, offsets: dict[TopicPartition, int]) -> None:
        if moved := dict(offsets.items() - self._committed.items()):
            try:
                await self._consumer.commit(moved)
                self._committed |= moved
            except (CommitFailedError, IllegalStateError):
                metrics.DEPENDENCY_ERRORS.labels("kafka_commit").inc()
                log.warning("The group moved on before a commit: some positions will repeat.")
            self._commit_due = time.monotonic() + COMMIT_INTERVAL_S
