"""Labels as points in one space, in which only those of one cell are near each other."""

import numpy as np

from stream_app.engine.arrays import Doubles, Floats, Ints

CELLS_APART_M = 1e6
"""Further than any site is wide."""


def apart_by_cell(xy: Floats | Doubles, cell: Ints) -> Doubles:
    return np.column_stack([xy, cell * CELLS_APART_M])
