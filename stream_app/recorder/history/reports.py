"""Reading a record of the positions topic, in any form that a worker publishes."""

import math
from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from schemas.forms.output import unwrap_position
from schemas.scan import MAX_COORDINATE, MAX_FLOOR, MAX_NAME_LENGTH
from schemas.times import moment_ms

METRES_PER_DEGREE = 111_195
"""Of latitude, on a sphere of the Earth's mean radius."""
MAX_POSITION_BYTES = 16 * 1024
"""More than a position with the longest names and `meta` takes."""

_Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
_Number = Annotated[float, Meta(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
ZoneAndFloor = tuple[str | None, str | None, int | None]
"""A zone, a building and a floor."""


class PositionFacts(Struct, gc=False):
    """The fields of a `schemas.Position` that are needed here. Pydantic would halve the rate."""

    device_id: _Name
    site: _Name
    status: Literal["located", "no_fix"]
    time: Annotated[datetime, Meta(tz=True)] | None = None
    building: Annotated[str, Meta(max_length=MAX_NAME_LENGTH)] | None = None
    floor: Annotated[int, Meta(ge=-MAX_FLOOR, le=MAX_FLOOR)] | None = None
    x: _Number = 0
    y: _Number = 0
    metres_per_unit: _Number = 1
    lat: _Number | None = None
    lon: _Number = 0
    accuracy_m: _Number = 0
    zone: _Name | None = None
    zone_confidence: Annotated[float, Meta(ge=0, le=1)] = 1


class PositionReport(Struct, gc=False):
    facts: PositionFacts
    json: bytes
    """The whole position, in Wayfix's own form."""
    time_ms: int
    """Of the scan."""
    arrived_ms: int
    """When it was written to the topic."""
    partition: int = 0

    @property
    def place(self) -> ZoneAndFloor | None:
        facts = self.facts
        return (facts.zone, facts.building, facts.floor) if facts.status == "located" else None

    def metres(self) -> tuple[float, float]:
        """Coordinates in which nearby points are the right distance apart."""
        facts = self.facts
        if facts.lat is None:
            return facts.x * facts.metres_per_unit, facts.y * facts.metres_per_unit
        # The scale is that of a whole degree, since one that followed the point would shear.
        east_scale = math.cos(math.radians(round(facts.lat)))
        return facts.lon * east_scale * METRES_PER_DEGREE, facts.lat * METRES_PER_DEGREE


_decode = msgspec.json.Decoder(PositionFacts).decode


def read_report(value: bytes | None, arrived_ms: int, partition: int = 0) -> PositionReport | None:
    """None if it is no position."""
    if not value or len(value) > MAX_POSITION_BYTES:
        return None
    try:
        try:
            facts = _decode(value)
        except msgspec.ValidationError:
            value = msgspec.json.encode(unwrap_position(msgspec.json.decode(value)))
            facts = _decode(value)
        value.decode()  # Fields that were skipped have not been checked.
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    own_ms = facts.time and moment_ms(facts.time, arrived_ms)
    return PositionReport(facts, value, own_ms or arrived_ms, arrived_ms, partition)
