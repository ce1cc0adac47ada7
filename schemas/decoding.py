"""From a record's bytes to a scan, and the defaults that a scan takes from its record."""

from typing import TypeVar

from pydantic import ValidationError

from schemas.dead_letter import Invalid, InvalidReason
from schemas.scan import MAX_RECORD_BYTES, Scan

ScanT = TypeVar("ScanT", bound=Scan)

MAX_CLOCK_LEAD_MS = 5 * 60 * 1000
# A time outside these years comes from a clock that was never set, or counts from boot.
YEAR_2000_MS = 946_684_800_000
YEAR_2200_MS = 7_258_118_400_000
MAX_FIELD_LENGTH = 80


def decode(value: bytes | None, kind: type[ScanT]) -> ScanT | Invalid:
    if value is None:
        return Invalid(reason=InvalidReason.DECODE, detail="the record is null")
    if len(value) > MAX_RECORD_BYTES:
        detail = f"the record is over the limit of {MAX_RECORD_BYTES // 1024} KiB"
        return Invalid(reason=InvalidReason.TOO_LARGE, detail=detail)
    try:
        scan: ScanT = kind.__pydantic_validator__.validate_json(value)
    except ValidationError as error:
        return refusal(error)
    return scan


def refusal(error: ValidationError) -> Invalid:
    """The first thing wrong with an input, without quoting its values."""
    errors = error.errors(include_url=False, include_input=False)
    first, path = errors[0], errors[0]["loc"]
    if path[:1] == ("time",):  # It failed as a number and then as a date, which says more.
        first, path = errors[1], path[:1]
    message = first["msg"].removeprefix("Value error, ")
    if first["type"] == "json_invalid":
        return Invalid(reason=InvalidReason.DECODE, detail=message)
    field = ".".join(map(str, path))[:MAX_FIELD_LENGTH]
    too_long = first["type"] in {"too_long", "string_too_long"}
    return Invalid(
        reason=InvalidReason.TOO_LARGE if too_long else InvalidReason.SCHEMA,
        detail=f"{field}: {message}" if field else message,
    )


def scan_time_ms(scan: Scan, record_ms: int | None) -> int | None:
    """When the scan was taken: by its own clock if that is believable, else by its record's."""
    if (time := scan.time) is not None:
        unix = time if isinstance(time, float) else time.timestamp()
        own_ms = unix if unix >= YEAR_2000_MS else unix * 1000
        latest_ms = YEAR_2200_MS if record_ms is None else record_ms + MAX_CLOCK_LEAD_MS
        if YEAR_2000_MS <= own_ms <= latest_ms:
            return round(own_ms)
    if record_ms is None or not scan.age_ms:
        return record_ms
    return record_ms - round(scan.age_ms)


def derived_scan_id(topic: str, partition: int, offset: int) -> str:
    # A topic's name may be 249 characters long, and the id must stay a valid one.
    return f"{topic[:200]}:{partition}:{offset}"
