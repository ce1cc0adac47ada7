"""The latest position of each device, from the positions topic."""

import asyncio
import math
import time
from collections import deque
from itertools import takewhile
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition
from pydantic_core import from_json

from schemas import Position
from schemas.forms.output import unwrap_position
from stream_app.kafka.clients import new_consumer, reading_with
from stream_app.kafka.diagnosis import kafka_errors
from stream_app.kafka.topics import require_topics
from stream_app.settings import Settings

MAX_DEVICES = 50_000
"""Bounds the map's memory. The device that was heard longest ago is dropped first."""
TRAIL = 8
"""Positions drawn behind a device: enough to show its direction."""
FORGET_AFTER_S = 600
"""A device that has been silent for this long is no longer shown."""
RECENT_RECORDS = 2000
"""Of each partition: the map starts this far back, and skips ahead when it is further behind."""
PAUSE_S = 0.1
"""Between reads, so that a busy topic leaves time to serve the page."""


class LastPosition(NamedTuple):
    number: int
    heard_at: float
    position: Position
    trail: deque[tuple[float, float]]


class Feed:
    def __init__(self) -> None:
        self.count = 0
        self._latest: dict[tuple[str, str], LastPosition] = {}

    def add(self, value: bytes | None, heard_at: float) -> None:
        try:
            position = Position.model_validate(unwrap_position(from_json(value or b"")))
        except ValueError:
            return
        if position.x is None or position.y is None or not math.isfinite(position.x + position.y):
            return  # With no fix, a device stays where it was last seen, and fades.
        key = position.site, position.device_id
        last = self._latest.pop(key, None)
        cell = position.building, position.floor
        goes_on = last and (last.position.building, last.position.floor) == cell
        trail = last.trail if last and goes_on else deque(maxlen=TRAIL)
        trail.append((position.x, position.y))
        self.count += 1
        self._latest[key] = LastPosition(self.count, heard_at, position, trail)
        if len(self._latest) > MAX_DEVICES:
            del self._latest[next(iter(self._latest))]

    def sites(self) -> set[str]:
        return {site for site, _ in self._latest}

    def since(self, count: int, site: str) -> list[list[object]]:
        """A row for each device of the site that has been seen since the feed's count was this."""
        now = time.time()
        newer = takewhile(lambda one: one.number > count, reversed(self._latest.values()))
        return [
            [at.device_id, at.building, at.floor, at.accuracy_m, at.zone, round(age_s), [*trail]]
            for _, heard_at, at, trail in newer
            if at.site == site and (age_s := max(0, now - heard_at)) < FORGET_AFTER_S
        ]

    async def follow(self, settings: Settings) -> None:
        """In no consumer group, so that it takes nothing from trackers or workers."""
        topic = settings.positions
        count = (await require_topics(settings, topic))[topic]
        partitions = [TopicPartition(topic, number) for number in range(count)]
        async with kafka_errors(settings), reading_with(new_consumer(settings, None)) as consumer:
            consumer.assign(partitions)
            starts = await consumer.beginning_offsets(partitions)
            for partition, end in (await consumer.end_offsets(partitions)).items():
                consumer.seek(partition, max(starts[partition], end - RECENT_RECORDS))
            while True:
                await self._read(consumer)
                await asyncio.sleep(PAUSE_S)

    async def _read(self, consumer: AIOKafkaConsumer) -> None:
        for partition, records in (await consumer.getmany(timeout_ms=1000)).items():
            for record in records:
                self.add(record.value, record.timestamp / 1000)
            recent = (consumer.highwater(partition) or 0) - RECENT_RECORDS
            if recent > records[-1].offset:
                consumer.seek(partition, recent)
            await asyncio.sleep(0)
