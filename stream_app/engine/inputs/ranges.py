"""A batch's measured distances to anchors, as sparse arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from schemas.scan import LONGEST_RANGE_M
from stream_app.engine.arrays import Floats, Hashes, Ints, starts_of
from stream_app.engine.inputs.sparse_rows import UNKNOWN, Selection, SparseRows, mix_bits


@dataclass(frozen=True)
class RangeReadings(SparseRows):
    """An anchor's range has the same column as its signal."""

    metres: Floats

    @classmethod
    def normalised(cls, scans: int, rows: Ints, columns: Ints, metres: Floats) -> Self:
        """Only real readings, in column order, with the shortest for each anchor."""
        real = np.flatnonzero((np.abs(metres) <= LONGEST_RANGE_M) & (columns >= UNKNOWN))
        order = real[np.lexsort((metres[real], columns[real], rows[real]))]
        rows, columns = rows[order], columns[order]
        first = np.ones(len(order), bool)
        first[1:] = (np.diff(rows) != 0) | (np.diff(columns) != 0) | (columns[1:] == UNKNOWN)
        starts = np.searchsorted(rows[first], np.arange(scans + 1))
        return cls(starts, columns[first], metres[order[first]] + np.float32(0))  # No minus zero.

    @classmethod
    def empty(cls, scans: int) -> Self:
        return cls(np.zeros(scans + 1, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            starts_of(np.concatenate([part.counts for part in parts])),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.metres for part in parts]),
        )

    def hashes(self, column_keys: Hashes | None = None) -> Hashes:
        """0 for a scan with none, and never what signals of the same values give."""
        return mix_bits(self._hashes(self.metres, column_keys))

    def renumbered(self, new_columns: Ints) -> Self:
        return self.normalised(len(self), self.rows, new_columns[self.columns], self.metres)

    def _picked(self, starts: Ints, which: Selection) -> Self:
        return type(self)(starts, self.columns[which], self.metres[which])
