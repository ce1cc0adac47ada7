"""What healing wins back on public surveys with no new label, and what it leaves alone."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer

from benchmarks.common import (
    hardware,
    medians,
    one_core_each,
    print_table,
    survey_folder,
    test_surveys,
    training_survey,
)
from stream_app.engine.engine import Engine
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.files import Model
from trainer.healing.recent import RecentScans
from trainer.healing.record import Healing
from trainer.healing.steps import heal
from trainer.scoring.predictions import Predictions
from trainer.surveys.loading import read_survey
from trainer.surveys.survey import Survey
from trainer.training.holdout import DAY_S
from trainer.training.pipeline import train

RUN_OF_ROWS = 50
"""Every third run of tampere's test rows is the test, and the others are its traffic."""
ROUNDS = 12
"""Of healing on a site that has not changed, as a year of monthly runs would be."""
FLOOD_SCANS = 20_000
"""From one device in each round: twice what a healing goes by."""
FALSE_NAMES = 200
"""The access points that this device makes up."""
HOTSPOT_CARRIERS = 3
"""The devices that hear it wherever they go: as many as a change needs."""
HOTSPOT_REACH_M = 25
"""Other devices hear it from this near."""

Figures = dict[str, float]


class Split(NamedTuple):
    survey: Survey
    traffic: Survey
    """Its labels only place a simulated hotspot."""
    test: Survey

    @classmethod
    def of(cls, name: str, rng: np.random.Generator) -> "Split":
        survey = training_survey(name)
        if name == "library":
            files = (survey_folder(name) / f"test-month-{month}.csv.gz" for month in (13, 25))
            return cls(survey, *map(read_survey, files))
        (test,) = test_surveys(name)
        if name == "mall":
            walk = survey.device_numbers()
            return cls(*parted(survey, rng.permutation(walk.max() + 1)[walk] % 2 == 0), test)
        return cls(survey, *parted(test, np.arange(len(test)) // RUN_OF_ROWS % 3 != 0))

    def thirds(self, rng: np.random.Generator) -> list[list[str]]:
        names = sorted({name for part in self for name in part.access_points.names})
        return [
            [names[at] for at in part] for part in np.array_split(rng.permutation(len(names)), 3)
        ]


class Case(NamedTuple):
    survey: Survey
    rounds: Iterable[RecentScans]
    test: Survey


def parted(survey: Survey, is_first: np.ndarray) -> tuple[Survey, Survey]:
    return survey.take(np.flatnonzero(is_first)), survey.take(np.flatnonzero(~is_first))


def unlabelled(scans: Survey, *, is_chosen: bool = True) -> RecentScans:
    day = (scans.time_s // DAY_S).astype(np.int64)
    return RecentScans(scans.access_points, scans.readings, scans.device_numbers(), day, is_chosen)


def renamed(scans: Survey, old: Collection[str]) -> Survey:
    new = [f"{name}-new" if name in old else name for name in scans.access_points.names]
    names = AccessPoints.among(new)
    return replace(
        scans, access_points=names, readings=scans.readings.renumbered(names.columns(new))
    )


def aged(split: Split, _rng: np.random.Generator) -> Case:
    return Case(split.survey, [unlabelled(split.traffic)], split.test)


def replaced_in_thirds(split: Split, rng: np.random.Generator) -> Case:
    thirds = split.thirds(rng)
    waves = [set().union(*thirds[: wave + 1]) for wave in range(3)]
    rounds = [unlabelled(renamed(split.traffic, wave)) for wave in waves]
    return Case(split.survey, rounds, renamed(split.test, waves[-1]))


def hung_elsewhere(split: Split, rng: np.random.Generator) -> Case:
    """The survey never heard one third, and another third has gone since."""
    new, gone, _ = split.thirds(rng)
    traffic, test = split.traffic.without(gone), split.test.without(gone)
    return Case(split.survey.without(new), [unlabelled(traffic)], test)


def unchanged(split: Split, rng: np.random.Generator) -> Case:
    rounds = (unlabelled(half, is_chosen=False) for half in halves(split.traffic, rng))
    return Case(split.survey, rounds, split.test)


def with_hotspot_and_flood(split: Split, rng: np.random.Generator) -> Case:
    rounds = (flooded(with_hotspot(half, rng), rng) for half in halves(split.traffic, rng))
    return Case(split.survey, rounds, split.test)


def halves(traffic: Survey, rng: np.random.Generator) -> Iterator[Survey]:
    return (parted(traffic, rng.random(len(traffic)) < 1 / 2)[0] for _ in range(ROUNDS))


def with_hotspot(scans: Survey, rng: np.random.Generator) -> RecentScans:
    """It goes along with a few devices, and others hear it wherever it has stopped that day."""
    recent = unlabelled(scans, is_chosen=False)
    stop = np.zeros(len(scans), np.int64)
    for day in np.unique(recent.day):
        stop[recent.day == day] = rng.choice(np.flatnonzero(recent.day == day))
    away_m = np.linalg.norm(scans.xy - scans.xy[stop], axis=1)
    away_m[scans.cell != scans.cell[stop]] = np.inf
    away_m[np.isin(recent.device, rng.choice(recent.device, HOTSPOT_CARRIERS))] = 0
    near, own = np.flatnonzero(away_m < HOTSPOT_REACH_M), recent.readings
    readings = Readings.normalised(
        len(scans),
        np.concatenate([own.rows, near]),
        np.concatenate([own.columns, np.full(len(near), len(recent.access_points))]),
        np.concatenate([own.dbm, -40 - 26 * np.log10(1 + away_m[near])], dtype=np.float32),
    )
    names = AccessPoints([*recent.access_points.names, "hotspot"])
    return replace(recent, access_points=names, readings=readings)


def flooded(recent: RecentScans, rng: np.random.Generator) -> RecentScans:
    """By one device, whose scans are true but for a third of their names, always swapped alike."""
    names = [*recent.access_points.names, *(f"false-{number}" for number in range(FALSE_NAMES))]
    column, swapped = np.arange(len(names)), rng.permutation(len(names))[: len(names) // 3]
    column[swapped] = rng.permutation(swapped)
    copies = recent.take(rng.integers(len(recent), size=FLOOD_SCANS))
    device = np.full(FLOOD_SCANS, recent.device.max() + 1)
    false = RecentScans(AccessPoints(names), copies.readings.renumbered(column), device, copies.day)
    return RecentScans.joined([recent, false])


CASES: list[tuple[str, Callable[[Split, np.random.Generator], Case]]] = [
    ("tampere", replaced_in_thirds),
    ("mall", replaced_in_thirds),
    ("library", aged),
    ("tampere", hung_elsewhere),
    ("tampere", unchanged),
    ("tampere", with_hotspot_and_flood),
]


def figures(model: Model, test: Survey, title: str) -> Figures:
    """The error covers the scans with two known access points, with or without a fix."""
    answers = Predictions.of(Engine(model, "cpu"), test)
    is_any = answers.located.any()
    return {
        f"{title}: error": answers.error_m[answers.scored].mean() if is_any else np.nan,
        f"{title}: located": answers.located.mean(),
        f"{title}: in radius": answers.within_radius[answers.located].mean() if is_any else np.nan,
    }


def measure(number: int, seed: int, keep: Path) -> Figures:
    (name, change), rng = CASES[number], np.random.default_rng(seed)
    case = change(split := Split.of(name, rng), rng)
    survey, healing = case.survey, Healing()
    for recent in case.rounds:
        healed = heal(survey, recent, survey.frame())
        survey, healing = healed.survey, healing.followed_by(survey, healed)

    def model_of(scans: Survey, done: Healing) -> Model:
        if not (folder := keep / f"{name}-{seed}-{scans.digest()[:12]}").exists():
            train([scans], seed=seed, healing=done, device="cpu").write(folder)
        return Model.read(folder)

    first, last = model_of(case.survey, Healing()), model_of(survey, healing)
    found = figures(first, split.test, "First") | figures(first, case.test, "Left alone")
    found |= figures(last, case.test, "Healed") | {"Healings": len(healing.rounds)}
    found["Healed / first"] = found["Healed: error"] / found["First: error"]
    print(name, change.__name__, seed, {key: round(float(one), 3) for key, one in found.items()})
    return found


def main(
    keep: Annotated[Path, typer.Argument(help="A folder for the models, which a rerun reuses.")],
    seeds: Annotated[int, typer.Option(min=1, help="Each figure is the median over seeds.")] = 3,
) -> None:
    rows = []
    for number, (name, change) in enumerate(CASES):
        found = medians(one_core_each((measure, number, seed, keep) for seed in range(seeds)))
        rows.append([name, change.__name__, *(f"{one:.3f}" for one in found.values())])
    print(hardware())
    print_table(f"The median of {seeds} seeds", ["Survey", "Case", *found], rows)


if __name__ == "__main__":
    typer.run(main)
