"""When a scan was taken."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from time import time_ns
from typing import Annotated

from pydantic import AwareDatetime, Field, PlainSerializer, TypeAdapter, ValidationError

from schemas.scan import Scan
from schemas.sighting import Sighting

DAY_MS = 86_400_000
MAX_CLOCK_LEAD_MS = 5 * 60 * 1000
"""A device's clock may run this far ahead of its record's time and still be believed."""
YEAR_2000_MS = 946_684_800_000
"""An earlier time comes from a clock that was never set, or that counts from boot."""
YEAR_2200_MS = 7_258_118_400_000
"""A later time is in a smaller unit than milliseconds, or is wrong."""
_EARLIEST_MS, _LATEST_MS = float(YEAR_2000_MS), float(YEAR_2200_MS)
"""Python compares a float with a float several times faster than with a large int."""
_EPOCH = datetime.fromtimestamp(0, UTC)
_SECONDS = [f":{seconds:02}" for seconds in range(60)]
_MILLISECONDS = [f".{milliseconds:03}Z" for milliseconds in range(1000)]
_TIME: TypeAdapter[float | datetime] = TypeAdapter(
    Annotated[float | AwareDatetime, Field(union_mode="left_to_right")]
)


def now_ms() -> int:
    return time_ns() // 1_000_000


def datetime_of(time_ms: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=time_ms)


def rfc3339(time_ms: int) -> str:
    """Every position has one, so it is put together from parts that are already text."""
    minute, within_ms = divmod(time_ms, 60_000)
    return f"{_minute(minute)}{_SECONDS[within_ms // 1000]}{_MILLISECONDS[within_ms % 1000]}"


@lru_cache(maxsize=4096)
def _minute(since_1970: int) -> str:
    return datetime_of(60_000 * since_1970).isoformat(timespec="minutes").removesuffix("+00:00")


def milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


Timestamp = Annotated[
    datetime, PlainSerializer(lambda moment: rfc3339(milliseconds(moment)), when_used="json")
]
"""It is written as a position's time is, so that the two compare as text."""


def scan_time_ms(scan: Scan | Sighting, record_ms: int | None) -> int | None:
    """When the scan was taken: by its own clock if that is believable, else by its record's."""
    if (time := scan.time) is not None and (own_ms := moment_ms(time, record_ms)):
        return own_ms
    if record_ms is None or not scan.age_ms:
        return record_ms
    return record_ms - round(scan.age_ms)


def believable_ms(time: object, record_ms: int | None = None) -> int | None:
    """As `moment_ms`, for a value that may be no time at all."""
    try:
        return moment_ms(_TIME.validate_python(time), record_ms) if time else None
    except ValidationError:
        return None


def moment_ms(time: float | datetime, record_ms: int | None) -> int | None:
    """Unix time, or None for a time that no working clock would give."""
    own_ms = time if isinstance(time, float) else time.timestamp()
    if own_ms < _EARLIEST_MS:  # Seconds.
        own_ms *= 1000.0
    elif own_ms > _LATEST_MS:  # Microseconds or nanoseconds.
        own_ms /= 1e3 if own_ms <= _LATEST_MS * 1e3 else 1e6
    latest_ms = _LATEST_MS if record_ms is None else float(record_ms + MAX_CLOCK_LEAD_MS)
    return round(own_ms) if _EARLIEST_MS <= own_ms <= latest_ms else None
