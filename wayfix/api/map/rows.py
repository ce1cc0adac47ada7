"""Devices as the page takes them: a short array each, since a site may have 50,000."""

from datetime import datetime

import msgspec

from schemas.times import milliseconds
from stream_app.recorder.store.queries import DeviceRow


class _Fix(msgspec.Struct, gc=False):
    """The fields of a position that the page shows."""

    building: str | None = None
    floor: int | None = None
    x: float | None = None
    y: float | None = None
    accuracy_m: float | None = None
    zone: str | None = None
    zone_confidence: float | None = None
    time: datetime | None = None


_decode = msgspec.json.Decoder(_Fix).decode
_NO_FIX = _Fix()


def compact(device: DeviceRow) -> tuple[object, ...]:
    """In the order that `static/devices.js` reads."""
    fix = _decode(device.position) if device.position else _NO_FIX
    located_ms = None
    if device.position:
        # The recorder does not believe a clock that is far ahead, and neither does the map.
        own_ms = milliseconds(fix.time) if fix.time else device.heard_ms
        located_ms = min(own_ms, device.heard_ms)
    x, y = (None, None) if None in {fix.x, fix.y} else (fix.x, fix.y)
    building, floor, alone = fix.building, fix.floor, tuple[object, ...]()
    if x is None and fix.zone:  # It is shown in its stay's zone, so on that zone's floor.
        alone = fix.zone, fix.zone_confidence
        building, floor = (device.building, device.floor) if device.zone else (building, floor)
    return (
        *(device.device_id, building, floor, x, y, fix.accuracy_m, device.zone),
        *(device.since_ms, located_ms, device.heard_ms, device.is_silent, *alone),
    )
