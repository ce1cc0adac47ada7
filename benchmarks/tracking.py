"""What tracking gains with each kind of motion, and how it holds floors and zones."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.common import (
    SURVEYS,
    WALKS,
    hardware,
    medians,
    one_core_each,
    print_table,
    survey_of,
    test_surveys,
    training_survey,
)
from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from trainer.scoring.evaluation import evaluate
from trainer.scoring.predictions import Predictions
from trainer.surveys.simulation import FIRST_TIME_S, ROOM_M, SimulatedSite, SiteLayout
from trainer.surveys.survey import Survey
from trainer.surveys.tracks import TrackSteps
from trainer.training.pipeline import train

SCORES = {
    "mean_error": "{:.3f}",
    "cell_accuracy": "{:.1%}",
    "radius_coverage": "{:.1%}",
    "false_floor_changes": "{:.0f}",
    "floor_changes_shown": "{:.0%}",
    "still_step_m": "{:.2f}",
}
SPOT_M = 3
"""Scans within a square of this width stand in for those of one parked tag."""
LIFT_REACH_M = 8
"""Two spots on different floors that are this near stand in for the ends of a lift ride."""
Figures = dict[str, np.ndarray]


def with_each_motion(test: Survey, engine: Engine) -> Iterator[tuple[str, Survey]]:
    """The survey's own odometry, or else one made from its labels, sent in every way."""
    order, rng = test.in_track_order(), np.random.default_rng(0)
    before, after = TrackSteps.among(order, test.device, test.time_s)
    walked = np.full(len(test), complex(np.nan))
    metres = engine.manifest.frame.to_metres(test.xy) @ [1, 1j]
    walked[after] = metres[after] - metres[before]
    moved_m, step = test.moved_m, test.east_m + 1j * test.north_m
    if np.isnan(moved_m).all():
        # Each device is off by 12% in scale and 0.2 radians in heading, and each step by 20%.
        gain = np.exp(rng.normal(0, (0.12, 0.2), (len(test), 2)) @ [1, 1j])
        step = walked * gain[np.unique(test.device, return_inverse=True)[1]]
        step *= 1 + rng.normal(0, 0.2, (len(test), 2)) @ [1, 1j]
        moved_m = np.abs(step)
    nothing = step * np.nan
    motions = {
        "None": (moved_m * np.nan, nothing),
        "moving": (np.where(np.abs(walked) > 0, np.inf, np.abs(walked)), nothing),
        "distance_m": (moved_m, nothing),
        "Displacement": (moved_m, step),
        "Reversed": (moved_m, -step),
        "Turned by 90°": (moved_m, 1j * step),
        "In random directions": (moved_m, step * np.exp(2j * np.pi * rng.random(len(test)))),
        "Always not moving": (moved_m * 0, nothing),
    }
    for name, (distance, one) in motions.items():
        yield name, replace(test, moved_m=distance, east_m=one.real, north_m=one.imag)


def as_tags(test: Survey, runs: list[np.ndarray], interval_s: float) -> Survey:
    """Each run of scans, as one tag's that says that it has not moved."""
    tags = test.take(np.concatenate(runs))
    device = np.repeat([f"{number:05}" for number in range(len(runs))], [*map(len, runs)])
    time_s, unsaid = FIRST_TIME_S + interval_s * np.arange(len(tags)), np.full(len(tags), np.nan)
    motion = {"moved_m": np.zeros(len(tags)), "east_m": unsaid, "north_m": unsaid}
    return replace(tags, device=device.astype(object), time_s=time_s, **motion)


def parked_figures(engine: Engine, test: Survey) -> Figures:
    """Pairs of figures, for single scans and for tracks."""
    metres = engine.manifest.frame.to_metres(test.xy)
    squares = np.column_stack([test.cell, np.round(metres / SPOT_M)])
    spot = np.unique(squares, axis=0, return_inverse=True)[1]
    runs = [run for at in range(spot.max() + 1) if len(run := np.flatnonzero(spot == at)) > 2]  # noqa: PLR2004
    tags = as_tags(test, runs, 15 * 60)
    is_same = tags.device[1:] == tags.device[:-1]
    stages = Predictions.single_and_tracked(engine, tags)
    flips = [100 * (np.diff(one.cell) != 0)[is_same].mean() for one in stages]

    first = np.array([run[0] for run in runs])
    apart_m = np.linalg.norm(metres[first, None] - metres[first], axis=2)
    apart_m[test.cell[first, None] == test.cell[first]] = np.inf
    rides = [
        np.append(run[-5:], first[row.argmin()])
        for run, row in zip(runs, apart_m, strict=True)
        if row.min() < LIFT_REACH_M
    ]
    stages = Predictions.single_and_tracked(engine, as_tags(test, rides, 5))
    ends = np.cumsum([*map(len, rides)]) - 1
    shown = [100 * one.right_cell[ends].mean() for one in stages]
    return {"Floor changes in 100 scans": np.array(flips), "Lift rides shown (%)": np.array(shown)}


