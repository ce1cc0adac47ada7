"""From MQTT messages to Kafka. A message is acknowledged only once Kafka has what came of it."""

import asyncio
from contextlib import suppress
from typing import NoReturn

from paho.mqtt.client import topic_matches_sub

from schemas import Invalid
from schemas.scan import MAX_NAME_LENGTH
from schemas.times import now_ms
from stream_app.kafka.records import dead_letter
from stream_app.records import Message, Record
from stream_app.settings import Settings
from wayfix.api import metrics
from wayfix.api.intake import Intake
from wayfix.api.mqtt.client import ScansSession
from wayfix.api.mqtt.connection import Subscriber
from wayfix.api.mqtt.inbox import Inbox, Received
from wayfix.api.payloads import PayloadError, PayloadItem, items_in
from wayfix.api.publisher import ACK_TIMEOUT_S, Publisher

NOT_FROM_KAFKA = -1
"""The partition and the offset in a dead letter."""
MAX_TOPIC_LENGTH = 1024
"""In a dead letter. It holds the longest site and device."""


class MqttBridge:
    def __init__(self, settings: Settings, publisher: Publisher) -> None:
        self._settings, self._publisher = settings, publisher
        self._broker, self._inbox = ScansSession(settings), Inbox()
        self.subscriber = Subscriber(self._broker, self._inbox)

    async def forward(self) -> NoReturn:
        try:
            while True:
                batch, scans, letters = await self._inbox.take(), list[Message](), list[Message]()
                for message in filter(self._is_new_scan, batch):
                    own_scans, own_letters = await self._take_in(message)
                    scans += own_scans
                    letters += own_letters
                await self._publisher.publish_eventually(self._settings.scans, scans)
                await self._publisher.publish_eventually(self._settings.dead_letters, letters)
                for message in batch:
                    message.client.ack(message.id, message.qos)
                metrics.SCANS["mqtt", "accepted"].inc(len(scans))
                self._inbox.release(batch)
        finally:
            self._inbox.close()

    async def drain(self) -> None:
        """Finishes what has been received, so that a planned stop repeats nothing."""
        self._inbox.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(ACK_TIMEOUT_S):
                while self._inbox.held_bytes:  # noqa: ASYNC110
                    await asyncio.sleep(0.01)

    def _is_new_scan(self, message: Received) -> bool:
        """A broker marks only stored messages as retained, and an empty one clears those."""
        if message.is_retained or not message.payload:
            return False
        # A session keeps subscriptions that the settings no longer have.
        return message.topic.startswith(f"{self._broker.own_topic}/") or any(
            topic_matches_sub(one, message.topic) for one in self._broker.filters
        )

    async def _take_in(self, message: Received) -> tuple[list[Message], list[Message]]:
        """Its scans, and one dead letter for all its invalid records: a publisher gets no reply."""
        site, device_id = self._named_by(message.topic)
        try:
            items = await items_in(message.payload, device_id)
        except PayloadError as error:
            items = [PayloadItem(0, message.payload, error.why)]
        scans, refused = Intake.of(items, site, "mqtt")
        if not (invalid := [(item, why) for item, why in refused if isinstance(why, Invalid)]):
            return scans, []
        value = b"\n".join({item.number: item.value for item, _ in invalid}.values())
        key = (device_id or "").encode()
        record = Record(value, "", site, now_ms(), key, NOT_FROM_KAFKA, NOT_FROM_KAFKA)
        return scans, [dead_letter(message.topic[:MAX_TOPIC_LENGTH], record, invalid[0][1])]

    def _named_by(self, topic: str) -> tuple[str | None, str | None]:
        """The site and the device. One character over the limit is kept, so that it is refused."""
        prefix = f"{self._broker.own_topic}/"
        site, _, device = topic.removeprefix(prefix).partition("/")
        if not topic.startswith(prefix):
            return None, None
        return site[: MAX_NAME_LENGTH + 1] or None, device[: MAX_NAME_LENGTH + 1] or None
