"""The devices that have been forgotten, which every worker and recorder learns of here."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from hashlib import sha256

from schemas.times import now_ms
from stream_app.errors import ServerError
from stream_app.registry.connection import Connection, text
from stream_app.registry.keys import forgotten_key

POLL_S = 2
"""Between looks for more."""
CLOCK_MARGIN_MS = 600_000
"""More than machines' clocks differ by."""


def digest_of(device_id: str) -> str:
    return sha256(device_id.encode()).hexdigest()


class ForgottenDevices(Connection):
    def add(self, device_id: str, until_ms: int) -> None:
        with self._redis() as redis:
            redis.zadd(forgotten_key(self._prefix), {digest_of(device_id): until_ms}, gt=True)

    def until(self, device_id: str) -> int:
        """The time up to which it is forgotten, or 0."""
        with self._redis() as redis:
            return int(redis.zscore(forgotten_key(self._prefix), digest_of(device_id)) or 0)

    def since(self, time_ms: int = 0) -> dict[str, int]:
        """The time up to which each is forgotten, by its id's digest."""
        with self._redis() as redis:
            key = forgotten_key(self._prefix)
            found = redis.zrangebyscore(key, f"({time_ms}", "+inf", withscores=True)
        return {text(digest): int(until_ms) for digest, until_ms in found}

    async def follow(self, since_ms: int) -> AsyncIterator[dict[str, int]]:
        """As `since`, again and again, with those that it has not given yet."""
        seen: dict[str, int] = {}
        while True:
            with suppress(ServerError):
                asked_ms = now_ms()
                recent = await asyncio.to_thread(self.since, since_ms - CLOCK_MARGIN_MS)
                fresh, seen, since_ms = dict(recent.items() - seen.items()), recent, asked_ms
                if fresh:
                    yield fresh
            await asyncio.sleep(POLL_S)
