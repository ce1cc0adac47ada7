"""Messages on their way from the client's thread to the event loop, with a limit on their size."""

import asyncio
import threading
from collections import deque
from typing import NamedTuple

from paho.mqtt.client import Client, MQTTMessage

from schemas.times import now_ms

MAX_HELD_MQTT_BYTES = 32 * 1024 * 1024
"""Past this, the client stops reading. The broker's own limit does not hold for QoS 0."""
OVERHEAD_BYTES = 300
"""What a message takes in memory beside its payload and topic."""
BATCH_BYTES = 1024 * 1024
"""About a thousand usual messages, which keeps the time that HTTP requests wait short."""


class Received(NamedTuple):
    """Paho's own message takes 8 KB."""

    client: Client
    id: int
    qos: int
    is_retained: bool
    topic: str
    payload: bytes
    time_ms: int
    """When it was published, as nearly as that is known."""

    @property
    def size(self) -> int:
        return len(self.payload) + len(self.topic) + OVERHEAD_BYTES


class Inbox:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiting = deque[Received]()
        self._has_messages = asyncio.Event()
        self._changed = threading.Condition()
        self.held_bytes = 0
        self._is_closed = False
        self._kept: list[Received] | None = None
        self._kept_since_ms = 0

    def expect_kept(self, since_ms: int) -> None:
        """What comes until `date_kept` has waited at the broker, from some time after this."""
        self._kept, self._kept_since_ms = [], since_ms

    def date_kept(self) -> None:
        """MQTT gives no times. Receivers report at a steady pace, so those are spread evenly."""
        with self._changed:
            kept, self._kept = self._kept or [], None
            away_ms = max(now_ms() - self._kept_since_ms, 0)
            for number, one in enumerate(kept):
                time_ms = self._kept_since_ms + round(away_ms * (number + 0.5) / len(kept))
                self._queue(one._replace(time_ms=min(time_ms, one.time_ms)))

    def put(self, client: Client, _user_data: object, message: MQTTMessage) -> None:
        """Blocks the calling thread while there is no room."""
        payload = bytes(message.payload)
        received = Received(
            client, message.mid, message.qos, message.retain, message.topic, payload, now_ms()
        )
        with self._changed:
            if self.held_bytes >= MAX_HELD_MQTT_BYTES:
                self.date_kept()
                self._changed.wait_for(self._has_room)
            if self._is_closed:
                return
            self.held_bytes += received.size
            if self._kept is not None and received.qos:  # A broker keeps none with QoS 0.
                self._kept.append(received)
            else:
                self._queue(received)

    def _has_room(self) -> bool:
        return self.held_bytes < MAX_HELD_MQTT_BYTES or self._is_closed

    def _queue(self, received: Received) -> None:
        self._waiting.append(received)
        if len(self._waiting) == 1:
            self._loop.call_soon_threadsafe(self._has_messages.set)

    async def take(self) -> list[Received]:
        """They count as held until they are released."""
        while not self._waiting:
            await self._has_messages.wait()
            self._has_messages.clear()
        batch, size = [], 0
        with self._changed:
            while self._waiting and size < BATCH_BYTES:
                batch.append(self._waiting.popleft())
                size += batch[-1].size
        return batch

    def release(self, batch: list[Received]) -> None:
        with self._changed:
            self.held_bytes -= sum(one.size for one in batch)
            self._changed.notify()

    def close(self) -> None:
        """Later messages go unacknowledged, so the broker sends them again."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()
