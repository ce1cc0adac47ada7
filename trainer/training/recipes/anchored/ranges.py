"""The order of the steps that learn from ranges: with a survey, or from anchors alone."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from stream_app.engine.arrays import Arrays
from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS
from stream_app.engine.recipes.anchored.likelihood import Kind, Regime
from trainer.training.calibration import Allowance
from trainer.training.holdout import Holdout, is_on_the_move, walks_of
from trainer.training.job import FittedRecipe, Job
from trainer.training.places import PlaceClusters
from trainer.training.recipes.anchored.area import Fall, area_arrays
from trainer.training.recipes.anchored.cross_validation import cross_validated
from trainer.training.recipes.anchored.geometry import FLOOR_ADDS_M, fitted_links, with_common_law
from trainer.training.recipes.anchored.links import Link, PlacedAnchor
from trainer.training.recipes.anchored.maps import likelihood_arrays
from trainer.training.recipes.anchored.spots import SurveyedSpots
from trainer.training.samples import Samples

SURVEYED = (
    Regime(chance=0.95),
    Regime(chance=0.05, tail=3, noise_factor=2, skew=2, offset_sd=1.5),
)
"""A device like the survey's, and one with a bias of its own or many blocked paths."""
UNSURVEYED_NOISE_M = 0.9
"""The scale of a WiFi RTT range indoors, with its anchor's unknown bias and position's slack."""
UNSURVEYED = (
    Regime(chance=0.75, tail=8, skew=1.4, offset_sd=0.4),
    Regime(chance=0.05, tail=4, skew=1.5, offset_sd=2.0, stretch=1.1),
    Regime(chance=0.2, tail=3, noise_factor=0.12, skew=1.3, offset_sd=0.2),
)
"""WiFi RTT, the same with a large bias and with reflections that add a tenth, and UWB."""
UNSURVEYED_CHANCES = (0.7, 0.15, 0.03)
"""That an anchor gives a range on its own floor, through one floor, and through two."""
FEWEST_SPOTS = 4
"""From which an anchor is placed. Three fix a position, and one more its bias."""
FEWEST_SURVEYED_SPOTS = FEWEST_SPOTS + 1
"""So that one can be held out."""
FEWEST_SPOTS_TO_MOVE = 25
"""The same while much of the site has no labels, where a poor fit would go unnoticed."""
POWER = 0.75
"""On the likelihood, since the maps are themselves unsure. It was set on held-out spots."""
PLACE_SPACING_M = 0.5
"""Zones' borders are drawn to about this."""
COVERED_IN_GAPS = 1.0
"""A device may stand a step beyond the outermost spots, as well as between them."""
REACH_IN_GAPS = 0.5
"""Beyond that, the chance of a device falls over this."""
FALL = Fall(power=3, most=7)
"""It is steep, since walls and furniture end a survey, but a device may be in the next room."""
WIDEST_WALKS_GAP_M = 3.0
"""Walks that are farther apart than this are in other corridors."""
ALLOWANCE = Allowance(factor=0.92)
"""A fold lacks a fifth of the spots, in whole squares, which the final model has."""


def ranged(samples: Samples) -> Samples:
    return samples.take(np.flatnonzero(samples.readings.ranges_or_empty().counts))


def fit(job: Job, given: Sequence[PlacedAnchor] = ()) -> FittedRecipe | None:
    """None if the survey's ranges are too few to place two anchors with some spots held out."""
    samples = ranged(job.samples)
    if len(np.unique(samples.xy, axis=0)) < FEWEST_SURVEYED_SPOTS:
        return None
    # Ranges a step apart share little of their error, so spots need not be held out in blocks.
    holdout = Holdout.for_survey(samples) if is_on_the_move(samples) else Holdout.by_spot(samples)
    job = replace(job, validation=job.validation and ranged(job.validation))
    # Along a walk spots are dense, and the gaps that matter lie between the walks.
    gap_m = min(holdout.usual_gap_m(), WIDEST_WALKS_GAP_M) if holdout.is_by_walk else 0
    arrays_of = partial(surveyed_arrays, job, given, gap_m)
    return cross_validated(job, arrays_of, holdout, ALLOWANCE, "Fitting ranges")


def surveyed_arrays(
    job: Job, given: Sequence[PlacedAnchor], least_gap_m: float, samples: Samples
) -> Arrays | None:
    """All but the calibration's."""
    spots = SurveyedSpots.of(Kind.RANGE, samples, walks_of(samples))
    surveyed = set(spots.cell.tolist())
    links = [one for one in _links(job, given, spots, FEWEST_SPOTS) if one.cell in surveyed]
    if len({link.column for link in links}) < MIN_KNOWN_ACCESS_POINTS:
        return None
    gap_m = max(spots.gap_m(), least_gap_m)
    # Scans with signals alone also show where devices go.
    unranged = job.samples.readings.ranges_or_empty().counts == 0
    others = job.samples.take(np.flatnonzero(unranged & np.isin(job.samples.cell, spots.cell)))
    places = PlaceClusters.of(Samples.joined([samples, others]), PLACE_SPACING_M)
    covered_m, reach_m = COVERED_IN_GAPS * gap_m, REACH_IN_GAPS * gap_m
    area = area_arrays(places.xy, places.cell, len(job.cells), covered_m, reach_m, FALL)
    return area | likelihood_arrays(
        Kind.RANGE, links, job.access_points, SURVEYED, spots=spots, power=POWER, learns_shape=True
    )


def unsurveyed_arrays(job: Job, given: Sequence[PlacedAnchor]) -> Arrays:
    """The likelihood of ranges from where the anchors hang, mended by any labelled ones."""
    if len(samples := ranged(job.samples)):
        spots = SurveyedSpots.of(Kind.RANGE, samples, walks_of(samples))
        links = _links(job, given, spots, FEWEST_SPOTS_TO_MOVE)
        regimes = [regime._replace(stretch=1) for regime in UNSURVEYED]  # The labels have shown it.
    else:
        spots, links, regimes = None, _given_links(job, given), [*UNSURVEYED]
    return likelihood_arrays(
        Kind.RANGE,
        links,
        job.access_points,
        regimes,
        spots=spots,
        noise=UNSURVEYED_NOISE_M,
        power=POWER,
    )


def _links(
    job: Job, given: Sequence[PlacedAnchor], spots: SurveyedSpots, fewest_spots: int
) -> list[Link]:
    """Those that the spots show, and then those that only the anchors' positions do."""
    fitted = fitted_links(spots, job.cells, given, fewest_spots)
    if not given:
        return fitted
    shown = {(link.column, link.cell) for link in fitted}
    assumed = with_common_law(_given_links(job, given), spots)
    return fitted + [link for link in assumed if (link.column, link.cell) not in shown]


def _given_links(job: Job, given: Sequence[PlacedAnchor]) -> list[Link]:
    return [
        Link(
            *(anchor.column, cell, anchor.x, anchor.y, anchor.height_above(job.cells[cell])),
            intercept=(anchor.bias_m or 0) + FLOOR_ADDS_M * crossed,
            slope=1,
            log_chance=math.log(UNSURVEYED_CHANCES[crossed]),
        )
        for anchor in given
        for cell, crossed in anchor.reached(job.cells)
    ]
