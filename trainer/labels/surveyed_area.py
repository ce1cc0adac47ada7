"""Where a version has been surveyed. Elsewhere its answers say little about a label."""

import numpy as np
from scipy.spatial import KDTree

from stream_app.engine.arrays import Floats, Ints, Mask
from stream_app.engine.engine import Engine
from trainer.surveys.points import apart_by_cell
from trainer.surveys.requirements import LARGEST_SITE_M
from trainer.surveys.survey import Survey

LEAST_SURVEYED_REACH_M = 2.0
"""A point this near to a place is surveyed: a corridor's width, and a label's own slack."""


class SurveyedArea:
    """All that lies within reach of a place: as far as places usually are from each other."""

    def __init__(self, engine: Engine) -> None:
        self._places = KDTree(apart_by_cell(*(one.numpy() for one in engine.places)))
        # To the second neighbour, as `PlaceClusters` has it. Several places may share a spot.
        spots = np.unique(self._places.data.round(), axis=0)
        gaps = KDTree(spots).query(spots, 3, distance_upper_bound=LARGEST_SITE_M)[0][:, 2]
        gaps = gaps[np.isfinite(gaps)]
        self._reach_m = max(LEAST_SURVEYED_REACH_M, float(np.median(gaps)) if len(gaps) else 0)

    def holds(self, metres: Floats, cell: Ints) -> Mask:
        return np.asarray(self._places.query(apart_by_cell(metres, cell))[0] <= self._reach_m)

    def nearest_within(self, metres: Floats, cell: Ints) -> Floats:
        """Each point that lies outside it, moved to the nearest place."""
        nearest = self._places.data[self._places.query(apart_by_cell(metres, cell))[1], :2]
        return np.where(self.holds(metres, cell)[:, None], metres, nearest.astype(np.float32))


def in_surveyed_area(survey: Survey, live: Engine) -> Mask:
    """Each label is of a place, or for zones alone of a zone, that the version has learned."""
    manifest = live.manifest
    if not manifest.has_coordinates:
        known = set(manifest.zones)
        return np.array([zone in known for zone in survey.zone])
    metres = manifest.frame.to_metres(survey.xy)
    return SurveyedArea(live).holds(metres, survey.cell_among(manifest.cells))
