"""Telling signals from other numbers, and from the many ways of writing 'not heard'."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, groupby
from typing import Self

from schemas.addresses import is_address
from schemas.forms.readings import tidy_signal
from schemas.scan import NOT_HEARD
from stream_app.engine.inputs.readings import SILENT_DBM
from trainer.surveys.files.sparse_cells import Cells

STRONGEST_TYPICAL_DBM = -15
"""A column whose numbers are mostly above this holds something other than signals."""
STRONGEST_FILLER_DBM = -95
"""A frequent value above this may be a real signal."""
STRONGEST_FLOOR_DBM = -80
"""Up to this, the weakest value of all means 'not heard' too, if it fills most of a wide table."""
CUSTOMARY_FILLERS = frozenset({-1, -99, *range(-100, SILENT_DBM, -5)})
"""What people write for 'not heard', of the values that a radio could also report."""
NEIGHBOURS_DB = 3
"""A real signal is about as frequent as the values this near to it."""
FILLER_OVER_NEIGHBOURS = 3
"""A filler is over this many times as frequent as any of those."""
FEWEST_FILLERS = 3
"""Where other cells are blank, one or two very weak readings are more likely real."""
MAX_PERCENT = 100
TEXTS_REMEMBERED = 1 << 16
"""Room for every signal to a hundredth of a decibel, in several spellings."""


def number(text: str) -> float | str:
    """Text that is no number stays text, for the scan's own checks to name."""
    try:
        return float(text.replace("\N{MINUS SIGN}", "-").replace(",", "."))
    except ValueError:
        return text.strip()


@lru_cache(maxsize=TEXTS_REMEMBERED)
def signal(text: str) -> float | str | None:
    """None for a cell that says 'not heard' in any of the usual ways."""
    tidy = tidy_signal(text)
    return None if tidy is None or (value := number(str(tidy))) in {0, NOT_HEARD} else value


class SignalsByText(dict[str, float | str | None]):
    """As `signal`, and None for one table's fillers too."""

    def __init__(self, fillers: Collection[float]) -> None:
        self._fillers = fillers

    def __missing__(self, text: str) -> float | str | None:
        if len(self) >= TEXTS_REMEMBERED:
            self.clear()
        dbm = self[text] = None if (value := signal(text)) in self._fillers else value
        return dbm


@dataclass(frozen=True)
class Column:
    """What the top of one column holds."""

    name: str
    texts: Counter[str]
    numbers: Counter[float]
    blanks: int
    words: int

    @classmethod
    def of(cls, name: str, texts: Counter[str]) -> Self:
        numbers, blanks, words = Counter[float](), 0, 0
        for text, count in texts.items():
            if isinstance(value := signal(text), float):
                numbers[value] = numbers.get(value, 0) + count
            elif value is None:
                blanks += count
            else:
                words += count
        return cls(name, texts, numbers, blanks, words)

    @classmethod
    def each(cls, header: Sequence[str], rows: Sequence[Cells]) -> list[Self]:
        texts = [Counter[str]() for _ in header]
        for usual, run in groupby(rows, lambda cells: cells.usual):
            alike = [*run]
            left_out = [len(alike)] * len(header)
            for (at, text), count in Counter(chain.from_iterable(map(dict.items, alike))).items():
                if at < len(header):
                    texts[at][text] = texts[at].get(text, 0) + count
                    left_out[at] -= count
            for own, count in zip(texts, left_out, strict=True):
                if count:
                    own[usual] += count
        return [*map(cls.of, header, texts)]

    @cached_property
    def holds_dbm(self) -> bool:
        """By its distinct values, so that no filler decides."""
        return 0 < len(self.numbers) <= 2 * sum(map(_is_typical, self.numbers))

    @property
    def holds_addresses(self) -> bool:
        return self.words > 0 and 2 * sum(map(is_address, self.texts)) > len(self.texts)

    @property
    def holds_percentages(self) -> bool:
        return bool(self.numbers) and all(0 < value <= MAX_PERCENT for value in self.numbers)


def fillers_among(columns: Iterable[Column], *, is_wide: bool) -> list[float]:
    """The constants that stand for 'not heard'. Only columns of signals have a say."""
    numbers, blanks = Counter[float](), 0
    for column in columns:
        if column.holds_dbm or is_address(column.name) or max(column.numbers, default=0) < 0:
            numbers.update(column.numbers)
            blanks += column.blanks
    cells, lowest = numbers.total() + blanks, min(numbers, default=0)
    # A wide table with no blanks must say 'not heard' in some other way.
    is_dense = is_wide and not blanks
    fewest = 1 if is_dense else FEWEST_FILLERS

    def is_filler(value: float, count: int) -> bool:
        if value <= SILENT_DBM:
            return count > 1 or value.is_integer()
        # No real signal fills half of the cells, nor a tenth if it is the weakest of all.
        least = cells / (10 if value == lowest and not blanks else 2)
        if value <= STRONGEST_FILLER_DBM and count > max(1, least):
            return True
        if (
            is_dense
            and value == lowest <= STRONGEST_FLOOR_DBM
            and count > max(cells / 2, FEWEST_FILLERS)
        ):
            return True
        if count < fewest or not (value in CUSTOMARY_FILLERS or (value > 0 and count > 1)):
            return False
        steps = range(-NEIGHBOURS_DB, NEIGHBOURS_DB + 1)
        return count > FILLER_OVER_NEIGHBOURS * max(numbers[value + step] for step in steps if step)

    return [value for value, count in numbers.most_common() if is_filler(value, count)]


def holding_signals(columns: Mapping[int, Column], fillers: Collection[float]) -> list[int]:
    """Those of some columns that are access points."""
    addresses = {at for at, column in columns.items() if is_address(column.name)}
    found, with_gaps, with_fractions = [], set(), set()
    for at, column in columns.items():
        heard = {value: count for value, count in column.numbers.items() if value not in fillers}
        typical = sum(count for value, count in heard.items() if _is_typical(value))
        # Ranges under an address are mostly positive.
        is_loud = at in addresses and 2 * sum(value < 0 for value in heard) >= max(len(heard), 1)
        if 2 * typical >= sum(heard.values()) + column.words or is_loud:
            found.append(at)
            if column.blanks or len(heard) < len(column.numbers):
                with_gaps.add(at)
            if sum(not (2 * value).is_integer() for value in heard) > 1:
                with_fractions.add(at)
    # A word above numbers that are never missing names some other measure if the other columns
    # are named by address, or if they hold whole numbers and it does not.
    suspects = set(found) - addresses - with_gaps
    if 2 * len(addresses) <= len(found):
        is_odd = with_fractions <= suspects and 2 * len(with_fractions) < len(found)
        suspects = with_fractions if is_odd else set()
    return [at for at in found if at not in suspects]


def _is_typical(value: float) -> bool:
    return SILENT_DBM < value <= STRONGEST_TYPICAL_DBM
