"""Whether new scans sound as surveyed ones do, going by the cosines between their strengths."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from stream_app.engine.arrays import Floats, Ints, Mask
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.frame import Frame
from stream_app.engine.recipes.default.signal import strength
from trainer.scoring.predictions import Predictions
from trainer.surveys.matrices import best_matches, unit_rows
from trainer.surveys.survey import Survey
from trainer.training.holdout import groups_of

SAME_NOVELTY = 1.5
"""Scans with no more are from surveyed places. A corridor 4 m from them has 2 or more."""
LIKE_NOVELTY = 2.5
"""Scans with no more are from those places, on another day perhaps, or from close by."""
CLOSE_BY_IN_RADII = 3.0
"""Close by is within this many of the live version's radii, or the next constant if more."""
LEAST_CLOSE_BY_M = 10.0
"""For sites whose radii are only a metre or two."""
OUT_OF_RANGE_M = 200.0
"""No scan is taken this far from where its access points are heard."""
MOST_COMPARED = 500
"""Scans whose nearest match is looked for, which is enough for a median."""


@dataclass(frozen=True)
class OlderScans:
    """Those that the live version has learned, with which each part of the new ones is compared."""

    survey: Survey
    frame: Frame

    @cached_property
    def _group(self) -> Ints:
        return groups_of(self.survey, self.frame)

    def novelty_of(self, new: Survey) -> float:
        """How unlike these the new scans are, over how unlike each other these groups are.

        A group is a walk, a spot or a visit. Surveyed places have a novelty of about 1.
        """
        old, group = self.survey, self._group
        if not group.any():
            return math.inf
        heard, count = new.readings_for(old.access_points).known(), len(old.access_points)
        # Only by access points that both have, so that an aged site is like itself.
        shared = old.readings.keep(np.isin(old.readings.columns, heard.columns))
        known, some = _unit_strengths(shared, count), _spread_out(len(old))

        def of_other_groups(rows: slice, cosines: Floats) -> Floats:
            return np.where(group[some[rows], None] == group, 0, cosines)

        _, among_old = best_matches(known[some], known, 1, of_other_groups)
        _, to_old = best_matches(_unit_strengths(heard, count)[_spread_out(len(new))], known, 1)
        unlike_new, unlike_old = (1 - float(np.median(one)) for one in (to_old, among_old))
        return unlike_new / max(unlike_old, 1e-3)


def is_from_elsewhere(answers: Predictions, scans: Mask, older: OlderScans | None) -> bool:
    """Whether located scans that are labelled beyond the surveyed area were taken within it."""
    error_m, radius_m = (
        float(np.median(one[scans])) for one in (answers.error_m, answers.radius_m)
    )
    if error_m > OUT_OF_RANGE_M:
        return True
    close_by_m = max(LEAST_CLOSE_BY_M, CLOSE_BY_IN_RADII * radius_m)
    if older is None:
        return error_m > close_by_m
    found = older.novelty_of(answers.survey.take(np.flatnonzero(scans)))
    return found <= (LIKE_NOVELTY if error_m > close_by_m else SAME_NOVELTY)


def _spread_out(count: int) -> Ints:
    return np.arange(0, count, -(-count // MOST_COMPARED))


def _unit_strengths(readings: Readings, access_points: int) -> sparse.csr_array:
    return unit_rows(readings, access_points, strength(readings.dbm))
