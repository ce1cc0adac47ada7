"""What is wrong with a recorder's parts, for its log and for `wayfix status`."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from stream_app.cancellation import raise_if_cancelled
from stream_app.errors import ServerError

log = logging.getLogger(__name__)
T = TypeVar("T")

FIRST_PAUSE_S = 0.5
"""After a failure. It doubles while they go on."""


class Problems:
    def __init__(self) -> None:
        self._by_part: dict[str, str] = {}

    def sentences(self) -> list[str]:
        return sorted({*self._by_part.values()})

    def of(self, part: str) -> str | None:
        return self._by_part.get(part)

    def note(self, part: str, problem: str | None) -> None:
        if problem is None:
            if (former := self._by_part.pop(part, None)) and former not in self._by_part.values():
                log.info("This is over: %s", former)
            return
        if problem not in self._by_part.values():
            log.warning("%s Retrying.", problem)
        self._by_part[part] = problem

    async def retry(
        self, part: str, work: Callable[[], Awaitable[T]], longest_pause_s: float = 1
    ) -> T:
        """Until no server fails it."""
        pause_s = FIRST_PAUSE_S
        while True:
            raise_if_cancelled()
            try:
                result = await work()
            except ServerError as error:
                self.note(part, str(error))
            else:
                self.note(part, None)
                return result
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, longest_pause_s)
