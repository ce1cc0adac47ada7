"""Fitting a surveyed model of anchors again without each fold, to calibrate it on that fold."""

import math
from collections.abc import Callable

from stream_app.engine.arrays import Arrays
from trainer.training.calibration import Allowance
from trainer.training.holdout import FOLDS, Holdout
from trainer.training.job import FittedRecipe, Job
from trainer.training.recipes.anchored.calibration import calibrated, learned_from
from trainer.training.samples import Samples

ENOUGH_GROUPS = 300
"""Held out over all folds, so that a large survey needs only one."""


def cross_validated(
    job: Job,
    arrays_of: Callable[[Samples], Arrays | None],
    holdout: Holdout,
    allowance: Allowance,
    title: str,
) -> FittedRecipe | None:
    """`arrays_of` gives all but the calibration's arrays, or None from too few samples."""
    if (arrays := arrays_of(holdout.samples)) is None:
        return None
    if job.validation:
        folds, allowance = [(arrays, job.validation)], Allowance()
    else:
        wanted = min(FOLDS, math.ceil(FOLDS * ENOUGH_GROUPS / (holdout.group.max() + 1)))
        parts, folds = holdout.folds(wanted, job.rng), []
        for number in job.progress(range(len(parts)), title):
            training, held_out = parts[number]
            folds.append((arrays_of(training) or arrays, held_out))
    fitted = calibrated(job, folds, allowance).arrays()
    fold_models = [(learned_from(job, one | fitted), scans) for one, scans in folds]
    return FittedRecipe(learned_from(job, arrays | fitted), fold_models, {}, allowance)
