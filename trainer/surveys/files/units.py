"""The unit that a table's header gives its coordinates, as in `x (ft)` or `pos_y_px`."""

import re
from pathlib import Path

from stream_app.engine.model.units import (
    CENTIMETRES,
    FEET,
    INCHES,
    METRES,
    MILLIMETRES,
    PIXELS,
    YARDS,
    Unit,
)
from stream_app.errors import InputError

SPELLINGS = {
    METRES: "m|metres?|meters?",
    CENTIMETRES: "cm|centimetres?|centimeters?",
    MILLIMETRES: "mm|millimetres?|millimeters?",
    FEET: "ft|feet|foot|ftus|usft",
    INCHES: "in|inch|inches",
    YARDS: "yds?|yards?",
    PIXELS: "px|pix|pixels?",
}
UNIT_SUFFIX = f"(?:in)?(?:{'|'.join(SPELLINGS.values())})"
"""As it ends a header that has lost its punctuation: `x_ft` or `x in feet`."""
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def unit_in(x_header: str, y_header: str, path: Path) -> Unit | None:
    """One header's unit holds for the other too, if that gives none."""
    units = {_unit_in(x_header), _unit_in(y_header)} - {None}
    if len(units) > 1:
        raise InputError(f"{path} has {x_header!r} and {y_header!r}: give both in one unit.")
    return units.pop() if units else None


def _unit_in(header: str) -> Unit | None:
    words = [word.lower() for word in _WORDS.findall(header)]
    for word in words:
        for unit, spellings in SPELLINGS.items():
            # Before another word, "in" is no inch: "x (in feet)", "x in building".
            is_unit = re.fullmatch(f"(?:(?:pos)?[xy])?(?:{spellings})", word)
            if is_unit and (word != "in" or word == words[-1]):
                return unit
    return None
