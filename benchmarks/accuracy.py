"""The default recipe beside tuned WKNN on the public surveys, and under stress."""

import resource
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.common import (
    SURVEYS,
    hardware,
    medians,
    one_core_each,
    print_table,
    test_surveys,
    training_survey,
)
from benchmarks.tuned_wknn import Result, tuned_wknn
from stream_app.engine.engine import Engine
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.recipe import Recipe
from trainer.scoring.evaluation import evaluate
from trainer.surveys.survey import Survey
from trainer.training.pipeline import train

UJI = "ujiindoorloc"
Figures = dict[str, float]
COLUMNS = {
    "RMSE": "{:.2f}",
    "Right floor": "{:.1%}",
    "Mean floor_confidence": "{:.1%}",
    "no_fix": "{:.2%}",
    "Training (s)": "{:.0f}",
    "Peak memory (GB)": "{:.1f}",
}


def trained(survey: Survey, recipe: Recipe, seed: int, keep: Path | None) -> tuple[Engine, Figures]:
    started = time.process_time()
    model = train([survey], recipe, seed=seed, device="cpu")
    costs = {
        "Training (s)": time.process_time() - started,
        "Peak memory (GB)": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    }
    if keep:
        model.write(keep)
    return Engine(model, "cpu"), costs


def figures(engine: Engine, test: Survey) -> Figures:
    result = evaluate(engine, test)
    fixes = engine.locate(test.readings_for(engine.access_points))
    return {
        "Mean error": result.mean_error,
        "RMSE": result.rmse,
        "Right floor": result.cell_accuracy,
        "Mean floor_confidence": fixes.cell_confidence[fixes.located].mean(),
        "no_fix": 1 - result.located_share,
    }


def stresses(engine: Engine, test: Survey, seed: int) -> Iterator[tuple[str, Survey]]:
    rng = np.random.default_rng(seed)
    readings, count = test.readings, len(test)
    yield (
        "Every reading 8 dB lower",
        replace(test, readings=replace(readings, dbm=readings.dbm - 8)),
    )
    known = np.flatnonzero(engine.access_points.columns(test.access_points.names) >= 0)
    with_stray = Readings.normalised(
        count,
        np.concatenate([readings.rows, np.arange(count)]),
        np.concatenate([readings.columns, rng.choice(known, count)]),
        np.concatenate([readings.dbm, np.full(count, -40, np.float32)]),
    )
    yield "A known access point at -40 dBm in each scan", replace(test, readings=with_stray)
    kept = rng.permutation(len(test.access_points)) % 3 != 0
    thinned = readings.keep(kept[readings.columns])
    yield "A third of the access points gone", replace(test, readings=thinned)


def measure(name: str, seed: int, keep: Path | None) -> tuple[list[Figures], Figures]:
    """Figures for each test file, and the growth in error under each stress."""
    folder = keep / f"{name}-{seed}" if keep else None
    engine, costs = trained(training_survey(name), Recipe.DEFAULT, seed, folder)
    tests = test_surveys(name)
    usual = evaluate(engine, tests[0]).mean_error
    growth = {
        stress: evaluate(engine, changed).mean_error / usual - 1
        for stress, changed in stresses(engine, tests[0], seed)
    }
    return [figures(engine, test) | costs for test in tests], growth


def rival(name: str) -> list[Result]:
    return [tuned_wknn(training_survey(name), test) for test in test_surveys(name)]


def paper_training_s() -> float:
    return trained(training_survey(UJI), Recipe.PAPER, 0, None)[1]["Training (s)"]


def refused_outside(building: str) -> tuple[int, int]:
    """A building's test scans that get no_fix from a model of the others, and all of them."""
    survey, (test,) = training_survey(UJI), test_surveys(UJI)
    engine, _ = trained(
        survey.take(np.flatnonzero(survey.building != building)), Recipe.DEFAULT, 0, None
    )
    fixes = engine.locate(
        test.take(np.flatnonzero(test.building == building)).readings_for(engine.access_points)
    )
    return int((~fixes.located).sum()), len(fixes.located)


def main(
    seeds: Annotated[int, typer.Option(min=1, help="Each figure is the median over seeds.")] = 3,
    keep: Annotated[Path | None, typer.Option(help="Save the models in this folder.")] = None,
) -> None:
    calls = [(measure, name, seed, keep) for name in SURVEYS for seed in range(seeds)]
    calls += [(rival, name) for name in SURVEYS]
    calls += [(refused_outside, building) for building in "012"]
    results = iter(one_core_each([*calls, (paper_training_s,)]))
    runs = {name: [next(results) for _ in range(seeds)] for name in SURVEYS}

    rows, ratios = [], []
    for name in SURVEYS:
        rivals = next(results)
        ours = [medians([files[at] for files, _ in runs[name]]) for at in range(len(rivals))]
        ratios.append(sum(one["Mean error"] for one in ours) / sum(one[0] for one in rivals))
        for one, (error, setting) in zip(ours, rivals, strict=True):
            errors = f"{one['Mean error']:.2f}", f"{error:.2f} ({setting})"
            rest = (layout.format(one[column]) for column, layout in COLUMNS.items())
            rows.append([name, *errors, f"{one['Mean error'] / error:.3f}", *rest])
    print(hardware())
    header = ["Survey", "Mean error", "Tuned WKNN", "Ratio", *COLUMNS]
    print_table(f"The median of {seeds} seeds, a row for each test file", header, rows)
    print(
        "Ratios:",
        ", ".join(f"{name} {ratio:.3f}" for name, ratio in zip(SURVEYS, ratios, strict=True)),
    )
    print(f"Their geometric mean: {np.exp(np.log(ratios).mean()):.3f}\n")

    growth = {name: medians([stressed for _, stressed in runs[name]]) for name in SURVEYS}
    rows = [[stress, *(f"{one[stress]:+.1%}" for one in growth.values())] for stress in growth[UJI]]
    print_table("Growth of the mean error", ["Stress", *SURVEYS], rows)
    refused, of = np.array([next(results) for _ in "012"]).T
    print(f"no_fix in a building left out: {refused.sum() / of.sum():.1%} ({refused} of {of})")
    print(f"The paper recipe trains on {UJI} in {next(results):.0f} s.")


if __name__ == "__main__":
    typer.run(main)
