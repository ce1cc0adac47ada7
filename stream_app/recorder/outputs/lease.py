"""Letting one recorder at a time serve an output, so that its events stay in order."""

import asyncio
import secrets
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, NoReturn

from stream_app.errors import ServerError
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.leases import hold

LEASE_MS = 8000
"""Another recorder takes over after this, as it does a dead one's partitions."""
RENEW_EVERY_S = 1
"""A crash repeats about this much of the events."""
RELEASE_TIMEOUT_S = 3
"""A database that hangs must not hold up a stop. The lease then runs out by itself."""


class Lease:
    def __init__(self, database: Database, output: str) -> None:
        self.output, self.last_event = output, 0
        """Whoever holds the lease moves it on, and each renewal stores it."""
        self._database, self._holder = database, secrets.token_hex(8)

    async def run(self, work: Callable[[], Coroutine[Any, Any, None]]) -> NoReturn:
        """Does the work whenever this recorder has the lease."""
        while True:
            if (last_event := await self._hold(LEASE_MS, None)) is not None:
                self.last_event = last_event
                try:
                    await self._while_held(work)
                finally:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(RELEASE_TIMEOUT_S):
                            await self._hold(0, self.last_event)
            await asyncio.sleep(RENEW_EVERY_S)

    async def _while_held(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async with asyncio.TaskGroup() as tasks:
            working = tasks.create_task(work())
            while await self._hold(LEASE_MS, self.last_event) is not None:  # noqa: ASYNC110
                await asyncio.sleep(RENEW_EVERY_S)
            working.cancel()

    async def _hold(self, for_ms: int, last_event: int | None) -> int | None:
        database = self._database
        with suppress(ServerError):  # Recording fails too, and says why.
            return await database.write(
                hold, database, self.output, self._holder, for_ms, last_event
            )
        return None
