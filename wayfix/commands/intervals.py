"""How often to retrain, as people write it."""

import re
from datetime import timedelta

from stream_app.errors import InputError

LONGEST_DAYS = 366
"""Longer is `never`."""
_NEVER = {"never", "off", "no", "none", "0"}
_WORDS = {"hourly": "1h", "daily": "1d", "nightly": "1d", "weekly": "1w"}
_UNITS = {
    "seconds": ("s", "sec", "secs", "second"),
    "minutes": ("m", "min", "mins", "minute"),
    "hours": ("h", "hr", "hrs", "hour"),
    "days": ("d", "day"),
    "weeks": ("w", "week"),
}
_PART = re.compile(r"(\d{1,9}(?:\.\d+)?)? *([a-z]+) *")


def interval_of(text: str) -> timedelta | None:
    """Such as `12h`, `1h30m` or `2 days`. None for `never`."""
    plain = text.strip().lower()
    if plain in _NEVER:
        return None
    plain = _WORDS.get(plain, plain)
    unit_s = {
        spelling: timedelta(**{unit: 1}).total_seconds()
        for unit, spellings in _UNITS.items()
        for spelling in (unit, *spellings)
    }
    parts = _PART.findall(plain)
    if not _PART.sub("", plain) and all(unit in unit_s for _, unit in parts):
        seconds = sum(float(count or 1) * unit_s[unit] for count, unit in parts)
        if 1 <= seconds <= LONGEST_DAYS * unit_s["days"]:
            return timedelta(seconds=round(seconds))
    raise InputError(
        f"--retrain-every takes a time from 1s to {LONGEST_DAYS}d with its unit, such as 30m, 12h"
        f" or 7d, or else never. It was given {text[:40]!r}."
    )
