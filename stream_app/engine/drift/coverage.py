"""Where each access point is heard best, so that its silence there can be told from no visits."""

from typing import NamedTuple

import numpy as np

from stream_app.engine.arrays import Floats, Ints
from stream_app.engine.inputs.readings import Readings

SQUARE_M = 10
"""About the area in which an access point is heard reliably, and wider than a usual error."""
PRIOR_MISSES = 2
"""Added to a square's scans, so that one with few does not seem to hear an access point always."""
_BITS = 20
"""For each of a square's two coordinates, in the number that names it."""


def squares_of(cell: Ints, metres: Floats) -> Ints:
    across, along = (np.floor(metres.T / SQUARE_M).astype(np.int64)) % (1 << _BITS)
    return np.asarray((cell << _BITS | across) << _BITS | along)


def squares_of_zones(cell: Ints, place: Ints) -> Ints:
    """Where there are no coordinates, each zone stands for a square."""
    return cell << 2 * _BITS | place


def cell_of_square(square: Ints) -> Ints:
    return square >> 2 * _BITS


class CoveragePeaks(NamedTuple):
    """For each access point, the square of floor where the survey heard it most reliably."""

    square: Ints
    rate: Floats
    """The share of the square's scans that heard it, a little less for a square with few."""

    @classmethod
    def of(cls, readings: Readings, square_of_scan: Ints, access_points: int) -> "CoveragePeaks":
        squares, square, scans = np.unique(square_of_scan, return_inverse=True, return_counts=True)
        pairs, heard = np.unique(
            readings.columns * len(squares) + square[readings.rows], return_counts=True
        )
        column, square = np.divmod(pairs, len(squares))
        rate = heard / (scans[square] + PRIOR_MISSES)
        order = np.lexsort([rate, column])
        best = order[np.diff(column[order], append=-1) != 0]
        peaks = cls(np.zeros(access_points, np.int64), np.zeros(access_points, np.float32))
        peaks.square[column[best]], peaks.rate[column[best]] = squares[square[best]], rate[best]
        return peaks
