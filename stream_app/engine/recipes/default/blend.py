"""From the scores of a scan's shortlisted places to one answer.

The blend is a log-linear model. A place has the scores s, and its chance is softmax(w · s) over the
shortlist. One set of weights w gives the cell, and another the point:

    cell     the one whose places have the most chance in all
    median   the geometric median of the places in that cell's building, weighted by their chances
    alpha    sigmoid(bias + slope · log(spread / expected error) + the cell's bias)
    answer   (1 - alpha) · median + alpha · the network's direct estimate

The spread is the places' mean distance from the median, and the expected error is the network's
estimate of its own. So the less sure of the two estimates counts for less.
"""

import math
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from stream_app.engine.arrays import Floats, Ints
from stream_app.engine.recipes.default.radio_map import TILE
from stream_app.engine.recipes.default.scorer import SCORES, ScoredPlaces, softmax
from stream_app.engine.recipes.estimator import Learned
from stream_app.engine.runtime.kernels import Runner, in_kernels, kernel

MEDIAN_STEPS = 3
"""Of Weiszfeld's algorithm. Each is a pass over every place, and the first move the point most."""
MEDIAN_SOFTNESS_M = 1.0
"""Added in quadrature to each distance, so that a place right at the median has a finite weight."""
RULED_OUT = -1e4
"""Added to a logit to make its chance zero."""
_SCORES = len(SCORES)


class BlendOutputs(NamedTuple):
    cell_chances: Floats
    cell: Ints
    place_chances: Floats
    xy: Floats
    confidence: Floats
    """The chance of `cell`."""
    spread_m: Floats
    disagreement_m: Floats
    """From the median to the direct estimate."""


class Blend(NamedTuple):
    """Its few weights are fitted to each site, on scans that the network has not seen."""

    building_of_cell: Ints
    cell_weights: Floats
    place_weights: Floats
    alpha_bias: Floats
    alpha_slope: Floats
    alpha_cell_bias: Floats

    @classmethod
    def of(cls, learned: Learned, runner: Runner) -> Self:
        cells = len(learned.cells)
        lengths = zip(cls._fields, (cells, len(SCORES), len(SCORES), 1, 1, cells), strict=True)
        return cls(*(runner.from_torch(learned.checked(f"blend.{name}", n)) for name, n in lengths))

    def arrays(self) -> dict[str, Tensor]:
        return {f"blend.{name}": torch.from_numpy(one) for name, one in self._asdict().items()}

    def apply(self, scored: ScoredPlaces, runner: Runner) -> BlendOutputs:
        scans, places = scored.x.shape
        blended = BlendOutputs(
            cell_chances=runner.zeros(scans, len(self.building_of_cell)),
            cell=runner.zeros(scans, dtype=np.int64),
            place_chances=runner.zeros(scans, places),
            xy=runner.zeros(scans, 2),
            confidence=runner.zeros(scans),
            spread_m=runner.zeros(scans),
            disagreement_m=runner.zeros(scans),
        )
        runner.run(_blend, scans, self, scored, blended)
        return blended


@kernel
def _blend(first: int, end: int, blend: Blend, scored: ScoredPlaces, out: BlendOutputs) -> None:
    for scan in range(first, end):
        scores, is_place, cells = scored.scores[scan], scored.is_place[scan], scored.cell[scan]
        chances, cell_chances = out.place_chances[scan], out.cell_chances[scan]
        _weigh(scores, blend.cell_weights, chances)
        softmax(chances, is_place)
        for rank in range(len(cells)):
            total = np.float32(0)
            for place in range(TILE):
                total += chances[rank * TILE + place]
            cell_chances[cells[rank]] += total
        cell = cells[0]
        for other in cells:
            cell = other if cell_chances[other] > cell_chances[cell] else cell
        out.cell[scan], out.confidence[scan] = cell, cell_chances[cell]

        # A place on the next floor still says where in the building the device is.
        _weigh(scores, blend.place_weights, chances)
        for rank in range(len(cells)):
            if blend.building_of_cell[cells[rank]] != blend.building_of_cell[cell]:
                for place in range(TILE):
                    chances[rank * TILE + place] += RULED_OUT
        softmax(chances, is_place)
        x, y, spread_m = _geometric_median(chances, scored.x[scan], scored.y[scan])

        log_ratio = math.log(spread_m) - scored.direct_log_error[scan]
        bias = blend.alpha_bias[0] + blend.alpha_cell_bias[cell]
        alpha = sigmoid(bias + blend.alpha_slope[0] * log_ratio)
        across, along = scored.direct_xy[scan, 0] - x, scored.direct_xy[scan, 1] - y
        out.xy[scan, 0], out.xy[scan, 1] = x + alpha * across, y + alpha * along
        out.spread_m[scan], out.disagreement_m[scan] = spread_m, math.sqrt(across**2 + along**2)


@in_kernels
def sigmoid(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


@in_kernels
def _weigh(scores: Floats, weights: Floats, logits: Floats) -> None:
    """A good score never counts against a place: a fit that says so has found a fluke."""
    for at in range(len(logits)):
        logit = np.float32(0)
        for score in range(_SCORES):
            logit += max(weights[score], np.float32(0)) * scores[score, at]
        logits[at] = logit


@in_kernels
def _geometric_median(chances: Floats, x: Floats, y: Floats) -> tuple[float, float, float]:
    """The point with the least expected error, and that error.

    Weiszfeld's algorithm: start at the weighted mean, and take the mean again with each place's
    chance divided by its distance from the last point.
    """
    centre_x = centre_y = error = np.float32(0)
    for at in range(len(chances)):
        centre_x += chances[at] * x[at]
        centre_y += chances[at] * y[at]
    for _ in range(MEDIAN_STEPS):
        total = step_x = step_y = error = np.float32(0)
        for at in range(len(chances)):
            across, along = x[at] - centre_x, y[at] - centre_y
            distance = math.sqrt(across**2 + along**2 + np.float32(MEDIAN_SOFTNESS_M**2))
            weight = chances[at] / distance
            total += weight
            step_x += weight * across
            step_y += weight * along
            error += chances[at] * distance
        centre_x, centre_y = centre_x + step_x / total, centre_y + step_y / total
    return float(centre_x), float(centre_y), float(error)