def trained(name: str, seed: int, models: Path) -> Engine:
    if not (folder := models / f"{name}-{seed}").exists():
        train([training_survey(name)], seed=seed, device="cpu").write(folder)
    return Engine(Model.read(folder), "cpu")


def measure(name: str, seed: int, models: Path) -> list[Figures]:
    """For each test file. Each figure is a pair, for single scans and for tracks."""
    engine, found = trained(name, seed, models), []
    for test in test_surveys(name):
        result = evaluate(engine, test)
        stages = result, result.tracks
        figures = {
            score: np.array([getattr(one, score) for one in stages], float) for score in SCORES
        }
        for motion, sent in with_each_motion(test, engine):
            tracks = evaluate(engine, sent).tracks
            figures[f"error, {motion}"] = np.array(tracks.mean_error / result.mean_error - 1)
            ratio = tracks.still_step_m / result.still_step_m if result.still_step_m else np.nan
            figures[f"step, {motion}"] = np.array(ratio - 1)
        found.append(figures | parked_figures(engine, test))
    return found


def zone_figures(seed: int) -> Figures:
    """Six rooms with five access points, and devices that stand 1.5 m from a wall."""
    layout = SiteLayout(floors=1, width_m=3 * ROOM_M, depth_m=2 * ROOM_M, access_points_per_floor=5)
    site = SimulatedSite(layout, seed)

    def in_rooms(scans: Iterator[dict]) -> Survey:
        survey = survey_of(scans)
        return replace(survey, zone=np.array([*map(str, survey.xy // ROOM_M)], object))

    engine = Engine(train([in_rooms(site.survey(2, 1))], seed=seed, device="cpu"), "cpu")
    paths = [
        [(wall - side * 1.5, y)] * 100 + [(wall + side * ROOM_M / 2, y)] * 3
        for wall in (ROOM_M, 2 * ROOM_M)
        for side in (-1, 1)
        for y in np.linspace(2, 6, 25).tolist() + np.linspace(10, 14, 25).tolist()
    ]
    desks = in_rooms(one for at, path in enumerate(paths) for one in site.along(f"{at:03}", path))
    zones = [one.zone.reshape(-1, 103) for one in Predictions.single_and_tracked(engine, desks)]
    beyond = desks.zone.reshape(-1, 103)[:, 100:]
    walking = evaluate(engine, in_rooms(site.walks(40, 50)))
    return {
        "Changes in 100 scans": np.array(
            [(one[:, 1:100] != one[:, :99]).sum(1).mean() for one in zones]
        ),
        "Moves shown within three scans (%)": np.array(
            [100 * (one[:, 100:] == beyond).any(axis=1).mean() for one in zones]
        ),
        "Walkers in the right zone (%)": 100
        * np.array([walking.zone_accuracy, walking.tracks.zone_accuracy]),
    }


def pair(values: np.ndarray, layout: str = "{:.1f}") -> str:
    return " to ".join(map(layout.format, values))


def main(
    seeds: Annotated[int, typer.Option(min=1, help="Each figure is the median over seeds.")] = 3,
    models: Annotated[
        Path | None, typer.Option(help="Keep models here, or take those of `accuracy --keep`.")
    ] = None,
) -> None:
    names = [WALKS, *SURVEYS]
    with tempfile.TemporaryDirectory() as work:
        calls = [
            (measure, name, seed, models or Path(work)) for name in names for seed in range(seeds)
        ]
        results = iter(one_core_each([*calls, *((zone_figures, seed) for seed in range(seeds))]))
    rows = [
        (name, medians(runs))
        for name in names
        for runs in zip(*[next(results) for _ in range(seeds)], strict=True)
    ]
    print(hardware())
    table = [
        [name, *(pair(one[score], form) for score, form in SCORES.items())] for name, one in rows
    ]
    print_table("From single scans to tracks, a row for each test file", ["Survey", *SCORES], table)
    for kind, title in ("error, ", "The mean error"), ("step, ", "A still device's step"):
        keys = [key for key in rows[0][1] if key.startswith(kind)]
        table = [[name, *(f"{one[key]:+.1%}" for key in keys)] for name, one in rows]
        header = ["Survey", *(key.removeprefix(kind) for key in keys)]
        print_table(f"{title} against that of single scans, by the motion sent", header, table)
    keys = [*rows[0][1]][-2:]
    table = [[name, *(pair(one[key]) for key in keys)] for name, one in rows]
    print_table("Parked tags", ["Survey", *keys], table)
    runs = [*results]
    table = [[pair(values) for values in one.values()] for one in (*runs, medians(runs))]
    print_table("Zones of a simulated site for each seed, and the median", [*runs[0]], table)


if __name__ == "__main__":
    typer.run(main)
