"""Fitting the blend of zones' scores, and the bar for no fix, on held-out scans."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from stream_app.engine.arrays import Floats
from stream_app.engine.recipes.default.zones_alone.estimator import ZoneScorer, blended
from trainer.training.job import FoldModel, Job
from trainer.training.recipes.default.augmentation import aged
from trainer.training.recipes.default.minimising import minimised
from trainer.training.recipes.default.recipe import MAX_TUNING_SCANS
from trainer.training.zone_holdout import Grouping

# These were set on public surveys that were cut into squares, and on one building's rooms.
PRIOR_WEIGHTS = (0.3, 1.0, 1.6, 0.4)
"""Fitting starts here, and is drawn back here."""
WEIGHTS_L2 = 100.0
"""Beside the summed log loss."""
PRIOR_SHARPNESS = 0.7
"""The factor on those weights that suits another day and device: an inverse temperature."""
SHARPNESS_L2 = 5.0
"""On its logarithm."""
MOST_SHARPNESS = {Grouping.STRETCHES: PRIOR_SHARPNESS, Grouping.VISITS: 0.85}
"""Scans of the survey's own visits or device are easier than later ones, and call for too much."""
LEAST_SHARPNESS = 0.5
"""A fold may lack the very part of a zone that it is tried on, and then calls for too little."""
TRUE_ZONE_FLOOR = 0.02
"""Added to the chance of the true zone, so that one scan in a doorway has a bounded loss."""
LEAST_DOUBT = 1e-3
"""Keeps the loss of a sure and wrong answer finite."""
UNFAMILIAR_SHARE = 0.01
"""The share of held-out scans that may get no fix."""
LOWEST_BAR = 8.0
"""Of unfamiliarity. Later scans from inside a site are less like its survey than held-out ones,
and up to one in fifty is above this."""


class ZoneTrials(NamedTuple):
    """A row for each held-out scan as it was surveyed, and another as if months later."""

    scores: Tensor
    is_true: Tensor
    unfamiliarity: Tensor


def fit_weights_and_bar(
    job: Job, fold_models: Sequence[FoldModel], grouping: Grouping | None
) -> tuple[Tensor, float]:
    """`grouping` is None for a validation file."""
    fields = zip(*_trials(job, fold_models), strict=True)
    trials = ZoneTrials(*(torch.cat(field) for field in fields))
    weights = _weights(trials)
    sharpness = _sharpness(trials, weights)
    if grouping:
        sharpness = min(max(sharpness, LEAST_SHARPNESS), MOST_SHARPNESS.get(grouping, math.inf))
    bar = float(trials.unfamiliarity.quantile(1 - UNFAMILIAR_SHARE))
    return weights * sharpness, round(max(bar, LOWEST_BAR), 3)


def _weights(trials: ZoneTrials) -> Tensor:
    """By likelihood. They are then scaled to be as sharp as the prior's."""
    prior = torch.tensor(PRIOR_WEIGHTS)

    def log_loss(fitted: Floats) -> Floats:
        weights, log_sharpness = torch.from_numpy(fitted[:-1]), fitted[-1]
        # A step in sharpness costs little, so that the weights need not move together.
        factor = math.exp(log_sharpness * math.sqrt(WEIGHTS_L2 / SHARPNESS_L2))
        chances = blended(trials.scores, weights * factor)
        return -((chances * trials.is_true).sum(dim=1) + TRUE_ZONE_FLOOR).log().numpy()

    start = np.array([*PRIOR_WEIGHTS, 0], np.float32)
    fitted = torch.from_numpy(minimised(start, log_loss, WEIGHTS_L2)[:-1]).clamp(min=0)
    own, usual = ((trials.scores @ one).std(dim=1, correction=0).mean() for one in (fitted, prior))
    return fitted * usual / own if own > 0 else prior


def _sharpness(trials: ZoneTrials, weights: Tensor) -> float:
    """By the log loss of the answers' confidence, which makes it mean what it says."""
    is_right = trials.is_true.gather(1, (trials.scores @ weights).argmax(dim=1, keepdim=True))[:, 0]

    def log_loss(logarithm: Floats) -> Floats:
        confidence = blended(trials.scores, weights * math.exp(logarithm[0])).amax(dim=1)
        return -(torch.where(is_right, confidence, 1 - confidence) + LEAST_DOUBT).log().numpy()

    start = np.log([PRIOR_SHARPNESS], dtype=np.float32)
    return math.exp(minimised(start, log_loss, SHARPNESS_L2)[0])


@torch.no_grad()
def _trials(job: Job, fold_models: Sequence[FoldModel]) -> Iterator[ZoneTrials]:
    for learned, scans in fold_models:
        scorer, most = ZoneScorer(learned), MAX_TUNING_SCANS // len(fold_models)
        cell, zone = (learned.arrays[f"places.{name}"].cpu() for name in ("cell", "zone"))
        held_out = scans.take(np.sort(job.rng.permutation(len(scans))[:most]))
        for readings in held_out.readings, aged(held_out.readings, job.access_points, job.rng):
            changed = replace(held_out, readings=readings).answerable()
            for truth in changed.batches():
                scored = scorer.score(truth.readings)
                places, scores, unfamiliarity = (field.cpu() for field in scored)
                is_true = cell[places] == torch.from_numpy(truth.cell)[:, None]
                is_true &= zone[places] == torch.from_numpy(truth.zone)[:, None]
                yield ZoneTrials(scores, is_true, unfamiliarity)
