"""Laying out the small maps that `Rasters` looks points up in."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from stream_app.engine.arrays import Arrays, Doubles, Floats, starts_of


class Raster(NamedTuple):
    """By default it is one square, whose value then holds everywhere."""

    left: float = 0
    bottom: float = 0
    step: float = 1
    columns: int = 1
    rows: int = 1

    @classmethod
    def around(cls, xy: Floats | Doubles, margin_m: float, finest_m: float, squares: int) -> Self:
        """It is as fine as about that many squares allow."""
        low, size = xy.min(axis=0) - margin_m, np.ptp(xy, axis=0) + 2 * margin_m
        step = max(finest_m, math.sqrt(size.prod() / squares))
        (left, bottom), (columns, rows) = low.tolist(), np.ceil(size / step).astype(int).tolist()
        return cls(left, bottom, step, columns, rows)

    @property
    def size(self) -> int:
        return self.columns * self.rows

    def middles(self) -> Doubles:
        along, across = np.divmod(np.arange(self.size), self.columns)
        return np.asarray((np.column_stack([across, along]) + 0.5) * self.step + self[:2])

    def sums(self, xy: Doubles, values: Doubles) -> Doubles:
        """Of the values in each square, by row and column. Points beyond it are left out."""
        across, along = np.floor((xy - self[:2]) / self.step).astype(np.int64).T
        within = (across >= 0) & (across < self.columns) & (along >= 0) & (along < self.rows)
        sums = np.bincount((along * self.columns + across)[within], values[within], self.size)
        return sums.reshape(self.rows, self.columns).astype(np.float64)


def raster_arrays(rasters: Sequence[Raster]) -> Arrays:
    starts = starts_of(np.array([raster.size for raster in rasters]))
    return {"frames": np.array(rasters, np.float32), "starts": starts[:-1]}


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}
