"""Headers that name an anchor's range, as `range_ap1` and `AP1 RTT(mm)` do."""

import re
from typing import NamedTuple

from schemas.headers import GAP, HeaderPattern
from schemas.vocabulary import NAMES, words
from stream_app.engine.model.units import METRES, Unit
from trainer.surveys.files.units import SPELLINGS, unit_named

RANGES_PREFIX = "ranges."
RECEIVERS_PREFIX = "receivers."
"""As `pandas.json_normalize` starts the columns that it makes of a scan's fields."""
NO_ANCHORS_WORDS = frozenset(
    {"std", "stddev", "dev", "sd", "sigma", "var", "variance", "error", "err", "min", "max"}
    | {"status", "count", "quality", "confidence", "true", "truth", "gt", "ms", "us", "ns", "ps"}
    | {"walked", "travelled", "traveled", "moved", "total", "step", "motion", "wall"}
)
"""With one of these, a column is about a range, or holds a time or some other length."""

_LENGTHS = "|".join(spellings for unit, spellings in SPELLINGS.items() if unit.metres)
_RANGE = HeaderPattern(rf"(?:(?:rtt|ftm){GAP})?(?:ranges?|distances?|dist)|rtt|ftm", _LENGTHS)
_UNIT_ALONE = re.compile(rf"\W*(?:in\W*)?(?:{_LENGTHS})\W*", re.IGNORECASE)


class RangeHeader(NamedTuple):
    anchor: str
    unit: Unit | None


def range_header(header: str) -> RangeHeader | None:
    if header.startswith(RANGES_PREFIX):
        return RangeHeader(header.removeprefix(RANGES_PREFIX), METRES)
    name, unit = _RANGE.name_and_unit(header) or ("", "")
    is_axis = name.lower() in {*NAMES["x"], *NAMES["y"]}
    if not name or is_axis or _UNIT_ALONE.fullmatch(name) or NO_ANCHORS_WORDS & {*words(name)}:
        return None
    return RangeHeader(name, unit_named(unit))
