"""The order of the steps that learn from ranges: with a survey, or from anchors alone."""

import math
from collections.abc import Sequence

import numpy as np

from stream_app.engine.arrays import Arrays, Ints
from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS
from stream_app.engine.recipes.anchored.likelihood import Kind, Regime
from trainer.training.calibration import Allowance
from trainer.training.holdout import FOLDS, Holdout, is_on_the_move
from trainer.training.job import FittedRecipe, Job
from trainer.training.places import PlaceClusters
from trainer.training.recipes.anchored.area import area_arrays
from trainer.training.recipes.anchored.calibration import calibrated, learned_from
from trainer.training.recipes.anchored.geometry import fitted_links
from trainer.training.recipes.anchored.links import Link, PlacedAnchor
from trainer.training.recipes.anchored.maps import likelihood_arrays
from trainer.training.recipes.anchored.spots import SurveyedSpots
from trainer.training.samples import Samples

SURVEYED = (
    Regime(chance=0.95, tail=4, skew=1.3),
    Regime(chance=0.05, tail=4, noise_factor=2, skew=1.5, offset_sd=1.5),
)
"""A device like the survey's, and one with a bias of its own or many blocked paths."""
UNSURVEYED_NOISE_M = 0.7
"""The scale of a WiFi RTT range about the true distance, indoors."""
UNSURVEYED = (
    Regime(chance=0.8, tail=4, skew=1.5, offset_sd=1.0, stretch=1.1),
    Regime(chance=0.2, tail=3, noise_factor=0.15, skew=1.3, offset_sd=0.2),
)
"""WiFi RTT, whose reflections lengthen a range by about a tenth, and UWB."""
UNSURVEYED_CHANCES = (0.7, 0.15, 0.03)
"""That an anchor gives a range on its own floor, through one floor, and through two."""
FLOOR_ADDS_M = 0.5
"""To a range, for each floor that it crosses."""
POOLED_STRENGTH = 10.0
"""In ranges. With this many labelled ones, they count for as much as the usual bias and slope."""
PLACE_SPACING_M = 0.5
"""Zones' borders are drawn to about this."""
COVERED_IN_GAPS = 0.7
"""The middle of four spots on a grid is this far from each."""
REACH_IN_GAPS = 0.7
ENOUGH_GROUPS = 300
"""Held out over all folds, so that a large survey needs only one."""
ALLOWANCE = Allowance(factor=1.05)
"""For another day, beyond the fifth of the spots that a fold lacks."""


def ranged(samples: Samples) -> Samples:
    return samples.take(np.flatnonzero(samples.readings.ranges_or_empty().counts))


def fit(job: Job, given: Sequence[PlacedAnchor] = ()) -> FittedRecipe | None:
    """None if the survey's ranges are too few to place two anchors."""
    samples = ranged(job.samples)
    if not len(samples) or (arrays := surveyed_arrays(job, samples, given)) is None:
        return None
    validation = job.validation and ranged(job.validation)
    if validation:
        folds, allowance = [(arrays, validation)], Allowance()
    else:
        holdout, allowance = _holdout(samples), ALLOWANCE
        wanted = min(FOLDS, math.ceil(FOLDS * ENOUGH_GROUPS / (holdout.group.max() + 1)))
        parts, folds = holdout.folds(wanted, job.rng), []
        for number in job.progress(range(len(parts)), "Fitting ranges"):
            training, held_out = parts[number]
            folds.append((surveyed_arrays(job, training, given) or arrays, held_out))
    fitted = calibrated(job, folds, allowance).arrays()
    fold_models = [(learned_from(job, one | fitted), scans) for one, scans in folds]
    return FittedRecipe(learned_from(job, arrays | fitted), fold_models, {}, allowance)


def surveyed_arrays(job: Job, samples: Samples, given: Sequence[PlacedAnchor]) -> Arrays | None:
    """All but the calibration's."""
    spots = SurveyedSpots.of(Kind.RANGE, samples, _groups(samples))
    links = fitted_links(spots, job.cells, given)
    if len({link.column for link in links}) < MIN_KNOWN_ACCESS_POINTS:
        return None
    gap_m, places = spots.gap_m(), PlaceClusters.of(samples, PLACE_SPACING_M)
    area = area_arrays(
        places.xy, places.cell, len(job.cells), COVERED_IN_GAPS * gap_m, REACH_IN_GAPS * gap_m
    )
    return area | likelihood_arrays(Kind.RANGE, links, job.access_points, SURVEYED, spots=spots)


def unsurveyed_arrays(job: Job, given: Sequence[PlacedAnchor]) -> Arrays:
    """The likelihood of ranges from where the anchors hang, mended by any labelled ones."""
    links = [
        Link(
            *(anchor.column, cell, anchor.x, anchor.y, anchor.height_above(job.cells[cell])),
            intercept=(anchor.bias_m or 0) + FLOOR_ADDS_M * crossed,
            slope=1,
            log_chance=math.log(UNSURVEYED_CHANCES[crossed]),
        )
        for anchor in given
        for cell, crossed in anchor.reached(job.cells)
    ]
    samples = ranged(job.samples)
    spots = SurveyedSpots.of(Kind.RANGE, samples) if len(samples) else None
    return likelihood_arrays(
        Kind.RANGE, links, job.access_points, UNSURVEYED, spots=spots, noise=UNSURVEYED_NOISE_M
    )


def _holdout(samples: Samples) -> Holdout:
    """Ranges a step apart share little of their error, so spots need not be held out in blocks."""
    return Holdout.for_survey(samples) if is_on_the_move(samples) else Holdout.by_spot(samples)


def _groups(samples: Samples) -> Ints | None:
    return Holdout.for_survey(samples).group if is_on_the_move(samples) else None
