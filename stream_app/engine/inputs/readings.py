"""A batch of scans as sparse arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stream_app.engine.arrays import Floats, Hashes, Ints, Mask, starts_of

UNKNOWN = -1
"""The column of an access point that was heard but is not in the model."""
SILENT_DBM = -150
"""No radio hears this little: it and anything below it are stand-ins for 'not heard'."""

# A reading's sort key has, from its high bits down, its scan, its column and its level.
_COLUMN_BITS = 24
_LEVEL_BITS = 16
_KEY_STEPS_PER_DB = 256
"""16 bits then reach -256 dBm, and keep more digits than any radio reports."""
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
"""2⁶⁴ over the golden ratio, as in Fibonacci hashing."""


@dataclass(frozen=True)
class Readings:
    """Compressed sparse rows (CSR): scan i has the readings from starts[i] up to starts[i + 1]."""

    starts: Ints
    columns: Ints
    dbm: Floats
    age_s: Floats | None = None
    """How much older each is than its scan's freshest. None stands for all zeros."""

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
        keys, age_s = np.sort(keys), None if age_s is None else age_s[keys.argsort()]
        slots = keys >> _LEVEL_BITS
        columns = (slots & (1 << _COLUMN_BITS) - 1) + UNKNOWN
        repeated = (slots[1:] == slots[:-1]) & (columns[1:] != UNKNOWN)
        if repeated.any():
            first = np.concatenate([[True], ~repeated])
            keys, columns, age_s = keys[first], columns[first], _at(age_s, first)
        starts = np.searchsorted(keys, np.arange(scans + 1) << _COLUMN_BITS + _LEVEL_BITS)
        weakness = keys & (1 << _LEVEL_BITS) - 1
        dbm = np.divide(weakness, -_KEY_STEPS_PER_DB, dtype=np.float32)
        return cls(starts, columns, dbm, age_s)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        has_ages = any(part.age_s is not None for part in parts)
        return cls(
            starts_of(np.concatenate([part.counts for part in parts])),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.dbm for part in parts]),
            np.concatenate([part.ages_or_zeros() for part in parts]) if has_ages else None,
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def counts(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def rows(self) -> Ints:
        """The scan that each reading belongs to."""
        return np.repeat(np.arange(len(self)), self.counts)

    def ages_or_zeros(self) -> Floats:
        return np.zeros_like(self.dbm) if self.age_s is None else self.age_s

    def take(self, scans: Ints) -> "Readings":
        counts = self.counts[scans]
        starts = starts_of(counts)
        picked = np.repeat(self.starts[scans] - starts[:-1], counts) + np.arange(starts[-1])
        return self._picked(starts, picked)

    def split(self, size: int) -> Iterator["Readings"]:
        for first in range(0, len(self), size):
            starts = self.starts[first : first + size + 1]
            yield self._picked(starts - starts[0], slice(starts[0], starts[-1]))

    def keep(self, readings: Mask) -> "Readings":
        if readings.all():
            return self
        return self._picked(starts_of(readings)[self.starts], readings)

    def known(self) -> "Readings":
        return self.keep(self.columns != UNKNOWN)

    def hashes(self, keys: Hashes) -> Hashes:
        """One for each scan, from its levels and a key for each reading's access point."""
        totals = np.zeros(len(keys) + 1, np.uint64)
        np.cumsum(mix_bits(keys * _HASH_MULTIPLIER + self.dbm.view(np.uint32)), out=totals[1:])
        return np.diff(totals[self.starts])

    def renumbered(self, new_columns: Ints) -> "Readings":
        columns = new_columns[self.columns]
        return Readings.normalised(len(self), self.rows, columns, self.dbm, self.age_s)

    def _picked(self, starts: Ints, which: Ints | Mask | slice) -> "Readings":
        return Readings(starts, self.columns[which], self.dbm[which], _at(self.age_s, which))


def _at(age_s: Floats | None, which: Ints | Mask | slice) -> Floats | None:
    return None if age_s is None else age_s[which]


def mix_bits(values: Hashes) -> Hashes:
    """Scrambles the bits, so that sums of different values do not coincide."""
    values = (values ^ values >> np.uint64(32)) * _HASH_MULTIPLIER
    return values ^ values >> np.uint64(29)
