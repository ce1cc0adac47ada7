"""Grouping a survey's scans into places, and holding places out."""

import numpy as np

from stream_app.engine.readings import Ints, Mask
from trainer.samples import Samples

FINEST_SPACING_M = 1.0


def grid_places(samples: Samples, spacing_m: float) -> Ints:
    """A place number for each scan, in the order of the cells."""
    squares = np.floor(samples.xy / spacing_m).astype(np.int64)
    keys = np.column_stack([samples.cell, squares])
    return np.unique(keys, axis=0, return_inverse=True)[1]


def held_out_places(samples: Samples, share: float, rng: np.random.Generator) -> Mask:
    """Whole places, since scans from one spot are near copies. Each cell keeps at least one."""
    place = grid_places(samples, FINEST_SPACING_M)
    cell_of_place = np.zeros(place.max() + 1, dtype=np.int64)
    cell_of_place[place] = samples.cell
    order = rng.permutation(len(cell_of_place))
    kept = order[np.unique(cell_of_place[order], return_index=True)[1]]
    spare = order[~np.isin(order, kept)]
    return np.isin(place, spare[: max(1, round(share * len(order)))])
