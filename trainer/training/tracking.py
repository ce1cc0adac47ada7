"""What is fitted in the same way for every recipe, from its answers to held-out scans."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from stream_app.engine.arrays import Mask
from stream_app.engine.fixes import Fixes
from stream_app.engine.tracking import Observations, Tracker
from stream_app.engine.tracking.history import SILENCE_MS
from stream_app.engine.tracking.motion import TrackerParameters
from trainer.training.held_out import HeldOutFixes
from trainer.training.holdout import is_on_the_move
from trainer.training.job import Job
from trainer.training.samples import Samples

LEADS_S = (0, 1, 1.25, 1.5, 2)
PARAMETER_GRID = [
    TrackerParameters(odds, lead_s, pace)
    for pace, odds, lead_s in product((1, 3, 10), (0, 3, 6), LEADS_S)
]
WORTHWHILE_GAIN = 0.01
FEWEST_TRACK_STEPS = 100
RARE_FALSE_CHANGES, BRIEF_FLOOR_S = 0.001, 15


def fit_tracker(job: Job, held_out_fixes: Sequence[HeldOutFixes]) -> TrackerParameters:
    """The usual one, unless the survey's own walks call for another."""
    follows = np.concatenate([_follows(one.samples) for one in held_out_fixes])
    if not is_on_the_move(job.samples) or follows.sum() < FEWEST_TRACK_STEPS:
        return TrackerParameters()
    truth = Samples.joined([one.samples for one in held_out_fixes])

    def judged(answers: Sequence[Fixes]) -> tuple[float, int]:
        """The mean error, and the number of changes to a wrong floor."""
        cell = np.concatenate([fixes.cell for fixes in answers])
        is_false = follows & (cell != np.roll(cell, 1)) & (cell != truth.cell)
        errors = truth.errors(np.concatenate([fixes.metres for fixes in answers]))
        return float(errors.mean()), int(is_false.sum())

    alone_m, false_changes = judged([one.fixes for one in held_out_fixes])
    errors = {
        parameters: judged([_tracked(job, one, parameters) for one in held_out_fixes])[0]
        for parameters in PARAMETER_GRID
    }
    least_m = min(errors.values())
    # The first are the steadiest, which is worth a little error but none beyond single scans'.
    good_enough_m = max(least_m, min(least_m * (1 + WORTHWHILE_GAIN), alone_m))
    first = next(parameters for parameters in PARAMETER_GRID if errors[parameters] <= good_enough_m)
    parameters = min((first._replace(lead_s=lead_s) for lead_s in LEADS_S), key=errors.__getitem__)
    # Holding on to a floor delays real changes, which is a waste where scans never err about it.
    is_sure = (false_changes + 1) / follows.sum() < RARE_FALSE_CHANGES
    return parameters._replace(floor_s=BRIEF_FLOOR_S) if is_sure else parameters


def _tracked(job: Job, held_out_fixes: HeldOutFixes, parameters: TrackerParameters) -> Fixes:
    samples = held_out_fixes.samples
    time_ms, unknown = np.round(samples.time_s * 1000), np.full(len(samples), np.nan)
    observations = Observations(samples.readings, samples.device.tolist(), time_ms, unknown)
    return Tracker(job.cells, parameters._asdict()).track(held_out_fixes.fixes, observations)


def _follows(samples: Samples) -> Mask:
    is_soon = np.diff(samples.time_s, prepend=np.nan) * 1000 <= SILENCE_MS
    return np.asarray(is_soon & (np.diff(samples.device, prepend=-1) == 0))
