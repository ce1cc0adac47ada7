"""Fitting the tracker's parameters to a site, by a grid search on its held-out walks."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from stream_app.engine.fixes import Fixes
from stream_app.engine.recipes.anchored.estimator import PREFIX
from stream_app.engine.tracking import Observations, Tracker
from stream_app.engine.tracking.parameters import TrackerParameters
from stream_app.engine.zones import Zones
from trainer.surveys.tracks import TrackSteps
from trainer.training.held_out_fixes import HeldOutFixes
from trainer.training.holdout import is_on_the_move
from trainer.training.job import FittedRecipe, Job
from trainer.training.north import oriented
from trainer.training.places import zone_places
from trainer.training.samples import Samples
from trainer.training.zones import zones_alone_of

PACES = (1.0, 2.0, 4.0, 8.0, 16.0)
"""From the steadiest, to one at which earlier answers hardly count."""
WORTHWHILE_LOSS = 0.001
"""The share of the mean error that steadier positions are worth."""
NOISE_SHARE = 0.18
"""For ranges and smooth radio maps. A radius squared is 2.3 times the error's variance, so this
takes 40% of that to be fresh with each scan. Simulated walks gain by it from 25% to 60%."""
UNSURVEYED_NOISE_SHARE = 0.02
"""With no survey the radius is wider by a bias, which no average removes."""
NOISE_SHARES = (0.3, NOISE_SHARE, 0.08)
"""Those that a survey's own walks choose from."""
OVERSHOOTS = (1.0, 1.15, 1.3)
"""Factors on the odometry's scale. Scans lag behind a walker and keep to where the survey went,
which a longer step makes up for."""
BIAS_LENGTHS = (0.45, 0.2, 1.0)
"""The first is the default."""
FEWEST_TRACK_STEPS = 100
"""On fewer, the search would fit noise."""
RARE_FALSE_CHANGES = 0.001
"""Of steps. Where single scans change to a wrong floor less often, floors need no filter."""
BRIEF_FLOOR_S = 15.0
"""`floor_s` for such a site. It lets one scan change the floor."""
WALKED_SHARE = 0.15
"""A survey of zones alone was taken on the move if the zone changes at more of its steps."""
WORTHWHILE_ZONE_LOSS = 0.02
"""The share of scans in the wrong zone that steadier zones are worth."""


def fit_tracker(job: Job, fitted: FittedRecipe, folds: Sequence[HeldOutFixes]) -> TrackerParameters:
    """The defaults, unless the survey's own walks call for others."""
    if not job.has_coordinates:
        return _for_zones_alone(job, folds)
    steps, false_changes = 0, 0
    for fold in folds:
        samples = fold.samples
        own = TrackSteps.among(np.arange(len(samples)), samples.device, samples.time_s)
        steps += len(own.after)
        false_changes += own.false_floor_changes(fold.fixes.cell, samples.cell)
    parameters = oriented(job.samples, job.frame)
    if fitted.learned.section(PREFIX):
        share = NOISE_SHARE if fitted.is_surveyed else UNSURVEYED_NOISE_SHARE
        parameters = parameters._replace(noise_share=share)
    if steps < FEWEST_TRACK_STEPS or not is_on_the_move(job.samples):
        return parameters
    truth = Samples.joined([fold.samples for fold in folds])

    def tracked_m(one: TrackerParameters, *, with_motion: bool = True) -> float:
        metres = [_tracked(job, fold, one, with_motion=with_motion).metres for fold in folds]
        return float(truth.errors(np.concatenate(metres)).mean())

    # The pace is for devices that say nothing of their motion.
    tried = [parameters._replace(pace=pace, noise_share=0) for pace in PACES]
    if parameters.noise_share:
        tried = [*(parameters._replace(noise_share=share) for share in NOISE_SHARES), *tried]
    errors = {one: tracked_m(one, with_motion=False) for one in tried}
    most_m = (1 + WORTHWHILE_LOSS) * min(errors.values())
    parameters = next(one for one in tried if errors[one] <= most_m)
    if np.isfinite(truth.motion[:, 1]).sum() >= FEWEST_TRACK_STEPS:
        x, y = parameters.east_x, parameters.east_y
        grid = (
            parameters._replace(east_x=x * factor, east_y=y * factor, bias_length=length)
            for factor, length in product(OVERSHOOTS, BIAS_LENGTHS)
        )
        parameters = min(grid, key=tracked_m)
    # Holding on to a floor delays real changes, which is a waste where scans never err about it.
    is_sure = (false_changes + 1) / steps < RARE_FALSE_CHANGES
    return parameters._replace(floor_s=BRIEF_FLOOR_S) if is_sure else parameters


def _for_zones_alone(job: Job, folds: Sequence[HeldOutFixes]) -> TrackerParameters:
    samples, place = job.samples, zone_places(job.samples)
    order = samples.by_device_and_time()
    before, after = TrackSteps.among(order, samples.device, samples.time_s)
    if len(after) < FEWEST_TRACK_STEPS or (place[before] != place[after]).mean() < WALKED_SHARE:
        return TrackerParameters()
    zones, right = zones_alone_of(job), {}
    truth = np.concatenate([fold.samples.zone for fold in folds])
    for pace in PACES:
        parameters = TrackerParameters(pace=pace)
        tracked = (_tracked(job, fold, parameters, zones, with_motion=False) for fold in folds)
        right[pace] = (np.concatenate([zones.likeliest(one)[0] for one in tracked]) == truth).mean()
    least = max(right.values()) - WORTHWHILE_ZONE_LOSS
    return TrackerParameters(pace=next(pace for pace in PACES if right[pace] >= least))


def _tracked(
    job: Job,
    fold: HeldOutFixes,
    parameters: TrackerParameters,
    zones: Zones | None = None,
    *,
    with_motion: bool,
) -> Fixes:
    samples = fold.samples
    motion = samples.motion if with_motion else np.full_like(samples.motion, np.nan)
    time_ms = np.round(samples.time_s * 1000)
    observations = Observations(samples.readings, samples.device.tolist(), time_ms, motion)
    tracker = Tracker(job.frame, job.cells, parameters, zones, has_coordinates=job.has_coordinates)
    return tracker.track(fold.fixes, observations)
