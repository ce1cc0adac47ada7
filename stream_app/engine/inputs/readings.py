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

    @classmethod
    def normalised(cls, scans: int, rows: Ints, columns: Ints, dbm: Floats) -> Self:
        """Only real readings, in column order, with the strongest for each access point."""
        heard = (dbm < 0) & (dbm > SILENT_DBM) & (columns >= UNKNOWN)
        if not heard.all():
            rows, columns, dbm = rows[heard], columns[heard], dbm[heard]
        # One sort of packed keys is several times quicker than sorting by three arrays.
        weakness = np.ceil(dbm * -_KEY_STEPS_PER_DB).astype(np.int64)
        keys = np.sort((rows << _COLUMN_BITS | columns - UNKNOWN) << _LEVEL_BITS | weakness)
        slots = keys >> _LEVEL_BITS
        columns = (slots & (1 << _COLUMN_BITS) - 1) + UNKNOWN
        repeated = (slots[1:] == slots[:-1]) & (columns[1:] != UNKNOWN)
        if repeated.any():
            first = np.concatenate([[True], ~repeated])
            keys, columns = keys[first], columns[first]
        starts = np.searchsorted(keys, np.arange(scans + 1) << _COLUMN_BITS + _LEVEL_BITS)
        weakness = keys & (1 << _LEVEL_BITS) - 1
        return cls(starts, columns, np.divide(weakness, -_KEY_STEPS_PER_DB, dtype=np.float32))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            starts_of(np.concatenate([part.counts for part in parts])),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.dbm for part in parts]),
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

    def take(self, scans: Ints) -> "Readings":
        counts = self.counts[scans]
        starts = starts_of(counts)
        picked = np.repeat(self.starts[scans] - starts[:-1], counts) + np.arange(starts[-1])
        return Readings(starts, self.columns[picked], self.dbm[picked])

    def split(self, size: int) -> Iterator["Readings"]:
        for first in range(0, len(self), size):
            starts = self.starts[first : first + size + 1]
            span = slice(starts[0], starts[-1])
            yield Readings(starts - starts[0], self.columns[span], self.dbm[span])

    def keep(self, readings: Mask) -> "Readings":
        if readings.all():
            return self
        return Readings(
            starts_of(readings)[self.starts], self.columns[readings], self.dbm[readings]
        )

    def known(self) -> "Readings":
        return self.keep(self.columns != UNKNOWN)

    def hashes(self, keys: Hashes) -> Hashes:
        """One for each scan, from its levels and a key for each reading's access point."""
        totals = np.zeros(len(keys) + 1, np.uint64)
        np.cumsum(mix_bits(keys * _HASH_MULTIPLIER + self.dbm.view(np.uint32)), out=totals[1:])
        return np.diff(totals[self.starts])

    def renumbered(self, new_columns: Ints) -> "Readings":
        return Readings.normalised(len(self), self.rows, new_columns[self.columns], self.dbm)


def mix_bits(values: Hashes) -> Hashes:
    """Scrambles the bits, so that sums of different values do not coincide."""
    values = (values ^ values >> np.uint64(32)) * _HASH_MULTIPLIER
    return values ^ values >> np.uint64(29)
