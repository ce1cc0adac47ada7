"""From access points' names, however they are spelled, to a model's columns."""

from collections.abc import Iterable, Sequence
from itertools import chain, repeat

import numpy as np

from schemas.addresses import canonical_name
from schemas.headers import bare_name
from schemas.scan import Ages, Ranges, Scan, Signals
from stream_app.engine.arrays import Floats, Ints
from stream_app.engine.inputs.ranges import RangeReadings
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.inputs.sparse_rows import UNKNOWN

_DROPPED = UNKNOWN - 1
_MAX_REMEMBERED_SPELLINGS = 50_000
"""Beyond the model's own names. Passing phones bring new addresses without end."""


class _ColumnCache(dict[str, int]):
    """Works a spelling out only when the direct look-up misses, and remembers it."""

    def __init__(self, names: Sequence[str]) -> None:
        # A model from release 0.1 may spell an address with a prefix, as its survey did.
        self._by_name = {canonical_name(name): column for column, name in enumerate(names)}
        # Or a name as "ap1 rss(dbm)", which a table with ranges now gives as "ap1".
        for column, name in enumerate(names):
            if ":" not in name:
                self._by_name.setdefault(bare_name(name), column)
        self._by_name |= {name: column for column, name in enumerate(names)}

    def __missing__(self, spelling: str) -> int:
        if len(self) > 2 * len(self._by_name) + _MAX_REMEMBERED_SPELLINGS:
            self.clear()
        name = canonical_name(spelling)
        column = self[spelling] = _DROPPED if name is None else self._by_name.get(name, UNKNOWN)
        return column


class AccessPoints:
    """The access points that a survey or a model knows, in column order."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._columns = _ColumnCache(names)

    @classmethod
    def among(cls, spellings: Iterable[str]) -> "AccessPoints":
        return cls(sorted({name for name in map(canonical_name, set(spellings)) if name}))

    @classmethod
    def named_in(cls, scans: Iterable[Scan]) -> "AccessPoints":
        names = set[str]()
        for scan in scans:
            names.update(scan.signals(), scan.ranges or ())
        return cls.among(names)

    def __len__(self) -> int:
        return len(self.names)

    def columns(self, spellings: Iterable[str]) -> Ints:
        return np.fromiter(map(self._columns.__getitem__, spellings), np.int64)

    def encode(
        self,
        scans: Sequence[Signals],
        ages_ms: Sequence[Ages | None] = (),
        ranges: Sequence[Ranges | None] = (),
    ) -> Readings:
        rows, columns, dbm = self._flattened(scans)
        age_s = _ages_s(scans, ages_ms, rows) if any(ages_ms) else None
        readings = Readings.normalised(len(scans), rows, columns, dbm, age_s)
        if not any(ranges):
            return readings
        measured = self._flattened([one or {} for one in ranges])
        return readings.with_ranges(RangeReadings.normalised(len(scans), *measured))

    def readings_of(self, scans: Sequence[Scan]) -> Readings:
        return self.encode(
            [scan.signals() for scan in scans],
            [scan.reading_ages_ms for scan in scans],
            [scan.ranges for scan in scans],
        )

    def _flattened(self, scans: Sequence[Signals]) -> tuple[Ints, Ints, Floats]:
        """Each reading's row, column and value."""
        rows = np.arange(len(scans)).repeat([*map(len, scans)])
        each = chain.from_iterable(map(dict.values, scans))
        with np.errstate(over="ignore"):  # What overflows is no reading, and is dropped.
            values = np.fromiter(each, np.float32, len(rows))
        return rows, self.columns(chain.from_iterable(scans)), values


def _ages_s(scans: Sequence[Signals], ages_ms: Sequence[Ages | None], rows: Ints) -> Floats:
    """Since each scan's freshest reading. One with no age counts as the freshest."""
    given = [one or {} for one in ages_ms]
    freshest = [min(one.values(), default=0) for one in given]
    each = (
        map(ages.get, signals, repeat(least))
        for signals, ages, least in zip(scans, given, freshest, strict=True)
    )
    age_ms = np.fromiter(chain.from_iterable(each), np.float64, len(rows))
    return np.asarray((age_ms - np.array(freshest)[rows]) / 1000, np.float32)
