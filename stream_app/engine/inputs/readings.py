"""A batch of scans as sparse arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stream_app.engine.arrays import Floats, Hashes, Ints, Mask, starts_of
from stream_app.engine.inputs.ranges import RangeReadings
from stream_app.engine.inputs.sparse_rows import UNKNOWN, Selection, SparseRows

MIN_KNOWN_ACCESS_POINTS = 2
"""With a signal, or else with a range. One gives a distance at best, and may have moved."""
SILENT_DBM = -150
"""No radio hears this little: it and anything below it are stand-ins for 'not heard'."""

# A reading's sort key has, from its high bits down, its scan, its column and its level.
_COLUMN_BITS = 24
_LEVEL_BITS = 16
_KEY_STEPS_PER_DB = 256
"""16 bits then reach -256 dBm, and keep more digits than any radio reports."""


@dataclass(frozen=True)
class Readings(SparseRows):
    """Its rows, counts and columns are those of the signals. Ranges have their own."""

    dbm: Floats
    age_s: Floats | None = None
    """How much older each is than its scan's freshest. None stands for all zeros."""
    ranges: RangeReadings | None = None
    """None if no scan has one, so that a site with none pays nothing for them."""

    @classmethod
    def normalised(
        cls, scans: int, rows: Ints, columns: Ints, dbm: Floats, age_s: Floats | None = None
    ) -> Self:
        """Only real readings, in column order, with the strongest for each access point."""
        heard = (dbm < 0) & (dbm > SILENT_DBM) & (columns >= UNKNOWN)
        if not heard.all():
            rows, columns, dbm, age_s = rows[heard], columns[heard], dbm[heard], _at(age_s, heard)
        # One sort of packed keys is several times quicker than sorting by three arrays.
        weakness = np.ceil(dbm * -_KEY_STEPS_PER_DB).astype(np.int64)
        keys = (rows << _COLUMN_BITS | columns - UNKNOWN) << _LEVEL_BITS | weakness
        if age_s is None:
            keys.sort()
        else:
            order = keys.argsort()
            keys, age_s = keys[order], age_s[order]
        slots = keys >> _LEVEL_BITS
        columns = (slots & (1 << _COLUMN_BITS) - 1) + UNKNOWN
        repeated = (slots[1:] == slots[:-1]) & (columns[1:] != UNKNOWN)
        if repeated.any():
            first = np.concatenate([[True], ~repeated])
            keys, columns, age_s = keys[first], columns[first], _at(age_s, first)
        starts = keys.searchsorted(np.arange(scans + 1) << _COLUMN_BITS + _LEVEL_BITS)
        weakness = keys & (1 << _LEVEL_BITS) - 1
        dbm = np.divide(weakness, -_KEY_STEPS_PER_DB, dtype=np.float32)
        return cls(starts, columns, dbm, age_s)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        has_ages = any(part.age_s is not None for part in parts)
        has_ranges = any(part.ranges is not None for part in parts)
        return cls(
            starts_of(np.concatenate([part.counts for part in parts])),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.dbm for part in parts]),
            np.concatenate([part.ages_or_zeros() for part in parts]) if has_ages else None,
            RangeReadings.joined([one.ranges_or_empty() for one in parts]) if has_ranges else None,
        )

    @property
    def most_of_a_kind(self) -> Ints:
        """For each scan, the number of its signals or of its ranges, whichever is greater."""
        return self.counts if self.ranges is None else np.maximum(self.counts, self.ranges.counts)

    def ages_or_zeros(self) -> Floats:
        return np.zeros_like(self.dbm) if self.age_s is None else self.age_s

    def ranges_or_empty(self) -> RangeReadings:
        return RangeReadings.empty(len(self)) if self.ranges is None else self.ranges

    def with_ranges(self, ranges: RangeReadings | None) -> Self:
        if ranges is not None and not len(ranges.metres):
            ranges = None
        return self if ranges is self.ranges else replace(self, ranges=ranges)

    def take(self, scans: Ints) -> Self:
        return super().take(scans).with_ranges(self.ranges and self.ranges.take(scans))

    def split(self, size: int) -> Iterator[Self]:
        parts = super().split(size)
        if self.ranges is None:
            return parts
        return map(type(self).with_ranges, parts, self.ranges.split(size))

    def keep(self, readings: Mask) -> Self:
        """Those signals, and every range."""
        return super().keep(readings).with_ranges(self.ranges)

    def known(self) -> Self:
        return super().known().with_ranges(self.ranges and self.ranges.known())

    def without(self, columns: Ints) -> Self:
        """With neither the signals nor the ranges of these access points."""
        ranges = self.ranges and self.ranges.keep(~np.isin(self.ranges.columns, columns))
        return self.keep(~np.isin(self.columns, columns)).with_ranges(ranges)

    def heard_columns(self) -> Ints:
        """Those with a signal or a range. None may be unknown."""
        columns = np.concatenate([self.columns, self.ranges_or_empty().columns])
        return np.flatnonzero(np.bincount(columns))

    def hashes(self, column_keys: Hashes | None = None) -> Hashes:
        """One for each scan, from its readings and their columns, or a key for each column."""
        hashes = self._hashes(self.dbm, column_keys)
        return hashes if self.ranges is None else hashes + self.ranges.hashes(column_keys)

    def renumbered(self, new_columns: Ints) -> Self:
        columns = new_columns[self.columns]
        signals = self.normalised(len(self), self.rows, columns, self.dbm, self.age_s)
        return signals.with_ranges(self.ranges and self.ranges.renumbered(new_columns))

    def _picked(self, starts: Ints, which: Selection) -> Self:
        return type(self)(starts, self.columns[which], self.dbm[which], _at(self.age_s, which))


def _at(age_s: Floats | None, which: Selection) -> Floats | None:
    return None if age_s is None else age_s[which]
