"""The area that a site's anchors serve, and how much of it the labels have reached."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely
from scipy.spatial import KDTree

from stream_app.engine.arrays import Doubles, Ints, Mask
from stream_app.engine.model.manifest import cell_numbers
from stream_app.engine.zones import NO_ZONE
from trainer.surveys.points import apart_by_cell
from trainer.training.job import Job
from trainer.training.recipes.anchored.links import PlacedAnchor
from trainer.training.recipes.anchored.rasters import Raster

TOGETHER_M = 1.0
"""Anchors that hang this near count as one, as do the networks of one access point."""
LONE_SPACING_M = 15.0
"""Where no floor has two anchors. Offices have an access point about this often."""
WIDEST_SPACING_M = 40.0
"""No indoor radio serves farther, so anchors that are farther apart have no site between them."""
MARGIN_IN_SPACINGS = 0.35
"""Beyond the outermost anchors. Access points hang half a spacing from the walls, and ranging
anchors on them."""
SERVED_IN_SPACINGS = 1.5
"""A point that is farther from every anchor is in a courtyard, or between two wings."""
FINEST_M = 0.5
"""Between places. Zones' borders are drawn to about this."""
MOST_PLACES = 200_000
"""Over all cells, and as if each were a full rectangle. It bounds a model's size."""
MOST_PLACES_IN_A_CELL = 20_000
"""With them, a floor of 200 by 100 m has one in each square metre."""
SURVEYED_IN_SPACINGS = 0.5
"""A place that is this near to a label has been surveyed. A walk along the corridors then does."""
LEAST_SURVEYED_M = 3.0
"""The same, however dense the anchors are."""


@dataclass(frozen=True)
class Footprint:
    """A grid of places that covers it."""

    xy: Doubles
    cell: Ints
    step_m: float
    """The widest of any cell's grid."""
    spacing_m: float
    """The usual distance from an anchor to the next."""

    @classmethod
    def of(cls, job: Job, anchors: Sequence[PlacedAnchor]) -> Self:
        """A floor is marked out by its labels and zones, and by anchors up to one floor away."""
        spacing_m, anchors_xy = spacing_of(anchors), xy_of_placed(anchors)
        buildings = np.array([one.cell.building for one in anchors])
        floors = np.array([one.cell.floor for one in anchors])
        squares = min(MOST_PLACES_IN_A_CELL, MOST_PLACES // len(job.cells))
        margin_m, served_m = MARGIN_IN_SPACINGS * spacing_m, SERVED_IN_SPACINGS * spacing_m
        grids, step_m = [], 0.0
        for number, (building, floor) in enumerate(job.cells):
            near = (buildings == building) & (np.abs(floors - floor) <= 1)
            labelled = np.unique(job.samples.xy[job.samples.cell == number], axis=0)
            marks = np.concatenate([anchors_xy[near], labelled])
            if not len(marks):
                grids.append(marks)
                continue
            outline = shapely.convex_hull(shapely.multipoints(anchors_xy[near])).buffer(margin_m)
            raster = Raster.around(marks, served_m if job.outlines else margin_m, FINEST_M, squares)
            grid, step_m = raster.middles(), max(step_m, raster.step)
            away_m = KDTree(marks).query(grid)[0]
            is_inside = shapely.contains_xy(outline, grid)
            is_inside |= job.outlined_zones(grid, np.full(len(grid), number)) != NO_ZONE
            is_near = away_m < max(margin_m, raster.step)
            grids.append(grid[is_near | (is_inside & (away_m < served_m))])
        cell = np.repeat(np.arange(len(grids)), [*map(len, grids)])
        return cls(np.concatenate(grids), cell, step_m, spacing_m)

    def only(self, places: Mask) -> Self:
        return replace(self, xy=self.xy[places], cell=self.cell[places])

    def surveyed(self, job: Job) -> Mask:
        """For each place, whether there is a label near it."""
        labels = KDTree(apart_by_cell(job.samples.xy, job.samples.cell))
        reach_m = max(SURVEYED_IN_SPACINGS * self.spacing_m, LEAST_SURVEYED_M)
        places = apart_by_cell(self.xy, self.cell)
        return np.asarray(np.isfinite(labels.query(places, distance_upper_bound=reach_m)[0]))


def xy_of_placed(anchors: Sequence[PlacedAnchor]) -> Doubles:
    return np.array([(one.x, one.y) for one in anchors])


def distinct_points(anchors: Sequence[PlacedAnchor]) -> Doubles:
    """One for each group of anchors that hang together, as `apart_by_cell` gives it."""
    cells = [one.cell for one in anchors]
    points = apart_by_cell(xy_of_placed(anchors), cell_numbers(cells, sorted(set(cells))))
    repeats = KDTree(points).query_pairs(TOGETHER_M, output_type="ndarray")[:, 1]
    return np.delete(points, repeats, axis=0)


def spacing_of(anchors: Sequence[PlacedAnchor]) -> float:
    """The mean distance to an anchor's two nearest neighbours on its floor, for the median one."""
    points = distinct_points(anchors)
    gaps_m = KDTree(points).query(points, [2, 3], distance_upper_bound=1e3)[0]
    gaps_m = np.where(np.isinf(gaps_m), gaps_m[:, :1], gaps_m).mean(axis=1)
    gaps_m = gaps_m[np.isfinite(gaps_m)]
    return min(float(np.median(gaps_m)), WIDEST_SPACING_M) if len(gaps_m) else LONE_SPACING_M
