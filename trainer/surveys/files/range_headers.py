"""Headers that name an anchor's range, as `range_ap1` and `AP1 RTT(mm)` do, or its signal."""

import re
from typing import NamedTuple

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
MAX_HEADER_LENGTH = 128
"""Characters. It bounds the work of the patterns."""

_FULL_WIDTH_BRACKETS = str.maketrans("\uff08\uff09", "()")
_GAP = r"[\s_.:/-]"
_LENGTHS = "|".join(spellings for unit, spellings in SPELLINGS.items() if unit.metres)


def _patterns(word: str, units: str) -> list[re.Pattern[str]]:
    """A name before the word or after it, and a unit next to the word or at the end."""
    unit = rf"(?:{_GAP}*[(\[](?:{units})[)\]]|{_GAP}+(?:{units}))"
    return [
        re.compile(pattern, re.IGNORECASE)
        for pattern in (
            rf"(?P<name>.+?)(?:{_GAP}+|(?<=\d))(?:{word})(?P<unit>{unit}|{units})?",
            rf"(?:{word})(?P<unit>{unit})(?:{_GAP}+|(?<=[)\]]))(?P<name>.+)",
            rf"(?:{word})(?:{_GAP}to)?(?:{_GAP}+|(?=[\d(\[]))(?P<name>.+?)(?P<unit>{unit})?",
        )
    ]


_RANGE = _patterns(rf"(?:(?:rtt|ftm){_GAP})?(?:ranges?|distances?|dist)|rtt|ftm", _LENGTHS)
_SIGNAL = _patterns(rf"signal{_GAP}strength|{'|'.join(NAMES['signal'])}|wifi", "d ?bm?")
_UNIT_ALONE = re.compile(rf"\W*(?:in\W*)?(?:{_LENGTHS})\W*", re.IGNORECASE)


class RangeHeader(NamedTuple):
    anchor: str
    unit: Unit | None


def range_header(header: str) -> RangeHeader | None:
    if header.startswith(RANGES_PREFIX):
        return RangeHeader(header.removeprefix(RANGES_PREFIX), METRES)
    if not (found := _match(_RANGE, header)) or _UNIT_ALONE.fullmatch(name := found["name"]):
        return None
    if not NO_ANCHORS_WORDS.isdisjoint(words(name)) or name.lower() in {*NAMES["x"], *NAMES["y"]}:
        return None
    return RangeHeader(name.strip("()[]"), unit_named(found["unit"] or ""))


def bare_name(header: str) -> str:
    """The access point of a column of signals, without words such as `RSS(dBm)`."""
    found = _match(_SIGNAL, header)
    return found["name"].strip("()[]") if found else header


def _match(patterns: list[re.Pattern[str]], header: str) -> re.Match[str] | None:
    if len(header) > MAX_HEADER_LENGTH:
        return None
    header = header.translate(_FULL_WIDTH_BRACKETS)
    return next(filter(None, (pattern.fullmatch(header) for pattern in patterns)), None)
