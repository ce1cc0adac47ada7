"""Anchors whose ranges no longer agree with the others', as when one has been moved."""

import numpy as np

from stream_app.engine.arrays import Floats, Ints
from stream_app.engine.drift.coverage import squares_of
from stream_app.engine.fixes import Fixes
from stream_app.engine.inputs.ranges import RangeReadings
from stream_app.engine.inputs.sparse_rows import mix_bits

SPOT_M = 2.0
"""Each spot has one vote, so that a tag that lies behind a cupboard all day has no more."""
SPOTS_KEPT = 64
"""For each anchor. Spots share these by a hash, and the latest range has the vote."""
FEWEST_SPOTS = 8
"""One obstacle can shade most of fewer."""
ODD_IN_SCATTERS = 3.0
"""A range is odd if it is this many times the anchor's usual scatter from what its fix implies."""
ODD_SHARE = 0.5
"""Of the spots. Blocked paths make far fewer odd."""


class RangeVotes:
    def __init__(self, access_points: int) -> None:
        self._has_voted = np.zeros((access_points, SPOTS_KEPT), bool)
        self._is_odd = self._has_voted.copy()

    def observe(self, ranges: RangeReadings, scaled_residuals: Floats, fixes: Fixes) -> None:
        known = ~np.isnan(scaled_residuals)
        scans = ranges.rows[known]
        spots = squares_of(fixes.cell[scans], fixes.metres[scans], SPOT_M)
        at = ranges.columns[known], mix_bits(spots.astype(np.uint64)) % SPOTS_KEPT
        self._has_voted[at] = True
        self._is_odd[at] = np.abs(scaled_residuals[known]) > ODD_IN_SCATTERS

    def moved(self) -> Ints:
        """Their columns."""
        spots, odd = self._has_voted.sum(axis=1), self._is_odd.sum(axis=1)
        return np.flatnonzero((spots >= FEWEST_SPOTS) & (odd > ODD_SHARE * spots))
