"""What a batch's signals and its ranges have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stream_app.engine.arrays import Floats, Hashes, Ints, Mask, starts_of

UNKNOWN = -1
"""The column of an access point that was heard but is not in the model."""
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
"""2⁶⁴ over the golden ratio, as in Fibonacci hashing."""

Selection = Ints | Mask | slice


@dataclass(frozen=True)
class SparseRows(ABC):
    """Compressed sparse rows (CSR): scan i has the readings from starts[i] up to starts[i + 1]."""

    starts: Ints
    columns: Ints

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def counts(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def rows(self) -> Ints:
        """The scan that each reading belongs to."""
        return np.repeat(np.arange(len(self)), self.counts)

    def take(self, scans: Ints) -> Self:
        counts = self.counts[scans]
        starts = starts_of(counts)
        picked = np.repeat(self.starts[scans] - starts[:-1], counts) + np.arange(starts[-1])
        return self._picked(starts, picked)

    def split(self, size: int) -> Iterator[Self]:
        for first in range(0, len(self), size):
            starts = self.starts[first : first + size + 1]
            yield self._picked(starts - starts[0], slice(starts[0], starts[-1]))

    def keep(self, readings: Mask) -> Self:
        if readings.all():
            return self
        return self._picked(starts_of(readings)[self.starts], readings)

    def known(self) -> Self:
        return self.keep(self.columns != UNKNOWN)

    def _hashes(self, values: Floats, column_keys: Hashes | None) -> Hashes:
        keys = self.columns.view(np.uint64) if column_keys is None else column_keys[self.columns]
        totals = np.zeros(len(keys) + 1, np.uint64)
        np.cumsum(mix_bits(keys * _HASH_MULTIPLIER + values.view(np.uint32)), out=totals[1:])
        return np.diff(totals[self.starts])

    @abstractmethod
    def _picked(self, starts: Ints, which: Selection) -> Self: ...


def mix_bits(values: Hashes) -> Hashes:
    """Scrambles the bits, so that sums of different values do not coincide. Zero stays zero."""
    values = (values ^ values >> np.uint64(32)) * _HASH_MULTIPLIER
    return values ^ values >> np.uint64(29)
