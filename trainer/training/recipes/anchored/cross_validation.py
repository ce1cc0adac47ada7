"""Fitting a surveyed model of anchors again without each fold, to calibrate it on that fold."""

import math
from collections.abc import Callable

from stream_app.engine.arrays import Arrays
from trainer.training.calibration import Allowance
from trainer.training.holdout import FOLDS, Holdout
from trainer.training.job import FittedRecipe, Job
from trainer.training.recipes.anchored.calibration import (
    AnchoredCalibration,
    calibrated,
    learned_from,
)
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
    """`arrays_of` gives all but the calibration's arrays, or None from too few samples.

    A fold that has too few is left out. If the rest locate none of their scans, nothing can show
    how far the model errs, so there is no model.
    """
    if (arrays := arrays_of(holdout.samples)) is None:
        return None
    if job.validation:
        folds, allowance, lacks_folds = [(arrays, job.validation)], Allowance(), False
    else:
        wanted = min(FOLDS, math.ceil(FOLDS * ENOUGH_GROUPS / (holdout.group.max() + 1)))
        parts, folds = holdout.folds(wanted, job.rng), []
        for number in job.progress(range(len(parts)), title):
            training, held_out = parts[number]
            if (fold_arrays := arrays_of(training)) is not None:
                folds.append((fold_arrays, held_out))
        lacks_folds = len(folds) < len(parts)
    calibration = calibrated(job, folds, allowance)
    if calibration is None and lacks_folds:
        return None
    fitted = (calibration or AnchoredCalibration()).arrays()
    fold_models = [(learned_from(job, one | fitted), scans) for one, scans in folds]
    return FittedRecipe(
        learned_from(job, arrays | fitted), fold_models, {}, job.tuned_on, allowance
    )
