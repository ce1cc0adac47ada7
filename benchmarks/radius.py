"""Whether the radius and `floor_confidence` hold, within a survey and beyond it, seed by seed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
import typer
from scipy.spatial import KDTree

from benchmarks.common import (
    ONE_PASS_SURVEYS,
    SURVEYS,
    hardware,
    one_core_each,
    print_table,
    test_surveys,
    training_survey,
)
from stream_app.engine.engine import Engine
from trainer.scoring.predictions import Predictions
from trainer.training.pipeline import train
from trainer.training.recipes.default.augmentation import faintest_only, strongest_only

WITH_WINGS = ("tampere", "wifine", "mall")
WING_SHARE = 0.2
"""Of a survey's scans, from its east end."""
FAR_BEYOND_M = 10
SURE = 0.9

Row = dict[str, str]


def coverage(answers: Predictions) -> str:
    return f"{answers.within_radius[answers.located].mean():.1%}"


def within(name: str, seed: int) -> list[Row]:
    """A row for each test file."""
    engine, rows = Engine(train([training_survey(name)], seed=seed, device="cpu"), "cpu"), []
    for test in test_surveys(name):
        answers = Predictions.of(engine, test)
        tags, faint = (
            Predictions.of(
                engine, replace(test, readings=keep(test.readings, np.full(len(test), most)))
            )
            for keep, most in ((strongest_only, 4), (faintest_only, 2))
        )
        radius_m = answers.radius_m[answers.located]
        narrowest, *_, widest = np.array_split(
            answers.error_m[answers.located][radius_m.argsort()], 4
        )
        rows.append(
            {
                "Within radius": coverage(answers),
                "Median radius (m)": f"{np.median(radius_m):.1f}",
                "Over thrice that": f"{(radius_m > 3 * np.median(radius_m)).mean():.0%}",
                "Widest / narrowest quarter": f"{widest.mean() / narrowest.mean():.1f}",
                "Expected error (m)": f"{engine.manifest.scores['mean_error_m']:.2f}",
                "Mean error (m)": f"{answers.error_m[answers.scored].mean():.2f}",
                "Strongest 4: within": coverage(tags),
                "no_fix": f"{1 - tags.located.mean():.1%}",
                "Faintest 2: within": coverage(faint),
                "Right floor": f"{faint.right_cell[faint.located].mean():.0%}",
                "Mean floor_confidence": f"{faint.cell_confidence[faint.located].mean():.0%}",
            }
        )
    return rows


def beyond(name: str, seed: int) -> list[Row]:
    """With a wing, and the floor below the top one, left out of training."""
    survey, (test,) = training_survey(name), test_surveys(name)
    edge, floor = np.quantile(survey.xy[:, 0], 1 - WING_SHARE), np.unique(survey.floor)[-2]
    survey = survey.take(np.flatnonzero((survey.xy[:, 0] <= edge) & (survey.floor != floor)))
    answers = Predictions.of(Engine(train([survey], seed=seed, device="cpu"), "cpu"), test)
    in_wing, on_floor, located = test.xy[:, 0] > edge, test.floor == floor, answers.located
    is_far = in_wing & ~on_floor & (KDTree(survey.xy).query(test.xy)[0] > FAR_BEYOND_M)
    is_inside, is_sure = ~in_wing & ~on_floor, located & (answers.cell_confidence > SURE)
    return [
        {
            "Far in the wing": f"{is_far.sum():,}",
            "no_fix or within radius": f"{(~located | answers.within_radius)[is_far].mean():.1%}",
            "Inside: located": f"{located[is_inside].mean():.1%}",
            "Within radius": f"{answers.within_radius[is_inside & located].mean():.1%}",
            "On the floor": f"{(on_floor & ~in_wing).sum():,}",
            f"floor_confidence over {SURE}": f"{is_sure[on_floor & ~in_wing].mean():.1%}",
            "The same, inside": f"{is_sure[is_inside].mean():.1%}",
        }
    ]


def show(
    title: str, measure: Callable[[str, int], list[Row]], names: Sequence[str], seeds: int
) -> None:
    results = iter(one_core_each((measure, name, seed) for name in names for seed in range(seeds)))
    lines = []
    for name in names:
        for rows in zip(*(next(results) for _ in range(seeds)), strict=True):
            lines.append([name, *(" / ".join(row[column] for row in rows) for column in rows[0])])
    print_table(f"{title}, for each of {seeds} seeds", ["Survey", *rows[0]], lines)


def main(seeds: Annotated[int, typer.Option(min=1)] = 3) -> None:
    print(hardware())
    show("Within the survey", within, [*SURVEYS, *ONE_PASS_SURVEYS], seeds)
    show("Beyond it", beyond, WITH_WINGS, seeds)


if __name__ == "__main__":
    typer.run(main)
