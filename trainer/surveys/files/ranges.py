"""A table's ranges: their columns, their unit, and the many ways of writing 'no range'."""

import math
import re
import statistics
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from schemas.forms.ranges import tidy_range
from schemas.scan import LONGEST_RANGE_M
from schemas.vocabulary import NAMES, plain
from stream_app.engine.model.units import METRES, Unit
from stream_app.errors import InputError
from stream_app.text import printable, some_of
from trainer.surveys.files.range_headers import RANGES_PREFIX, RangeHeader, range_header
from trainer.surveys.files.rows import Origin
from trainer.surveys.files.signals import FEWEST_FILLERS, FILLER_OVER_NEIGHBOURS, Column, number
from trainer.surveys.files.units import unit_named

UNLIKELY_RANGE_M = 99
"""From here on, a round number such as 100000 mm stands for 'no range', however rare it is."""
LONGEST_TYPICAL_RANGE_M = 150
"""Ranges that name no unit, and are mostly longer than this, are not in metres."""
SHORTEST_TYPICAL_RANGE_M = 0.3
"""Ranges that are mostly shorter than this are not in the small unit that they name."""
NEIGHBOURING_VALUES = 3
"""A real range is about as frequent as this many values on either side of it."""
FEWEST_ROWS_TO_JUDGE = 30
"""With fewer, distances may follow signals or repeat by chance."""
_ROUND = re.compile(r"-?(10+|9+|6553[56])\.0|-?9+\.9+")
_CUSTOMARY_FILLER = re.compile(r"(0|-1|-10{2,}|-?9{3,}|-99|65535)\.0")


class RangeColumn(NamedTuple):
    at: int
    anchor: str | int
    """Its name, or the column that names it in each row."""
    unit: Unit | None


def wide_ranges(
    columns: Sequence[Column], free: Collection[int], named: Collection[int]
) -> list[RangeColumn]:
    """Those of the `free` columns that each hold one anchor's ranges. The user has `named` some."""
    headers = {at: range_header(columns[at].name) for at in free}
    found = {
        at: one for at, one in headers.items() if one and (one.unit or not columns[at].holds_dbm)
    }
    # One such column, as "distance to door" is, fixes no position.
    if len(found) == 1 and not columns[min(found)].name.startswith(RANGES_PREFIX):
        found = {}
    for at in named:
        name = columns[at].name
        found[at] = headers.get(at) or RangeHeader(name.partition("(")[0].strip(), unit_named(name))
    # As `mac1` and `range1` are, a pair is an anchor's name and its range.
    naming = {plain(columns[at].name): at for at in free if columns[at].words}

    def anchor_of(name: str) -> str | int:
        pairs = (naming.get(word + name) for word in NAMES["address"] if name.isdigit())
        return next((at for at in pairs if at is not None), name)

    return [RangeColumn(at, anchor_of(one.anchor), one.unit) for at, one in sorted(found.items())]


class RangeReader:
    """Tells what stands for 'no range' from the top of a table."""

    def __init__(
        self, ranged: Sequence[RangeColumn], columns: Sequence[Column], origin: Origin
    ) -> None:
        self._origin = origin
        numbers = [_numbers_in(columns[one.at]) for one in ranged]
        self._fillers = _fillers_among(sum(numbers, Counter[float]()))
        lengths_m = [
            value * _unit_m(one)
            for one, counts in zip(ranged, numbers, strict=True)
            for value in counts
            if value not in self._fillers and not _ROUND.fullmatch(str(value))
        ]
        if lengths_m:
            _require_likely(statistics.median(map(abs, lengths_m)), ranged[0], columns, origin)
        if ranged:
            units = sorted({(one.unit or METRES).name for one in ranged})
            headers = some_of([columns[one.at].name for one in ranged])
            origin.notes.append(f"It has ranges in {' and '.join(units)}, under {headers}.")

    def metres(self, value: float | str, column: RangeColumn) -> float | str | None:
        """Text that is no number stays text, for the scan's own checks to name."""
        if tidy_range(value) is None:
            return None
        if isinstance(value, str):
            return value
        metres = value * _unit_m(column)
        is_round = abs(metres) >= UNLIKELY_RANGE_M and _ROUND.fullmatch(str(value))
        if is_round or value in self._fillers:
            self._origin.warn(f"Taking {value:g} to mean 'no range'.")
        elif abs(metres) > LONGEST_RANGE_M:
            self._origin.warn(f"Leaving out ranges of over {LONGEST_RANGE_M:,} m.")
        else:
            return round(metres, 6)
        return None


def _unit_m(column: RangeColumn) -> float:
    return (column.unit or METRES).metres or 1


def _numbers_in(column: Column) -> Counter[float]:
    counts = Counter[float]()
    for text, count in column.texts.items():
        if isinstance(value := number(text), float) and math.isfinite(value):
            counts[value] += count
    return counts


def _require_likely(
    typical_m: float, column: RangeColumn, columns: Sequence[Column], origin: Origin
) -> None:
    header = printable(columns[column.at].name)
    if typical_m > LONGEST_TYPICAL_RANGE_M and not column.unit:
        raise InputError(
            f"{origin} has ranges of about {typical_m:,.0f}, which is too long for metres: put"
            f" their unit in each header, as in '{header} (mm)'. If they are no ranges, pass"
            " --column ignore=HEADER."
        )
    if typical_m < SHORTEST_TYPICAL_RANGE_M and _unit_m(column) < 1:
        raise InputError(
            f"{origin} has ranges of about {typical_m:.2g} m under {header!r}: check that unit, and"
            " write plain numbers with no thousands separator."
        )


def _fillers_among(counts: Counter[float]) -> set[float]:
    """Zero and -1 can be real, so they must be far more frequent than the values next to them."""
    others = sorted(value for value in counts if not _CUSTOMARY_FILLER.fullmatch(str(value)))

    def is_filler(value: float) -> bool:
        at = bisect_left(others, value)
        near = others[max(0, at - NEIGHBOURING_VALUES) : at + NEIGHBOURING_VALUES]
        usual = max((counts[one] for one in near), default=0)
        return counts[value] >= FEWEST_FILLERS and counts[value] > FILLER_OVER_NEIGHBOURS * usual

    return {*filter(is_filler, counts.keys() - others)}


def why_no_ranges(readings: Sequence[tuple[str, str, str]]) -> str | None:
    """From each row's address, signal and distance: what shows that those are not measured."""
    given = [one for one in readings if isinstance(value := number(one[2]), float) and value > 0]
    given = [one for one in given if not _ROUND.fullmatch(str(number(one[2])))]
    if len(given) < FEWEST_ROWS_TO_JUDGE:
        return None
    if 3 * sum(one[0] != other[0] and one[2] == other[2] for one, other in pairwise(given)) > len(
        given
    ):
        return "is the same for a whole scan"
    levels = len({one[:2] for one in given})
    if 2 * levels < len(given) and levels == len(set(given)):
        return "is worked out from the signal"
    return None
