"""Scoring places for scans that a model has not seen, so that the blend can be fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from stream_app.engine.recipes.default.blend import Blend, ScoredPlaces
from stream_app.engine.recipes.default.scorer import PlaceScorer, PreparedScans
from stream_app.engine.recipes.estimator import Learned
from trainer.training.job import Job
from trainer.training.recipes.default.augmentation import aged, strongest_only
from trainer.training.samples import Samples

TAG_READINGS = (3, 5, 10)
"""How many readings cheap tags send, such as LoRaWAN's, whose messages are short."""


class Condition(IntEnum):
    AS_SURVEYED = auto()
    AGED = auto()
    FROM_TAGS = auto()
    FADED = auto()
    FAINT = auto()


@dataclass(frozen=True)
class Trial:
    """Held-out scans under one condition: their places' scores, and the truth."""

    condition: Condition
    scored: ScoredPlaces
    cell: Tensor
    xy: Tensor


class TrialResults(NamedTuple):
    errors: Tensor
    cell: Tensor
    chance_of_true_cell: Tensor


@torch.no_grad()
def trials_of(job: Job, learned: Learned, held_out: Samples, most: int) -> list[Trial]:
    """Held-out scans share their devices and days with the survey, so they are also made harder."""
    held_out = held_out.take(np.sort(job.rng.permutation(len(held_out))[:most]))
    scorer, readings = PlaceScorer(learned, "exact"), held_out.readings
    conditions = {
        Condition.AS_SURVEYED: readings,
        Condition.AGED: aged(readings, job.access_points, job.rng),
        Condition.FROM_TAGS: strongest_only(
            aged(readings, job.access_points, job.rng), job.rng.choice(TAG_READINGS, len(readings))
        ),
    }
    trials = []
    for condition, changed in conditions.items():
        for truth, batch in replace(held_out, readings=changed).answerable().batches(job.device):
            scored = ScoredPlaces(*(field.cpu() for field in scorer.score(PreparedScans.of(batch))))
            trials.append(Trial(condition, scored, *map(torch.from_numpy, (truth.cell, truth.xy))))
    return trials


def trial_results(blend: Blend, trials: Sequence[Trial]) -> TrialResults:
    parts = []
    for trial in trials:
        blended = blend(trial.scored)
        is_true = torch.arange(len(blend.building_of_cell)) == trial.cell[:, None]
        errors = (blended.xy - trial.xy).norm(dim=1)
        chance = (blended.cell_chances * is_true).sum(dim=1)
        parts.append((errors, blended.cell, chance))
    return TrialResults(*(torch.cat(field) for field in zip(*parts, strict=True)))


def whole_scans(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.condition is not Condition.FROM_TAGS]
