"""Telling signals from other numbers, and from the many ways of writing 'not heard'."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

from schemas.scan import NOT_HEARD
from stream_app.engine.inputs.access_points import canonical_name
from stream_app.engine.inputs.readings import SILENT_DBM

STRONGEST_TYPICAL_DBM = -15
"""A column whose numbers are mostly above this holds something other than signals."""
STRONGEST_FILLER_DBM = -95
"""A frequent value above this may be a real signal, so it is never taken for 'not heard'."""
BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "none", "null", "-inf"})
_CANONICAL_ADDRESS = re.compile(r"(ble:)?([0-9a-f]{2}:){5}[0-9a-f]{2}")


def number(text: str) -> float | str:
    """Text that is no number stays text, for the scan's own checks to name."""
    try:
        return float(text.replace("\N{MINUS SIGN}", "-").replace(",", "."))
    except ValueError:
        return text.strip()


@lru_cache(maxsize=1 << 16)
def signal(text: str) -> float | str | None:
    """None for a cell that says 'not heard' in any of the usual ways."""
    text = text.strip().lower().removesuffix("dbm")
    if text in BLANKS or (value := number(text)) in {0, NOT_HEARD}:
        return None
    return value


def filler_among(texts: Counter[str]) -> float | None:
    """A constant that stands for 'not heard', since no real signal is so frequent."""
    values = Counter[float | str | None]()
    for text, count in texts.items():
        values[signal(text)] += count
    for value, count in values.most_common(1):
        if isinstance(value, float) and not STRONGEST_FILLER_DBM < value <= NOT_HEARD:
            # It must fill half of the cells. Where most access points are heard everywhere, a tenth
            # will do, if it is the lowest value and nothing else says 'not heard'.
            is_lowest = None not in values and value == min(_numbers(values))
            if count > values.total() / (10 if is_lowest else 2) and count > 1:
                return value
    return None


def holding_signals(
    columns: Mapping[int, tuple[str, Counter[str]]], filler: float | None
) -> list[int]:
    """Of some columns, each with its name and its first texts, those that are access points."""
    balance, gaps = Counter[int](), set()
    for at, (_, texts) in columns.items():
        for text, count in texts.items():
            value = signal(text)
            if value in {None, filler} or (isinstance(value, float) and value <= SILENT_DBM):
                gaps.add(at)
            else:
                is_signal = isinstance(value, float) and value <= STRONGEST_TYPICAL_DBM
                balance[at] += count if is_signal else -count
    addresses = {
        at
        for at, (name, _) in columns.items()
        if _CANONICAL_ADDRESS.fullmatch(canonical_name(name) or "")
    }
    found = [
        at for at in columns if balance[at] >= 0 or (at in addresses and _is_loud(columns[at]))
    ]
    if 2 * len(addresses) > len(found):
        # Among addresses, a word above numbers that are never missing names some other measure.
        return [at for at in found if at in addresses or at in gaps]
    return found


def _is_loud(column: tuple[str, Counter[str]]) -> bool:
    return min(_numbers(map(signal, column[1])), default=math.inf) < 0


def _numbers(values: Iterable[float | str | None]) -> list[float]:
    return [value for value in values if isinstance(value, float)]
