"""JSON with a duplicate key, of whose values parsers keep the last, and Wayfix the best reading."""

import json
import math
from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json, to_json

from schemas.forms.readings import Fields, strongest_wins
from schemas.scan import MAX_NAME_LENGTH, Scan

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


def has_no_duplicate_readings(scan: Scan, value: bytes) -> bool:
    """Whether pydantic has kept every reading of the record.

    An object of n members has n - 1 commas between them, so counting commas shows whether a member
    was lost, without a second parse. A comma inside a name only sends the record the slower way.
    """
    # A flat record of f fields and r readings has (f - 1) + (r - 1) commas in all.
    readings = len(scan.wifi)
    may_be_flat = readings and not scan.reading_ages_ms
    if may_be_flat and value.count(b",") == readings + len(scan.__pydantic_fields_set__) - 2:
        return True
    # Any other record's commas are counted between the braces of each kind of reading.
    for field, signals in (
        (b'"wifi"', scan.wifi),
        (b'"ble"', scan.ble),
        (b'"receivers"', scan.receivers),
        (b'"ranges"', scan.ranges),
    ):
        start = value.find(b"{", value.find(field)) if signals else 0
        if signals and value.count(b",", start, value.find(b"}", start)) + 1 != len(signals):
            return False
    return True


def parsed(value: bytes) -> object:
    """For a record that is known to be JSON."""
    return parsed_simply(value) or json.loads(
        value, object_pairs_hook=_without_repeats, parse_int=_integer
    )


def parsed_simply(value: bytes) -> object:
    """None unless it is JSON that needs no Python call for each object and number.

    A duplicate key shows as a comma that is lost when the record is written again.
    """
    has_long_number = b"0" * MAX_NAME_LENGTH in value.translate(_DIGITS_AS_ZEROS)
    if has_long_number or b"\\u002" in value:  # An escaped comma would spoil the count.
        return None
    try:
        fields = from_json(value)
    except ValueError:
        return None
    return fields if to_json(fields).count(b",") == value.count(b",") else None


class _Repeating(dict[str, Any]):
    """A JSON object with a duplicate key, which remembers all of its members."""

    members: Sequence[tuple[str, Any]]


def _without_repeats(members: Sequence[tuple[str, Any]]) -> Fields:
    """Of one name's signals the strongest, and of its ranges the shortest: a wall only adds."""
    fields = strongest_wins(members)
    if isinstance(ranges := fields.get("ranges"), _Repeating):
        fields["ranges"] = dict(sorted(ranges.members, key=lambda one: -_metres(one[1])))
    if len(fields) < len(members):
        fields = _Repeating(fields)
        fields.members = members
    return fields


def _metres(reading: object) -> float:
    try:
        metres = float(reading)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return math.inf
    return metres if math.isfinite(metres) else math.inf


def _integer(digits: str) -> float:
    """Python's int() raises for thousands of digits. The scan's checks refuse infinity by name."""
    return int(digits) if len(digits) <= MAX_NAME_LENGTH else math.inf
