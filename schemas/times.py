"""When a scan was taken."""

from schemas.scan import Scan

MAX_CLOCK_LEAD_MS = 5 * 60 * 1000
"""A device's clock may run this far ahead of its record's time and still be believed."""
YEAR_2000_MS = 946_684_800_000
"""An earlier time comes from a clock that was never set, or that counts from boot."""
YEAR_2200_MS = 7_258_118_400_000
"""A later time is in a smaller unit than milliseconds, or is wrong."""


def scan_time_ms(scan: Scan, record_ms: int | None) -> int | None:
    """When the scan was taken: by its own clock if that is believable, else by its record's."""
    if (time := scan.time) is not None:
        own_ms = time if isinstance(time, float) else time.timestamp()
        if own_ms < YEAR_2000_MS:  # Seconds.
            own_ms *= 1000
        elif own_ms > YEAR_2200_MS:  # Microseconds or nanoseconds.
            own_ms /= 1e3 if own_ms <= YEAR_2200_MS * 1e3 else 1e6
        latest_ms = YEAR_2200_MS if record_ms is None else record_ms + MAX_CLOCK_LEAD_MS
        if YEAR_2000_MS <= own_ms <= latest_ms:
            return round(own_ms)
    if record_ms is None or not scan.age_ms:
        return record_ms
    return record_ms - round(scan.age_ms)
