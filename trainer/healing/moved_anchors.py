"""Ranging anchors that have been moved between older labels and newer ones.

Two scans that are d apart have ranges to one anchor that differ by d at most, noise aside: the
triangle inequality. Where most such pairs break it, the older ranges are to another place.
"""

import numpy as np
from scipy.spatial import KDTree

from stream_app.engine.arrays import Doubles, Ints
from stream_app.engine.inputs.ranges import RangeReadings

NEAR_M = 2.0
"""Scans further apart than this bound each other's ranges too loosely."""
FEWEST_PAIRS = 20
"""For one anchor. Among fewer, a blocked path could be most of them."""
MOVED_M = 1.0
"""The median excess over that bound. Noise and a wall or two give under half of this."""


def moved_anchors(
    old: RangeReadings, old_points: Doubles, new: RangeReadings, new_points: Doubles
) -> Ints:
    """Their columns."""
    apart_m, nearest = KDTree(old_points).query(new_points, distance_upper_bound=NEAR_M)
    scans = np.flatnonzero(np.isfinite(apart_m))
    before, after = old.take(nearest[scans]), new.take(scans)
    was, now = (one.columns * len(scans) + one.rows for one in (before, after))
    _, in_before, in_after = np.intersect1d(was, now, assume_unique=True, return_indices=True)
    if not len(in_after):
        return np.zeros(0, np.int64)
    change_m = after.metres[in_after] - before.metres[in_before]
    # Another device adds its own bias to every range.
    excess_m = np.abs(change_m - np.median(change_m)) - apart_m[scans[after.rows[in_after]]]
    columns = after.columns[in_after]
    pairs, broken = np.bincount(columns), np.bincount(columns, excess_m > MOVED_M)
    return np.flatnonzero((pairs >= FEWEST_PAIRS) & (2 * broken > pairs))
