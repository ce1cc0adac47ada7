"""Fitting the tracker's parameters to a site, by a grid search on its held-out walks."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from stream_app.engine.fixes import Fixes
from stream_app.engine.tracking import Observations, Tracker
from stream_app.engine.tracking.parameters import TrackerParameters
from trainer.surveys.tracks import TrackSteps
from trainer.training.held_out_fixes import HeldOutFixes
from trainer.training.holdout import is_on_the_move
from trainer.training.job import Job
from trainer.training.samples import Samples

# The grid runs from the defaults to a device that always walks and whose earlier answers hardly
# count.
PACES = (1, 3, 10)
WALKING_ODDS = (0, 3, 6)
LEADS_S = (0, 1, 1.25, 1.5, 2)
GRID = [
    TrackerParameters(odds, lead_s, pace)
    for pace, odds, lead_s in product(PACES, WALKING_ODDS, LEADS_S)
]
"""The first gives the steadiest positions."""
WORTHWHILE_GAIN = 0.01
"""The share of the mean error that steadier positions are worth."""
FEWEST_TRACK_STEPS = 100
"""On fewer, the search would fit noise."""
RARE_FALSE_CHANGES = 0.001
"""Of steps. Where single scans change to a wrong floor less often, floors need no filter."""
BRIEF_FLOOR_S = 15
"""`floor_s` for such a site. It lets one scan change the floor."""


def fit_tracker(job: Job, folds: Sequence[HeldOutFixes]) -> TrackerParameters:
    """The defaults, unless the survey's own walks call for others."""
    steps, false_changes = 0, 0
    for fold in folds:
        samples = fold.samples
        own = TrackSteps.among(np.arange(len(samples)), samples.device, samples.time_s)
        steps += len(own.after)
        false_changes += own.false_floor_changes(fold.fixes.cell, samples.cell)
    if not is_on_the_move(job.samples) or steps < FEWEST_TRACK_STEPS:
        return TrackerParameters()
    truth = Samples.joined([fold.samples for fold in folds])

    def mean_error_m(answers: Sequence[Fixes]) -> float:
        return float(truth.errors(np.concatenate([fixes.metres for fixes in answers])).mean())

    single_m = mean_error_m([fold.fixes for fold in folds])
    errors = {one: mean_error_m([_tracked(job, fold, one) for fold in folds]) for one in GRID}
    least_m = min(errors.values())
    # Steadiness is worth a little error, but none beyond that of single scans.
    good_enough_m = max(least_m, min(least_m * (1 + WORTHWHILE_GAIN), single_m))
    steadiest = next(one for one in GRID if errors[one] <= good_enough_m)
    best = min((steadiest._replace(lead_s=lead_s) for lead_s in LEADS_S), key=errors.__getitem__)
    # Holding on to a floor delays real changes, which is a waste where scans never err about it.
    is_sure = (false_changes + 1) / steps < RARE_FALSE_CHANGES
    return best._replace(floor_s=BRIEF_FLOOR_S) if is_sure else best


def _tracked(job: Job, fold: HeldOutFixes, parameters: TrackerParameters) -> Fixes:
    samples = fold.samples
    time_ms, unknown = np.round(samples.time_s * 1000), np.full(len(samples), np.nan)
    observations = Observations(samples.readings, samples.device.tolist(), time_ms, unknown)
    return Tracker(job.cells, parameters._asdict()).track(fold.fixes, observations)
