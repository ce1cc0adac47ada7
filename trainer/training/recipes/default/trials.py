"""Scoring places for scans that a model has not seen, so that the blend can be fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np
import torch

from stream_app.engine.arrays import Floats, Ints
from stream_app.engine.recipes.default.blend import Blend
from stream_app.engine.recipes.default.scorer import PlaceScorer, ScoredPlaces
from stream_app.engine.recipes.estimator import Learned
from stream_app.engine.runtime.devices import CPU
from stream_app.engine.runtime.kernels import Runner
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
    truth: Samples


class TrialResults(NamedTuple):
    errors: Floats
    cell: Ints
    chance_of_true_cell: Floats


@torch.no_grad()
def trials_of(job: Job, learned: Learned, held_out: Samples, most: int) -> list[Trial]:
    """Held-out scans share their devices and days with the survey, so they are also made harder."""
    held_out = held_out.take(np.sort(job.rng.permutation(len(held_out))[:most]))
    scorer, readings = PlaceScorer(learned, "exact", Runner(job.device)), held_out.readings
    conditions = {
        Condition.AS_SURVEYED: readings,
        Condition.AGED: aged(readings, job.access_points, job.rng),
        Condition.FROM_TAGS: strongest_only(
            aged(readings, job.access_points, job.rng), job.rng.choice(TAG_READINGS, len(readings))
        ),
    }
    trials = []
    for condition, changed in conditions.items():
        parts = replace(held_out, readings=changed).answerable().batches()
        trials += [
            Trial(condition, scorer.score(scorer.read(truth.readings)), truth) for truth in parts
        ]
    return trials


def trial_results(blend: Blend, trials: Sequence[Trial]) -> TrialResults:
    parts = []
    for trial in trials:
        blended, cell = blend.apply(trial.scored, Runner(CPU)), trial.truth.cell
        # A cell that the model lacks is -1, and has no chance.
        chance = blended.cell_chances[np.arange(len(cell)), cell] * (cell >= 0)
        parts.append((trial.truth.errors(blended.xy), blended.cell, chance))
    return TrialResults(*map(np.concatenate, zip(*parts, strict=True)))


def whole_scans(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.condition is not Condition.FROM_TAGS]
