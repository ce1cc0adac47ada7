"""Where each ranging anchor hangs, and its bias and scale, from the ranges that a survey took.

This is trilateration the other way round, by least squares with the loss of Student's t. Priors
settle what the survey cannot, as when it passes an anchor on one side only. They have the same
loss, so that enough ranges overrule a wrong position in a file of anchors.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage, optimize

from stream_app.engine.arrays import Doubles, Ints
from stream_app.engine.model.manifest import Cell
from stream_app.engine.recipes.anchored.likelihood import Kind
from trainer.training.recipes.anchored.links import (
    USUAL_HEIGHT_M,
    Link,
    PlacedAnchor,
    expected,
)
from trainer.training.recipes.anchored.rasters import Raster
from trainer.training.recipes.anchored.spots import SurveyedSpots

FEWEST_SPOTS = 4
"""Three fix a position, and one more its bias. An anchor that was given needs none."""
MOST_SPOTS = 400
"""Of one anchor. More would hardly change its few parameters."""
TAIL = 4.0
"""The degrees of freedom of the loss."""
FIRST_SCALE_M = 0.7
"""Of the noise, until a first fit shows it."""
LEAST_SCALE_M = 0.05
"""A fit to a handful of spots leaves next to nothing over, which says little of the noise."""
SCALE_IN_MEDIANS = 1.5
"""A normal distribution's standard deviation over its median absolute deviation."""
GIVEN_SD_M = 0.5
"""Of a position that was read off a plan."""
UNKNOWN_SD_M = 30.0
"""Of one that was not given."""
HEIGHT_SD_M = 0.7
"""Anchors hang anywhere from a desk to a ceiling."""
BIAS_SD_M = 1.0
"""Of an anchor's own bias, and of what another floor adds to it."""
SLOPE_SD = 0.1
"""Walls and reflections lengthen a range by about this share."""
SEARCHED_SQUARES = 400
"""In the search for a first position."""
SEARCHED_MARGIN_M = 15.0
"""Beyond the spots that heard the anchor."""


def fitted_links(
    spots: SurveyedSpots, cells: Sequence[Cell], given: Sequence[PlacedAnchor]
) -> list[Link]:
    """For each anchor that can be placed, in each cell where it gave a range."""
    by_column, links = {anchor.column: anchor for anchor in given}, []
    for column, (pairs,) in ndimage.value_indices(spots.column).items():
        if len(pairs) >= FEWEST_SPOTS or column in by_column:
            links += _links_of(spots, pairs, cells, by_column.get(int(column)))
    return links


def _links_of(
    spots: SurveyedSpots, pairs: Ints, cells: Sequence[Cell], given: PlacedAnchor | None
) -> list[Link]:
    """The unknowns are x, y, slope and bias, and then each cell's height and added length."""
    heard_in, cell = np.unique(spots.cell[spots.spot[pairs]], return_inverse=True)
    log_chances = _log_chances(spots, pairs, heard_in, cell)
    some = slice(None, None, math.ceil(len(pairs) / MOST_SPOTS))
    xy, ranges_m, cell = spots.xy[spots.spot[pairs[some]]], spots.median[pairs[some]], cell[some]
    if given:
        first = given
    else:
        own_cell = cells[heard_in[log_chances.argmax()]]
        first = PlacedAnchor(0, own_cell, *_searched(xy, ranges_m), USUAL_HEIGHT_M, None)
    heights_m = [abs(first.height_above(cells[number])) for number in heard_in]
    prior = np.array([first.x, first.y, 1, first.bias_m or 0, *heights_m, *[0] * len(heard_in)])
    sds = [GIVEN_SD_M if given else UNKNOWN_SD_M] * 2 + [SLOPE_SD, BIAS_SD_M]
    sds += [HEIGHT_SD_M] * len(heard_in) + [BIAS_SD_M * (len(heard_in) > 1) or 1e-3] * len(heard_in)

    def links(unknowns: Doubles) -> Doubles:
        (x, y, slope, bias_m), (height_m, added_m) = unknowns[:4], unknowns[4:].reshape(2, -1)
        fields = spots.column[pairs[0]], heard_in, x, y, height_m, bias_m + added_m, slope
        return np.column_stack(np.broadcast_arrays(*fields, log_chances))

    def errors_m(unknowns: Doubles) -> Doubles:
        return ranges_m - expected(Kind.RANGE, links(unknowns)[cell], xy)

    def scaled(unknowns: Doubles, scale_m: float) -> Doubles:
        return np.concatenate([errors_m(unknowns) / scale_m, (unknowns - prior) / sds])

    unknowns, scale_m = prior.copy(), FIRST_SCALE_M
    unknowns[3] += np.median(errors_m(prior))
    for _ in range(2):
        unknowns = optimize.least_squares(
            scaled, unknowns, args=(scale_m,), loss="cauchy", f_scale=TAIL**0.5, ftol=1e-4
        ).x
        scale_m = SCALE_IN_MEDIANS * float(np.median(np.abs(errors_m(unknowns))))
        scale_m = max(scale_m, LEAST_SCALE_M, FIRST_SCALE_M * FEWEST_SPOTS / len(xy))
    return [
        Link(int(column), int(number), *law) for column, number, *law in links(unknowns).tolist()
    ]


def _log_chances(spots: SurveyedSpots, pairs: Ints, heard_in: Ints, cell: Ints) -> Doubles:
    """For each cell: the share of its spots that heard the anchor, by the rule of succession."""
    heard = np.bincount(cell, spots.heard[pairs] / spots.scans[spots.spot[pairs]])
    return np.asarray(np.log((heard + 1) / (np.bincount(spots.cell)[heard_in] + 2)))


def _searched(xy: Doubles, ranges_m: Doubles) -> tuple[float, float]:
    """The point of a grid whose distances differ from the ranges most evenly."""
    points = Raster.around(xy, SEARCHED_MARGIN_M, 1.0, SEARCHED_SQUARES).middles()
    errors_m = ranges_m - np.linalg.norm(points[:, None] - xy, axis=2)
    bias_m = np.median(errors_m, axis=1)
    # A bias is seldom large, and a far anchor with a large one would fit any straight corridor.
    cost = np.abs(errors_m - bias_m[:, None]).sum(axis=1) + np.log1p(bias_m**2)
    x, y = points[cost.argmin()].tolist()
    return x, y
