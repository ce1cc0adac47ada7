"""The paper's ideas for future work, each switched over in turn. No test file is read."""

from dataclasses import fields, replace

import numpy as np
import torch
import typer

from benchmarks.common import SURVEYS, one_core_each, print_table, training_survey
from stream_app.engine.recipes.estimator import Learned
from trainer.training.holdout import Holdout
from trainer.training.places import spacing_for
from trainer.training.preparation import cleaned, prepare
from trainer.training.recipes.default import tuning
from trainer.training.recipes.default.network import TrainingPlan
from trainer.training.recipes.default.recipe import (
    BLEND_FOLDS,
    DEFAULTS,
    Options,
    blend_trials,
    cross_validate,
    learn,
    tuned_blend,
)
from trainer.training.recipes.default.trials import Trial, trial_results, trials_of, whole_scans

IDEAS = [field.name for field in fields(Options)]


def gains(name: str, seed: int) -> list[float]:
    """For each idea, the error with it over the error without, on a fifth of the survey."""
    job = prepare(cleaned(training_survey(name))[0], seed)
    ((rest, judging),) = Holdout.for_survey(job.samples).folds(1, job.rng)
    job, holdout = replace(job, samples=rest), Holdout.for_survey(rest)
    spacing_m = spacing_for(rest, holdout.group, job.rng)
    folds = holdout.folds(BLEND_FOLDS.of(holdout), job.rng)

    def learned_with(emphasis: np.ndarray | None) -> Learned:
        torch.manual_seed(seed)
        same_chance = replace(job, rng=np.random.default_rng(seed))
        return learn(same_chance, rest, spacing_m, TrainingPlan("", emphasis=emphasis))[0]

    def judged(learned: Learned) -> list[Trial]:
        same_chance = replace(job, rng=np.random.default_rng(seed))
        return whole_scans(trials_of(same_chance, learned, judging, len(judging)))

    plain = learned_with(None)
    trials = blend_trials(job, cross_validate(job, folds, spacing_m, plain))
    emphasis = tuning.relative_cell_errors(tuned_blend(job, trials, DEFAULTS), trials)
    final = {False: judged(plain), True: judged(learned_with(emphasis))}

    def error(**change: bool) -> float:
        options = replace(DEFAULTS, **change)
        blend = tuned_blend(job, trials, options)
        return float(trial_results(blend, final[options.emphasise_hard_cells]).errors.mean())

    return [error(**{idea: True}) / error(**{idea: False}) for idea in IDEAS]


def main(seed: int = 0) -> None:
    ratios = np.array(one_core_each((gains, name, seed) for name in SURVEYS)).T
    rows = [
        [idea, *(f"{ratio - 1:+.1%}" for ratio in [*row, np.exp(np.log(row).mean())])]
        for idea, row in zip(IDEAS, ratios, strict=True)
    ]
    print_table("Change in mean error with each idea", ["Idea", *SURVEYS, "Overall"], rows)


if __name__ == "__main__":
    typer.run(main)
