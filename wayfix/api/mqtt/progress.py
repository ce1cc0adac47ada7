"""Remembering, across restarts, when the bridge last had all that the broker had."""

import asyncio
from contextlib import suppress

from stream_app.errors import ServerError
from stream_app.registry.mqtt_sessions import MqttSessions
from stream_app.settings import Settings

RECALL_TIMEOUT_S = 1
"""Taking scans in needs no Redis, so it waits no longer for one that hangs."""


class SessionProgress:
    def __init__(self, settings: Settings, client_id: str) -> None:
        self._stored, self._client_id = MqttSessions(settings), client_id
        self._caught_up_ms = 0

    async def note(self, caught_up_ms: int) -> None:
        self._caught_up_ms = caught_up_ms
        with suppress(ServerError):
            await asyncio.to_thread(self._stored.note, self._client_id, caught_up_ms)

    async def recall(self) -> int:
        """Another replica may have had the session since. 0 if none is known to have had it."""
        stored_ms = 0
        with suppress(ServerError, TimeoutError):
            async with asyncio.timeout(RECALL_TIMEOUT_S):
                stored_ms = await asyncio.to_thread(self._stored.caught_up_ms, self._client_id)
        return max(stored_ms, self._caught_up_ms)
