"""Fitting the anchored estimator's last few numbers to its answers for held-out scans."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from stream_app.engine.arrays import Arrays
from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS
from stream_app.engine.recipes.anchored.estimator import PREFIX, AnchoredEstimator
from stream_app.engine.recipes.estimator import Learned
from trainer.training.calibration import Allowance, conformal_factor
from trainer.training.held_out_fixes import HeldOutFixes
from trainer.training.job import Job
from trainer.training.recipes.anchored.rasters import prefixed
from trainer.training.samples import Samples

CELL_POWERS = (1.0, 0.7, 0.5, 0.35, 0.25)
"""On each cell's evidence. With no wrong floor to go by, the first is taken."""
PRIOR_SPOTS = 10
"""Against a narrower radius, the posterior's own counts as this many held-out spots do."""
LEAST_RADIUS_M = 0.05
"""No label is truer than this."""
_LEAST_CHANCE = 1e-3
"""Keeps one wrong label from deciding the log loss."""


class AnchoredCalibration(NamedTuple):
    radius_factor: float = 1
    added_m: float = LEAST_RADIUS_M
    """To the radius, in quadrature."""
    cell_power: float = 1

    def arrays(self) -> Arrays:
        arrays = {name: np.array(value, np.float32) for name, value in self._asdict().items()}
        return prefixed(f"{PREFIX}calibration.", arrays)


def learned_from(job: Job, arrays: Arrays) -> Learned:
    tensors = {name: torch.from_numpy(array).to(job.device) for name, array in arrays.items()}
    return Learned(job.cells, {}, tensors)


def calibrated(
    job: Job, fold_models: Sequence[tuple[Arrays, Samples]], allowance: Allowance
) -> AnchoredCalibration | None:
    """The models' arrays are all but the calibration's. None if they can locate no scan."""
    plain = AnchoredCalibration().arrays()
    folds = [
        HeldOutFixes.of(
            job, AnchoredEstimator(learned_from(job, arrays | plain)), scans, len(fold_models)
        )
        for arrays, scans in fold_models
    ]
    known = [fold.fixes.known >= MIN_KNOWN_ACCESS_POINTS for fold in folds]
    if not any(one.any() for one in known):
        return None
    scored = np.concatenate(known)
    truth = Samples.joined([fold.samples for fold in folds]).take(np.flatnonzero(scored))
    fixes = [fold.fixes for fold in folds]
    metres = np.concatenate([one.metres for one in fixes])[scored]
    radius_m = np.concatenate([one.radius_m for one in fixes])[scored]
    chances = np.concatenate([one.posterior.cell_chances for one in fixes if one.posterior])[scored]
    factor = conformal_factor(allowance.later(truth.errors(metres)), radius_m)
    spots = len(np.unique(truth.xy, axis=0))

    def log_loss(power: float) -> float:
        tempered = chances**power
        right = tempered[np.arange(len(truth)), truth.cell] / tempered.sum(axis=1)
        return -float(np.log(right + _LEAST_CHANCE).sum())

    return AnchoredCalibration(
        radius_factor=factor ** (spots / (spots + PRIOR_SPOTS * (factor < 1))),
        cell_power=min(CELL_POWERS, key=log_loss),
    )
