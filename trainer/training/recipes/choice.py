"""What the default recipe makes of a site's labels and anchors. Nobody has to name it.

    few labels or none, or ranges in only a part   the anchors' own model, mended by the labels
    6 to 16 transmitters, all heard everywhere     a smooth radio map
    anchors, and a survey of signals               that or the network, whichever errs less
    any other survey                               the network, and a map of any ranges

Where the network wins and the survey has left a part out, the anchors' own model answers there.
"""

from dataclasses import replace

import numpy as np
import torch

from stream_app.engine.arrays import Mask
from stream_app.engine.model.recipe import Recipe
from stream_app.engine.recipes.anchored.estimator import PREFIX
from stream_app.engine.recipes.estimators import estimator_for
from trainer.surveys.anchor_checks import MIN_ANCHORS
from trainer.training.held_out_fixes import HeldOutFixes
from trainer.training.holdout import FEWEST_GROUPS, FOLDS, has_enough_spots
from trainer.training.job import FittedRecipe, Job
from trainer.training.recipes import default, surveyed
from trainer.training.recipes.anchored import signals, unsurveyed
from trainer.training.recipes.anchored.footprint import Footprint
from trainer.training.recipes.anchored.links import PlacedAnchor

SURVEYED_SHARE = 0.8
"""Of the anchors' area. The rest may well be beyond the walls, or in rooms that are locked."""
SURVEYED_SHARE_OF_CELL = 0.5
"""And of every floor's."""
FEWEST_SCANS = 100
"""With so many, a handful of spots that cover a small site are its survey, and no stray labels."""
WHOLLY_SURVEYED_SHARE = 0.98
"""The network then answers everywhere."""


def fit(job: Job) -> FittedRecipe:
    given = PlacedAnchor.all_of(job.anchors, job.access_point_names, job.frame)
    if len(given) < MIN_ANCHORS:
        is_smooth = signals.has_few_transmitters(job)
        return signals.fit(job, given) if is_smooth else surveyed.fit(job, given)
    footprint = Footprint.of(job, given)
    is_near = footprint.surveyed(job)
    is_surveyed = job.stays_surveyed or _covers(footprint, is_near)
    is_small_survey = job.stays_surveyed or (is_surveyed and len(job.samples) >= FEWEST_SCANS)
    fewest = FOLDS if is_small_survey else FEWEST_GROUPS
    if not has_enough_spots(job.samples.cell, job.samples.xy, fewest):
        return unsurveyed.fit(job, given, footprint)
    if job.samples.readings.ranges is not None:
        return surveyed.fit(job, given) if is_surveyed else unsurveyed.fit(job, given, footprint)

    smooth = signals.fit(job, given, footprint.only(~is_near))
    network = None if signals.has_few_transmitters(job) else default.fit(job)
    if network is None or _error_m(job, smooth) <= _error_m(job, network):
        return smooth if is_surveyed else unsurveyed.fit(job, given, footprint)
    are_all_heard = np.isin([one.column for one in given], job.samples.readings.columns).all()
    if is_surveyed and are_all_heard and is_near.mean() >= WHOLLY_SURVEYED_SHARE:
        return network
    anchored = unsurveyed.fit(job, given, footprint)
    arrays = {**network.learned.arrays, **anchored.learned.arrays}
    arrays[f"{PREFIX}is_surveyed"] = torch.from_numpy(is_near).to(job.device)
    learned = replace(network.learned, arrays=arrays)
    return replace(network if is_surveyed else anchored, learned=learned, losses=network.losses)


def _covers(footprint: Footprint, is_near: Mask) -> bool:
    places, near = np.bincount(footprint.cell), np.bincount(footprint.cell, is_near)
    return bool(
        is_near.mean() >= SURVEYED_SHARE and (near >= SURVEYED_SHARE_OF_CELL * places).all()
    )


def _error_m(job: Job, fitted: FittedRecipe) -> float:
    """The mean, of its held-out scans."""
    estimator_of = estimator_for(Recipe.DEFAULT, has_coordinates=True)
    folds = [
        HeldOutFixes.of(job, estimator_of(learned, "exact"), scans, len(fitted.fold_models))
        for learned, scans in fitted.fold_models
    ]
    return float(np.concatenate([one.samples.errors(one.fixes.metres) for one in folds]).mean())
