"""The units of a site's local x and y."""

import math
from typing import NamedTuple


class Unit(NamedTuple):
    name: str
    metres: float | None
    """None for pixels, whose length only the user knows."""


METRES = Unit("metres", 1.0)
CENTIMETRES = Unit("centimetres", 0.01)
MILLIMETRES = Unit("millimetres", 0.001)
FEET = Unit("feet", 0.3048)
INCHES = Unit("inches", 0.0254)
YARDS = Unit("yards", 0.9144)
PIXELS = Unit("pixels", None)
SAME_WITHIN = 1e-4
"""Of a length. It lets 1 / 3.281 stand for a foot, as does the US survey's own."""


def unit_of(metres: float) -> Unit:
    """By its usual name, if it has one, so that equal units compare equal."""
    for unit in METRES, CENTIMETRES, MILLIMETRES, FEET, INCHES, YARDS:
        if unit.metres and math.isclose(metres, unit.metres, rel_tol=SAME_WITHIN):
            return unit
    return Unit(f"units of {metres:g} m", metres)
