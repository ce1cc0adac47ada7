"""Where each ranging anchor hangs, and its bias and scale, from the ranges that a survey took.

This is trilateration the other way round, by least squares with the loss of Student's t. Priors
settle what the survey cannot, as when it passes an anchor on one side only. They have the same
loss, so that enough ranges overrule a wrong position in a file of anchors.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage, optimize

from stream_app.engine.arrays import Doubles, Ints
from stream_app.engine.model.manifest import Cell
from stream_app.engine.recipes.anchored.likelihood import NO_LINK, Kind
from trainer.training.recipes.anchored.links import (
    USUAL_HEIGHT_M,
    Link,
    PlacedAnchor,
    expected,
)
from trainer.training.recipes.anchored.rasters import Raster
from trainer.training.recipes.anchored.spots import SurveyedSpots

MOST_SPOTS = 400
"""Of one anchor. More would hardly change its few parameters."""
TAIL = 4.0
"""The degrees of freedom of the loss."""
FIRST_SCALE_M = 0.7
"""Of the noise, until a first fit shows it."""
LEAST_SCALE_M = 0.05
"""No label is truer."""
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
USUAL_SLOPE = 1.05
"""Between UWB's 1, and the 1.1 to which walls and reflections stretch WiFi RTT."""
SLOPE_SD = 0.1
"""About that."""
FLOOR_ADDS_M = 0.5
"""To a range, for each floor that it crosses."""
SEARCHED_SQUARES = 400
"""In the search for a first position."""
SEARCHED_MARGIN_M = 15.0
"""Beyond the spots that heard the anchor."""


def fitted_links(
    spots: SurveyedSpots, cells: Sequence[Cell], given: Sequence[PlacedAnchor], fewest_spots: int
) -> list[Link]:
    """For each anchor that enough spots heard, in each cell where it gave a range."""
    by_column, links = {anchor.column: anchor for anchor in given}, []
    for column, (pairs,) in ndimage.value_indices(spots.column).items():
        if len(pairs) >= fewest_spots:
            links += _links_of(spots, pairs, cells, by_column.get(int(column)))
    return links


def with_common_law(links: Sequence[Link], spots: SurveyedSpots) -> list[Link]:
    """The links, with the one further bias and the one slope that best suit all their ranges."""
    link = spots.links_among(links)
    (pairs,) = np.nonzero(link != NO_LINK)
    pairs = pairs[:: len(pairs) // MOST_SPOTS + 1]
    table = np.array(links)[link[pairs]]
    biases_m = table[:, Link._fields.index("intercept")]
    distances_m = expected(Kind.RANGE, table, spots.xy[spots.spot[pairs]]) - biases_m
    ranges_m = spots.median[pairs] - biases_m
    bias_m, slope = _robust_fit(
        lambda law: ranges_m - law[0] - law[1] * distances_m,
        np.array([0, USUAL_SLOPE]),
        np.array([BIAS_SD_M, SLOPE_SD]),
    ).tolist()
    return [one._replace(intercept=one.intercept + bias_m, slope=slope) for one in links]


def _links_of(
    spots: SurveyedSpots, pairs: Ints, cells: Sequence[Cell], given: PlacedAnchor | None
) -> list[Link]:
    """The unknowns are bias, slope, x and y, and then each cell's height and added length."""
    column = int(spots.column[pairs[0]])
    heard_in, cell = np.unique(spots.cell[spots.spot[pairs]], return_inverse=True)
    log_chances = _log_chances(spots, pairs, heard_in, cell)
    some = slice(None, None, math.ceil(len(pairs) / MOST_SPOTS))
    xy, ranges_m, cell = spots.xy[spots.spot[pairs[some]]], spots.median[pairs[some]], cell[some]
    anchor = given or PlacedAnchor(
        column,
        cells[heard_in[cell[ranges_m.argmin()]]],
        *_searched(xy, ranges_m),
        USUAL_HEIGHT_M,
        None,
    )
    heights_m = [anchor.height_above(cells[number]) for number in heard_in]
    crossed = [abs(cells[number].floor - anchor.cell.floor) for number in heard_in]
    priors = [
        (anchor.bias_m or 0, BIAS_SD_M),
        (USUAL_SLOPE, SLOPE_SD),
        *((at, GIVEN_SD_M if given else UNKNOWN_SD_M) for at in (anchor.x, anchor.y)),
        *((height_m, HEIGHT_SD_M) for height_m in heights_m),
        *((FLOOR_ADDS_M * floors, BIAS_SD_M if floors else LEAST_SCALE_M) for floors in crossed),
    ]

    def links(unknowns: Doubles) -> Doubles:
        (bias_m, slope, x, y), (height_m, added_m) = unknowns[:4], unknowns[4:].reshape(2, -1)
        # In the order of `Link`'s fields. Those that differ from cell to cell are added after.
        table = np.tile([column, 0, x, y, 0, bias_m, slope, 0], (len(heard_in), 1))
        table[:, [1, 4, 5, 7]] += np.column_stack([heard_in, height_m, added_m, log_chances])
        return table

    prior, sds = np.transpose(priors)
    found = _robust_fit(
        lambda one: ranges_m - expected(Kind.RANGE, links(one)[cell], xy), prior, sds
    )
    return [Link(column, int(number), *law) for _, number, *law in links(found).tolist()]


def _robust_fit(errors_m: Callable[[Doubles], Doubles], prior: Doubles, sds: Doubles) -> Doubles:
    """The first unknown is a bias, which may be of any size. The noise's scale is fitted too."""

    def scaled(unknowns: Doubles, scale_m: float) -> Doubles:
        return np.concatenate([errors_m(unknowns) / scale_m, (unknowns - prior) / sds])

    if not len(first_m := errors_m(prior)):
        return prior
    unknowns, scale_m = prior.copy(), FIRST_SCALE_M
    unknowns[0] += np.median(first_m)
    for _ in range(2):
        unknowns = optimize.least_squares(
            scaled, unknowns, args=(scale_m,), loss="cauchy", f_scale=TAIL**0.5, ftol=1e-3
        ).x
        scale_m = SCALE_IN_MEDIANS * float(np.median(np.abs(errors_m(unknowns))))
        # A fit to a handful of ranges leaves next to nothing over, which says little of the noise.
        scale_m = max(scale_m, LEAST_SCALE_M, FIRST_SCALE_M * len(prior) / len(first_m))
    return unknowns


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
