"""Where the survey ends. A scan from beyond it is put at the nearest place on its edge."""

import numpy as np
import shapely

from stream_app.engine.arrays import Floats, Ints

EDGE_WEIGHT = 1.1
"""Log odds of being from beyond the survey, for each factor of e nearer to its edge. It was set
together with the weights of unfamiliarity."""
EDGE_WIDTH_IN_EXTENTS = 0.05
"""Places that are within about this of the edge are all on it."""
BEYOND_IN_EXTENTS = 1.5
"""Where a fifth of a site was left out, nine in ten of its scans were within this of the answer."""
BEYOND_RANGE_M = (20, 80)
"""A small site is still heard from the rooms around it, and no site from much further off."""


def extent_m(xy: Floats) -> float:
    """Places' mean distance from the site's origin."""
    return max(1, float(np.linalg.norm(xy, axis=1).mean()))


def edge_log_odds(xy: Floats, building: Ints) -> Floats:
    """For each place, by its depth within the convex hull of its building's."""
    depth_m, width_m = np.zeros(len(xy)), EDGE_WIDTH_IN_EXTENTS * extent_m(xy)
    for number in np.unique(building):
        points = shapely.points(xy[building == number])
        # The margin makes a polygon even of one corridor's places.
        hull = shapely.multipoints(points).convex_hull.buffer(width_m)
        depth_m[building == number] = shapely.distance(hull.exterior, points)
    return np.asarray(-EDGE_WEIGHT * np.log(depth_m / width_m), np.float32)


def beyond_radius_m(xy: Floats) -> float:
    """For a scan that may be from beyond these places."""
    return float(np.clip(BEYOND_IN_EXTENTS * extent_m(xy), *BEYOND_RANGE_M))
