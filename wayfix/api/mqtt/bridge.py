"""From MQTT messages to Kafka. A message is acknowledged only once Kafka has what came of it."""

import asyncio
from collections import deque
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NoReturn

from schemas import Invalid
from schemas.times import now_ms
from stream_app.records import Message
from stream_app.registry.fleet import HEARTBEAT_S
from stream_app.settings import Settings
from wayfix.api import metrics
from wayfix.api.intake import Intake
from wayfix.api.mqtt.client import ScansSession
from wayfix.api.mqtt.connection import Subscriber
from wayfix.api.mqtt.inbox import BATCH_BYTES, Inbox, Received
from wayfix.api.mqtt.letters import is_meant_as_scan, letter_for
from wayfix.api.mqtt.progress import SessionProgress
from wayfix.api.mqtt.topics import TopicFacts
from wayfix.api.payloads import PayloadError, PayloadItem, items_in, items_reported
from wayfix.api.publisher import ACK_TIMEOUT_S, Publisher
from wayfix.api.receivers.named import NamedTags

GATHER_S = 0.005
"""After a batch, so that a busy broker's messages do not each wake the event loop."""


@dataclass
class _Decoded:
    """Messages that wait for Kafka, and what came of them."""

    received: list[Received] = field(default_factory=list)
    scans: list[Message] = field(default_factory=list)
    letters: list[Message] = field(default_factory=list)
    size: int = 0
    """Of the messages, in bytes."""
    is_under_way: bool = False


class MqttBridge:
    def __init__(self, settings: Settings, publisher: Publisher, tags: NamedTags) -> None:
        self._settings, self._publisher, self._tags = settings, publisher, tags
        self._broker, self._inbox = ScansSession(settings), Inbox()
        self._progress = SessionProgress(settings, self._broker.client_id)
        self.subscriber = Subscriber(self._broker, self._inbox, self._progress)
        self._unfinished = deque[_Decoded]()
        self._has_work = asyncio.Event()

    def parts(self) -> list[Coroutine[Any, Any, NoReturn]]:
        """Decoding goes on while Kafka is away, so that passers-by do not fill the inbox."""
        return [self.subscriber.run(), self._decode(), self._forward(), self._keep_progress()]

    async def drain(self) -> None:
        """Finishes what has been received, so that a planned stop repeats nothing."""
        self._inbox.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(ACK_TIMEOUT_S):
                while self._inbox.held_bytes:  # noqa: ASYNC110
                    await asyncio.sleep(0.01)
                await self._note_progress()

    async def _decode(self) -> NoReturn:
        try:
            while True:
                finished = []
                for message in await self._inbox.take():
                    scans, letters = await self._take_in(message)
                    if scans or letters or message.qos:  # Acknowledgements must keep their order.
                        self._hold(message, scans, letters)
                    else:
                        finished.append(message)
                self._inbox.release(finished)
                await asyncio.sleep(GATHER_S)
        finally:
            self._inbox.close()

    def _hold(self, message: Received, scans: list[Message], letters: list[Message]) -> None:
        batches = self._unfinished
        if not batches or batches[-1].is_under_way or batches[-1].size >= BATCH_BYTES:
            batches.append(_Decoded())
            self._has_work.set()
        batch = batches[-1]
        batch.received.append(message)
        batch.scans += scans
        batch.letters += letters
        batch.size += message.size

    async def _forward(self) -> NoReturn:
        while True:
            while not self._unfinished:
                self._has_work.clear()
                await self._has_work.wait()
            batch = self._unfinished[0]
            batch.is_under_way = True
            await self._publisher.publish_eventually(self._settings.scans, batch.scans)
            await self._publisher.publish_eventually(self._settings.dead_letters, batch.letters)
            for message in batch.received:
                message.client.ack(message.id, message.qos)
            metrics.SCANS["mqtt", "accepted"].inc(len(batch.scans))
            self._inbox.release(batch.received)
            self._unfinished.popleft()

    async def _keep_progress(self) -> NoReturn:
        while True:
            await asyncio.sleep(HEARTBEAT_S)
            await self._note_progress()

    async def _note_progress(self) -> None:
        if self.subscriber.is_listening:
            batches = self._unfinished
            await self._progress.note(batches[0].received[0].time_ms if batches else now_ms())

    async def _take_in(self, message: Received) -> tuple[list[Message], list[Message]]:
        """Its scans, and one dead letter for all its invalid records: a publisher gets no reply."""
        # A broker marks only stored messages as retained, and an empty one clears those.
        if message.is_retained or not message.payload:
            return [], []
        if not (under := self._broker.filter_of(message.topic)):
            return [], []
        facts = TopicFacts.of(message.topic, self._broker.own_topic)
        try:
            items = await (
                items_reported(message.payload, facts.form, self._tags)
                if facts.form
                else items_in(message.payload, facts.device_id, self._tags)
            )
        except PayloadError as error:
            items = [PayloadItem(0, message.payload, error.why)]
        is_refused = all(isinstance(item.scan, Invalid) for item in items)
        if not items or (is_refused and not is_meant_as_scan(message, facts)):
            metrics.SCANS["mqtt", "skipped"].inc()
            return [], []
        scans, refused = Intake.of(items, facts.site, message.time_ms, "mqtt")
        invalid = [(item, why) for item, why in refused if isinstance(why, Invalid)]
        return scans, [letter_for(message, facts, invalid, under)] if invalid else []
