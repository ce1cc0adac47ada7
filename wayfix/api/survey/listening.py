"""Reading the scans topic for open survey pages, and only when they ask."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Generic, NoReturn, TypeVar

from schemas.times import now_ms
from stream_app.errors import ServerError
from stream_app.kafka.diagnosis import kafka_errors
from stream_app.kafka.tail import Tail
from stream_app.settings import Settings
from wayfix.api.survey.anchors import HeardAnchors
from wayfix.api.survey.heard import (
    LOOK_BACK_MS,
    Arrivals,
    DeviceScans,
    HeardDevices,
    HeardScan,
    Listener,
)

READ_TIMEOUT_S = 5
"""For one request. What it has read stays, so the next goes on from there."""
IDLE_S = 120
"""A reader that no page has used for this long is closed. Another can start from the topic."""
MOST_CARRIED = 32
"""Devices that one API follows at once. Each has a reader of the whole topic."""
HELD_FOR_MS = 15_000
"""A held device's readings count for this long: three reports of a slow receiver."""
MOST_HELD = 10
"""Of its scans in that time, the latest. Ranges may come many times a second."""

ListenerT = TypeVar("ListenerT", bound=Listener)


class _Reader(Generic[ListenerT]):
    def __init__(self, settings: Settings, new_listener: Callable[[], ListenerT]) -> None:
        self.used_at = time.monotonic()
        self._settings, self._new_listener = settings, new_listener
        self._listener = new_listener()
        self._tail: Tail | None = None
        self._since_ms = self._read_at_ms = 0
        self._cleanup, self._lock = AsyncExitStack(), asyncio.Lock()

    async def caught_up(self, since_ms: int) -> ListenerT:
        """With every scan that Kafka has acknowledged since then."""
        self.used_at = time.monotonic()
        try:
            async with asyncio.timeout(READ_TIMEOUT_S), self._lock, kafka_errors(self._settings):
                await self._read(since_ms)
        except TimeoutError:
            raise ServerError("Kafka is away, or has many scans left to read.") from None
        return self._listener

    async def close(self) -> None:
        async with self._lock:
            await self._disconnect()

    async def _disconnect(self) -> None:
        self._tail, self._listener, self._read_at_ms = None, self._new_listener(), 0
        await self._cleanup.aclose()

    async def _read(self, since_ms: int) -> None:
        settings, started_ms = self._settings, now_ms()
        if not self._tail or since_ms < self._since_ms:
            await self._disconnect()
            tail = Tail.of(settings, settings.scans, since_ms, LOOK_BACK_MS)
            self._tail, self._since_ms = await self._cleanup.enter_async_context(tail), since_ms
        async for records in self._tail.batches(may_skip=self._listener.may_skip):
            self._listener.take(Arrivals(records, self._read_at_ms, now_ms()))
        self._listener.close_quiet(started_ms)
        self._read_at_ms = started_ms


class Listening:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._devices = _Reader(settings, partial(HeardDevices, settings))
        self._carried: dict[str, _Reader[DeviceScans]] = {}

    async def devices(self) -> HeardDevices:
        return await self._devices.caught_up(now_ms())

    async def anchors(self, site: str, held_device: str | None) -> HeardAnchors:
        """Those that the site's devices have heard lately, and those that this device hears now."""
        asked_ms = now_ms()
        scans = await self.scans_of(held_device, site, asked_ms) if held_device else []
        held = [one for one in scans if one.arrived_ms >= asked_ms - HELD_FOR_MS][-MOST_HELD:]
        hearings = (await self._devices.caught_up(asked_ms)).anchors
        readings = [(one.arrived_ms, one.readings()) for one in held]
        return hearings.listed(site, asked_ms - LOOK_BACK_MS, readings)

    async def scans_of(self, device_id: str, site: str, since_ms: int) -> list[HeardScan]:
        """From a little before that time, in the order of their arrival.

        A device that sends to another site can survey this one. But if one with its id sends here,
        the other site's is its namesake.
        """
        if device_id not in self._carried:
            new_listener = partial(DeviceScans, self._settings, device_id)
            self._carried[device_id] = _Reader(self._settings, new_listener)
        reader = self._carried[device_id]
        if len(self._carried) > MOST_CARRIED:
            await self._close(min(self._carried, key=lambda one: self._carried[one].used_at))
        scans = (await reader.caught_up(since_ms)).scans
        recent = [scan for scan in scans if scan.arrived_ms >= since_ms - LOOK_BACK_MS]
        here = [scan for scan in recent if scan.site == site]
        return sorted(here or recent, key=lambda scan: scan.arrived_ms)

    async def run(self) -> NoReturn:
        try:
            while True:
                await asyncio.sleep(IDLE_S / 4)
                await self._close_unused_since(time.monotonic() - IDLE_S)
        finally:
            await self._close_unused_since(time.monotonic())

    async def _close_unused_since(self, time_s: float) -> None:
        idle = [one for one, reader in self._carried.items() if reader.used_at < time_s]
        devices = [self._devices.close()] if self._devices.used_at < time_s else []
        await asyncio.gather(*devices, *map(self._close, idle))

    async def _close(self, device_id: str) -> None:
        if reader := self._carried.pop(device_id, None):
            await reader.close()
