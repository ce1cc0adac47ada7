"""Gaussian kernels over a survey's spots, and the choice of the one that predicts best."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from stream_app.engine.arrays import Doubles, Ints
from trainer.training.recipes.anchored.rasters import Raster

WIDTHS_IN_GAPS = (1.0, 0.6, 1.6, 2.5)
"""The first is taken where spots are too few to choose, as is the first strength."""
STRENGTHS = (1.0, 0.1, 0.3, 3.0, 10.0)
"""Of the prior, in spots."""
NEIGHBOURS = 40
"""From which a value is predicted. On a grid, they reach beyond three gaps."""
FEWEST_TO_CHOOSE = 50
"""With fewer values, the choice would fit noise."""
VALUES_AT_ONCE = 10_000
"""Enough to choose by, and it bounds memory."""


class Kernel(NamedTuple):
    raster: Raster
    xy: Doubles
    width_m: float

    def sums(self, values: Doubles | None = None) -> Doubles:
        """Σ k · value at each square, or Σ k."""
        sums = self.raster.sums(self.xy, np.ones(len(self.xy)) if values is None else values)
        width = self.width_m / self.raster.step
        steps = np.arange(-math.ceil(3 * width), math.ceil(3 * width) + 1)
        taps = np.exp(-((steps / width) ** 2) / 2)
        for axis in 0, 1:
            sums = ndimage.correlate1d(sums, taps, axis, mode="constant")
        return sums.ravel()


def best_kernel(
    points: Doubles, group: Ints, values: Doubles, trust: Doubles, gap_m: float
) -> tuple[float, float, Doubles]:
    """Its width and strength, and what it predicts for each value from those of other groups."""
    tree, count = KDTree(points), len(values)
    step = math.ceil(count / VALUES_AT_ONCE)
    parts = [np.arange(first, count, step) for first in range(step)]

    def sums(rows: Ints, widths_m: list[float]) -> dict[float, tuple[Doubles, Doubles]]:
        distances, others = tree.query(points[rows], range(1, min(NEIGHBOURS, count) + 1))
        usable, found = trust[others] * (group[others] != group[rows, None]), {}
        for width_m in widths_m:
            weights = usable * np.exp(-((distances / width_m) ** 2) / 2)
            found[width_m] = (weights * values[others]).sum(axis=1), weights.sum(axis=1)
        return found

    tried = sums(parts[0], [gap_m * width for width in WIDTHS_IN_GAPS])

    def loss(choice: tuple[float, float]) -> float:
        total, weight = tried[choice[0]]
        errors = np.abs(values[parts[0]] - total / (weight + choice[1]))
        return float(errors[trust[parts[0]] > 0].sum()) * (count >= FEWEST_TO_CHOOSE)

    width_m, strength = min(product(tried, STRENGTHS), key=loss)
    predicted = np.empty(count)
    for rows in parts:
        total, weight = sums(rows, [width_m])[width_m]
        predicted[rows] = total / (weight + strength)
    return width_m, strength, predicted
