"""Where each access point is heard best, so that its silence there can be told from no visits."""

from typing import NamedTuple

import numpy as np

from stream_app.engine.arrays import Arrays, Floats, Ints, Mask
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.inputs.sparse_rows import UNKNOWN, SparseRows

SQUARE_M = 10
"""About the area in which an access point is heard reliably, and wider than a usual error."""
PRIOR_MISSES = 2
"""Added to a square's scans, so that one with few does not seem to hear an access point always."""
MISSED_HEARINGS = 10
"""An access point has vanished once it should have been heard this often, and was not."""
FEWEST_JUDGED = 10
"""Access points, or most of a small site's. Among fewer, one that is missed is a large share."""
RANGE_PEAKS = "range_"
"""Starts the names of the arrays that say where each anchor gives ranges best."""
_BITS = 20
"""For each of a square's two coordinates, in the number that names it."""


def squares_of(cell: Ints, metres: Floats, width_m: float = SQUARE_M) -> Ints:
    across, along = (np.floor(metres.T / width_m).astype(np.int64)) % (1 << _BITS)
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
    def of(cls, readings: SparseRows, square_of_scan: Ints, access_points: int) -> "CoveragePeaks":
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


def peak_arrays(readings: Readings, square_of_scan: Ints, access_points: int) -> Arrays:
    """For a model's `survey_arrays`."""
    arrays = CoveragePeaks.of(readings, square_of_scan, access_points)._asdict()
    if readings.ranges:
        scans = np.flatnonzero(readings.ranges.counts)
        peaks = CoveragePeaks.of(readings.ranges.take(scans), square_of_scan[scans], access_points)
        arrays |= {RANGE_PEAKS + name: array for name, array in peaks._asdict().items()}
    return arrays


class MissedHearings:
    """Counts the visits to each access point's peak since it last gave one kind of reading."""

    def __init__(self, survey_arrays: Arrays, prefix: str, access_points: int) -> None:
        nowhere = np.zeros(access_points, np.int64)
        square, self._rate = (
            survey_arrays.get(prefix + name, nowhere) for name in CoveragePeaks._fields
        )
        self._squares, self._peak_square = np.unique(square, return_inverse=True)
        self._visits = np.zeros(len(self._squares), np.int64)
        self._visits_when_heard = nowhere.copy()

    def observe(self, readings: SparseRows, squares: Ints, located: Mask) -> int:
        """Returns how many readings were known. A scan with none of this kind is no visit."""
        squares = squares[located & (readings.counts > 0)]
        at = self._squares.searchsorted(squares).clip(max=len(self._squares) - 1)
        np.add.at(self._visits, at[self._squares[at] == squares], 1)
        heard = readings.columns[readings.columns != UNKNOWN]
        self._visits_when_heard[heard] = self._visits[self._peak_square[heard]]
        return len(heard)

    def vanished(self, most: int) -> Ints:
        """The columns that are missed most."""
        missed = self._missed()
        return np.argsort(-missed)[: min(most, (missed >= MISSED_HEARINGS).sum())]

    @property
    def surveyed(self) -> int:
        """How many access points gave the survey this kind of reading."""
        return int(np.count_nonzero(self._rate))

    def vanished_share(self) -> float:
        """Of those whose peaks have had visits enough to tell, so traffic need not cover the site.

        Each weighs its rate squared, since a survey holds many faint ones that come and go.
        """
        is_judged = self._visits[self._peak_square] * self._rate >= MISSED_HEARINGS
        if is_judged.sum() < min(FEWEST_JUDGED, self.surveyed // 2 + 1):
            return 0
        has_vanished = self._missed() >= MISSED_HEARINGS
        return float(np.average(has_vanished[is_judged], weights=self._rate[is_judged] ** 2))

    def _missed(self) -> Floats:
        return np.asarray(
            (self._visits[self._peak_square] - self._visits_when_heard) * self._rate, np.float32
        )
