"""Grouping a survey's scans into places, at a spacing that the survey itself suggests."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from stream_app.engine.arrays import Doubles, Floats, Ints, starts_of
from trainer.surveys.matrices import unit_rows
from trainer.surveys.points import CELLS_APART_M, apart_by_cell
from trainer.training.samples import Samples

FINEST_SPACING_M = 1.25
"""Signals vary more by chance than by position over less than this."""
PLACES_PER_ERROR = 3
"""Places are this many times as close as signals can tell scans apart,
so that they add little error."""
NEIGHBOURS = 24
"""Kept for each place: on a square grid, about those within two steps."""
SAMPLED_SCANS = 400
"""Enough for a steady median, and each is compared with the whole survey."""


def grid_places(samples: Samples, spacing_m: float) -> Ints:
    """A place number for each scan."""
    squares = np.floor((samples.xy - samples.xy.min(axis=0)) / spacing_m).astype(np.int64)
    keys = samples.cell << 40 | squares[:, 0] << 20 | squares[:, 1]
    return np.unique(keys, return_inverse=True)[1]


def zone_places(samples: Samples) -> Ints:
    """The same where there are no coordinates. A zone's name may repeat in another cell."""
    return np.unique(samples.cell << 32 | samples.zone, return_inverse=True)[1]


def spacing_for(samples: Samples, group: Ints, rng: np.random.Generator) -> float:
    """A fraction of what signals can tell apart: the usual distance to a scan's best match.

    The match comes from another group, such as another walk, so that it is no near copy.
    """
    readings = samples.readings
    signal = np.square(readings.dbm - readings.dbm.min() + 1)
    scans = unit_rows(readings, int(readings.columns.max()) + 1, signal)
    sampled = rng.permutation(len(samples))[:SAMPLED_SCANS]
    cosines = scans[sampled] @ scans.T
    cosines.data[np.repeat(group[sampled], np.diff(cosines.indptr)) == group[cosines.indices]] = 0
    distances = samples.take(sampled).errors(samples.xy[cosines.argmax(axis=1)])
    return max(FINEST_SPACING_M, float(np.median(distances)) / PLACES_PER_ERROR)


@dataclass(frozen=True)
class PlaceClusters:
    of_scan: Ints
    scans: Ints
    """The scans of each place in turn, by device and then by time."""
    starts: Ints
    xy: Floats
    cell: Ints
    neighbours: Ints
    """The nearest places in the cell, itself first. A small cell's rows are filled with itself."""
    distances: Doubles
    """To each neighbour, and infinite for what only fills a row."""
    gap_m: float
    """The usual distance between neighbouring places."""

    @classmethod
    def of(cls, samples: Samples, spacing_m: float) -> Self:
        of_scan = grid_places(samples, spacing_m)
        counts = np.bincount(of_scan)
        starts = starts_of(counts)
        scans = np.lexsort([samples.time_s, samples.device, of_scan])
        xy = np.column_stack([np.bincount(of_scan, axis) / counts for axis in samples.xy.T])
        cell = samples.cell[scans[starts[:-1]]]
        points = apart_by_cell(xy, cell)
        distances, neighbours = KDTree(points).query(
            points, NEIGHBOURS, distance_upper_bound=CELLS_APART_M / 2
        )
        neighbours = np.where(np.isinf(distances), neighbours[:, :1], neighbours)
        # To the second neighbour: the first may be the rest of a spot that the grid cut.
        gaps = distances[:, 2][np.isfinite(distances[:, 2])]
        gap_m = max(float(np.median(gaps)) if len(gaps) else spacing_m, FINEST_SPACING_M)
        return cls(
            of_scan, scans, starts, xy.astype(np.float32), cell, neighbours, distances, gap_m
        )

    @classmethod
    def of_zones(cls, samples: Samples) -> Self:
        """With no coordinates, a place is a zone in one cell, and it has no neighbours."""
        of_scan = zone_places(samples)
        starts = starts_of(np.bincount(of_scan))
        scans = np.lexsort([samples.time_s, samples.device, of_scan])
        cell = samples.cell[scans[starts[:-1]]]
        neighbours = np.repeat(np.arange(len(cell))[:, None], NEIGHBOURS, axis=1)
        distances = np.full(neighbours.shape, np.inf)
        distances[:, 0] = 0
        xy = np.zeros((len(cell), 2), np.float32)
        return cls(of_scan, scans, starts, xy, cell, neighbours, distances, FINEST_SPACING_M)

    def __len__(self) -> int:
        return len(self.cell)

    @property
    def counts(self) -> Ints:
        return np.diff(self.starts)

    def some_scan(self, places: Ints, rng: np.random.Generator) -> Ints:
        return self.scans[rng.integers(self.starts[places], self.starts[places + 1])]
