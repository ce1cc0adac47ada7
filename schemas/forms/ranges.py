"""Ranges as devices write them: by anchor, or in a list, as Android's `RangingResult`s come."""

import math

from schemas.forms.readings import BLANKS, Fields, as_name, unreadable
from schemas.vocabulary import NAMES, Roles, plain_key

_DISTANCES = "distance", "range", "dist"
_UNITS_IN_A_METRE = {"m": 1, "metres": 1, "meters": 1, "cm": 100, "mm": 1000, "": 1}
_PER_METRE_BY_KEY = {
    name + unit: number for unit, number in _UNITS_IN_A_METRE.items() for name in _DISTANCES
}
_ROLES = Roles(
    {
        "anchor": ("anchor", "anchorid", *NAMES["address"], "name", "id"),
        "distance": [*_PER_METRE_BY_KEY],
        "status": ("status",),
    }
)
FAILED = 1, 2
"""Android's STATUS_FAIL and STATUS_RESPONDER_DOES_NOT_SUPPORT_IEEE80211MC."""


def listed_ranges(entries: list[Fields]) -> Fields:
    """Metres by anchor. Of two to one anchor the shorter is kept, since echoes only add."""
    ranges: Fields = {}
    for entry in filter(None, entries):
        keys = _ROLES.among(entry)
        status = entry.get(keys.get("status", ""))
        if status in FAILED and status is not True:  # In Python, true equals 1.
            continue
        for role in "anchor", "distance":
            if role not in keys:
                raise unreadable(f"ranges: a range has no {role}", entry)
        anchor, key = as_name(entry[keys["anchor"]]), keys["distance"]
        metres = tidy_range(entry[key])
        if isinstance(metres, float):
            metres /= _PER_METRE_BY_KEY[plain_key(key) or ""]
        if anchor not in ranges or _length(metres) < _length(ranges[anchor]):
            ranges[anchor] = metres
    return ranges


def tidy_range(distance: object) -> object:
    """A number, or None for what says "no range". The scan's checks name anything else."""
    if isinstance(distance, str):
        distance = distance.replace("\N{MINUS SIGN}", "-").strip()
        if distance.lower() in BLANKS:
            return None
    try:
        number = float(distance)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return distance
    return number if math.isfinite(number) else None


def _length(metres: object) -> float:
    return metres if isinstance(metres, float) else math.inf
