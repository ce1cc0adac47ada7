"""The area in which devices are expected, from points that cover it."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from stream_app.engine.arrays import Arrays, Doubles, Floats, Ints
from stream_app.engine.recipes.anchored.estimator import PREFIX
from trainer.training.recipes.anchored.rasters import Raster, prefixed, raster_arrays

MARGIN_M = 20.0
"""No answer is farther than this beyond a cell's outermost place."""
FINEST_M = 0.2
"""Of the area's map. It is well under a corridor's width."""
MOST_SQUARES = 1 << 17
"""Of one cell's map. With them, a floor of 200 by 100 m is mapped to half a metre."""


class Fall(NamedTuple):
    """Of the prior beyond the area, as `Area` has it."""

    power: float = 1.5
    most: float = 10
    """Of its logarithm, so that good readings can place a device where none was expected."""


GENTLE = Fall()


def area_arrays(
    xy: Floats | Doubles,
    cell: Ints,
    cells: int,
    covered_m: float,
    reach_m: float,
    fall: Fall = GENTLE,
) -> Arrays:
    """The points become the model's places, and the area is all within `covered_m` of one.

    Beyond it, the prior falls over about `reach_m`. A cell with no point must have no link.
    """
    rasters, outside_m, nearest = [], [], []
    for number in range(cells):
        if len(places := np.flatnonzero(cell == number)):
            rasters.append(Raster.around(xy[places], MARGIN_M, FINEST_M, MOST_SQUARES))
        else:
            rasters.append(Raster())
            places = np.zeros(1, np.int64)
        distances_m, found = KDTree(xy[places]).query(rasters[-1].middles())
        outside_m.append((distances_m - covered_m).clip(min=0))
        nearest.append(places[found])
    area = raster_arrays(rasters) | {
        "outside_m": np.concatenate(outside_m, dtype=np.float32),
        "place": np.concatenate(nearest, dtype=np.int32),
        "reach_m": np.array(reach_m, np.float32),
        "fall": np.array(fall, np.float32),
    }
    places_arrays: Arrays = {"xy": xy.astype(np.float32), "cell": cell}
    return prefixed(f"{PREFIX}area.", area) | prefixed(f"{PREFIX}places.", places_arrays)
