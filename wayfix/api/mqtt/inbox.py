"""Messages on their way from the client's thread to the event loop, with a limit on their size."""

import asyncio
import threading
from collections import deque
from typing import NamedTuple

from paho.mqtt.client import Client, MQTTMessage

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

    def put(self, client: Client, _user_data: object, message: MQTTMessage) -> None:
        """Blocks the calling thread while there is no room."""
        received = Received(
            client, message.mid, message.qos, message.retain, message.topic, bytes(message.payload)
        )
        with self._changed:
            self._changed.wait_for(lambda: self.held_bytes < MAX_HELD_MQTT_BYTES or self._is_closed)
            if not self._is_closed:
                self.held_bytes += received.size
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
