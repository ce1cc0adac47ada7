"""A survey's readings of one kind, gathered by the spots at which they were taken.

Scans from one spot share their multipath, so a spot counts once however long the surveyor stood.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from stream_app.engine.arrays import Doubles, Ints
from stream_app.engine.recipes.anchored.likelihood import NO_LINK, Kind
from trainer.surveys.points import apart_by_cell
from trainer.training.places import grid_places
from trainer.training.recipes.anchored.links import Link
from trainer.training.samples import Samples

SPOT_WIDTH_M = 0.25
"""A few wavelengths. Scans that are farther apart fade independently."""
LEAST_GAP_M = 0.5
"""Labels are seldom truer than this, however dense they are."""
LONE_GAP_M = 2.0
"""Stands for the gap where no cell has enough spots to show one."""


@dataclass(frozen=True)
class SurveyedSpots:
    xy: Doubles
    cell: Ints
    group: Ints
    """Spots of one group, such as one walk, do not vouch for each other."""
    scans: Ints
    # The rest have a row for each pair of a spot and an anchor that was heard there.
    spot: Ints
    column: Ints
    heard: Ints
    """In how many of the spot's scans."""
    median: Doubles
    # And these for each reading.
    pair: Ints
    values: Doubles

    @classmethod
    def of(cls, kind: Kind, samples: Samples, group: Ints | None = None) -> Self:
        """Each scan must have a reading of this kind."""
        ranges = samples.readings.ranges_or_empty()
        rows, values = (
            (ranges, ranges.metres)
            if kind is Kind.RANGE
            else (samples.readings, samples.readings.dbm)
        )
        square = grid_places(samples, SPOT_WIDTH_M)
        group = square if group is None else group
        _, first, spot, scans = np.unique(
            group * len(samples) + square,
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        xy = np.column_stack([np.bincount(spot, axis) / scans for axis in samples.xy.T])
        pairs, pair, heard = np.unique(
            rows.columns * len(scans) + spot[rows.rows], return_inverse=True, return_counts=True
        )
        column, pair_spot = np.divmod(pairs, len(scans))
        doubles = values.astype(np.float64)
        median = np.asarray(ndimage.median(doubles, pair, np.arange(len(pairs))))
        return cls(
            *(xy, samples.cell[first], group[first], scans),
            *(pair_spot, column, heard, median),
            *(pair, doubles),
        )

    def links_among(self, links: Sequence[Link]) -> Ints:
        """Each pair's number among them, or NO_LINK."""
        numbers = {(link.column, link.cell): number for number, link in enumerate(links)}
        keys = zip(self.column.tolist(), self.cell[self.spot].tolist(), strict=True)
        return np.array([numbers.get(key, NO_LINK) for key in keys])

    def gap_m(self) -> float:
        """The usual distance from a spot to the next."""
        points = apart_by_cell(self.xy, self.cell)
        # To the second neighbour: the first may be the rest of a spot that the grid cut.
        gaps = KDTree(points).query(points, [3], distance_upper_bound=1e3)[0]
        gaps = gaps[np.isfinite(gaps)]
        return max(float(np.median(gaps)), LEAST_GAP_M) if len(gaps) else LONE_GAP_M
