"""The unit that a table's header gives its coordinates, as in `x (ft)` or `pos_y_px`."""

import re

from schemas import vocabulary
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
from trainer.surveys.files.rows import Origin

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


def unit_in(x_header: str, y_header: str, origin: Origin) -> Unit | None:
    """One header's unit holds for the other too, if that gives none."""
    units = {unit_named(x_header), unit_named(y_header)} - {None}
    if len(units) > 1:
        raise InputError(f"{origin} has {x_header!r} and {y_header!r}: give both in one unit.")
    return units.pop() if units else None


def unit_named(header: str) -> Unit | None:
    words = vocabulary.words(header)
    for word in words:
        for unit, spellings in SPELLINGS.items():
            # Before another word, "in" is no inch: "x (in feet)", "x in building".
            is_unit = re.fullmatch(f"(?:(?:pos)?[xy])?(?:{spellings})", word)
            if is_unit and (word != "in" or word == words[-1]):
                return unit
    return None
