"""The events topic."""

from collections.abc import Sequence

from stream_app.kafka.clients import Sender
from stream_app.kafka.diagnosis import kafka_errors
from stream_app.recorder.store.queries import StoredEvent
from stream_app.settings import Settings


class EventsTopic:
    name = "kafka"
    events_at_once = 10_000

    def __init__(self, settings: Settings, sender: Sender) -> None:
        self._settings, self._sender, self._has_failed = settings, sender, False

    async def send(self, events: Sequence[StoredEvent]) -> None:
        messages = [(one.device_id.encode(), one.event.encode()) for one in events]
        async with kafka_errors(self._settings):
            if self._has_failed:
                await self._sender.connect()
            self._has_failed = True
            await self._sender.send(self._settings.events, messages)
            self._has_failed = False
