"""Taking scans, once or at a steady pace."""

import asyncio
import logging
import time
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from schemas.forms.readings import STALE_MS
from schemas.times import rfc3339
from wayfix.scanning.iw import Iw, RadioBusyError, RadioError, ScanForbiddenError, WifiReading

log = logging.getLogger(__name__)

BUSY_TRIES = 12
"""With the pauses between them that is 15 s, which outlasts another program's scan."""
FIRST_BUSY_PAUSE_S = 0.1
"""It doubles with each try."""
LONGEST_BUSY_PAUSE_S = 2
"""About half of a scan."""
NS_IN_MS = 1_000_000


def _since_boot_ns() -> int:
    """By a clock that is never set, and that goes on while the machine sleeps."""
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


@dataclass(frozen=True)
class OwnScan:
    names: dict[str, str]
    """Its device's id, and perhaps its site."""
    readings: list[WifiReading]
    taken_ns: int = field(default_factory=_since_boot_ns)
    scan_id: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    """One whose reply was lost is sent again, and this tells the repeat."""

    @property
    def age_ms(self) -> int:
        return (_since_boot_ns() - self.taken_ns) // NS_IN_MS

    def fields(self) -> dict[str, Any]:
        """Dated by the clock as it is now, which may have been put right since the scan."""
        time_ms = (time.time_ns() - _since_boot_ns() + self.taken_ns) // NS_IN_MS
        own = {"scan_id": self.scan_id, "time": rfc3339(time_ms), "wifi": self.readings}
        return self.names | own


class Scanner:
    def __init__(self, names: dict[str, str], interface: str | None) -> None:
        self._iw, self._names, self._wanted = Iw(), names, interface
        self._latest: OwnScan | None = None
        self._is_using_cache = False

    async def scans(self, every_s: float | None) -> AsyncIterator[OwnScan]:
        """One, or one in each period. A radio that has once worked is waited for."""
        interface = await self._iw.interface(self._wanted)
        problem = None
        while True:
            started = time.monotonic()
            try:
                yield await self._scan(interface)
                problem = None
            except RadioError as error:
                if every_s is None or not (self._latest or isinstance(error, RadioBusyError)):
                    raise
                if str(error) != problem and not isinstance(error, ScanForbiddenError):
                    log.warning("%s", problem := str(error))
            if every_s is None:
                return
            await asyncio.sleep(started + every_s - time.monotonic())

    @retry(
        retry=retry_if_exception_type(RadioBusyError),
        stop=stop_after_attempt(BUSY_TRIES),
        wait=wait_exponential(FIRST_BUSY_PAUSE_S, max=LONGEST_BUSY_PAUSE_S),
        reraise=True,
    )
    async def _scan(self, interface: str) -> OwnScan:
        try:
            readings = await self._iw.scan(interface)
        except ScanForbiddenError as error:
            readings = await self._iw.cached(interface)
            if not self._has_news(readings):
                raise
            if not self._is_using_cache:
                log.warning("%s Until then, these are other programs' latest scans.", error)
            self._is_using_cache = True
        if not readings and (not self._latest or self._latest.readings):
            log.warning("The radio hears no access point.")
        self._latest = OwnScan(self._names, readings)
        return self._latest

    def _has_news(self, cached: list[WifiReading]) -> bool:
        """Whether any reading is recent, and was taken since the last scan."""
        oldest_ms = min(self._latest.age_ms, STALE_MS) if self._latest else STALE_MS
        return any(one["age_ms"] is not None and one["age_ms"] < oldest_ms for one in cached)
