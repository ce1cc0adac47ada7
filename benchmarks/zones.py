"""Zones alone, beside a random forest and tuned KNN. Also what is made of unsurveyed places."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from typing import Annotated

import numpy as np
import pandas as pd
import torch
import typer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold

from benchmarks import common
from benchmarks.tuned_wknn import K_CHOICES, SIGNAL_POWERS, distances_between, powed
from stream_app.engine.arrays import Doubles, Ints, Mask
from stream_app.engine.engine import Engine
from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS
from trainer.scoring.zone_evaluation import evaluate_zones
from trainer.surveys.files.options import ReadOptions
from trainer.surveys.kinds import without_coordinates
from trainer.surveys.loading import read_survey
from trainer.surveys.survey import Survey
from trainer.training.pipeline import train

FOLDS = 5
TREES = 100
SQUARE_M = 8
"""The width of the squares that stand for rooms in a survey of walks."""
WING_SHARE = 0.2
"""Of a building's rooms, from the east, that are left out of its survey."""


class Part(StrEnum):
    ROOMS = "rooms"
    UJI = "uji"
    UNSURVEYED = "unsurveyed"
    TRACKS = "tracks"


def rooms_of(survey: Survey) -> np.ndarray:
    """A name for each scan's room. The same zone on another floor is another room."""
    return np.array([*map("{} {} {}".format, survey.building, survey.floor, survey.zone)])


def only(survey: Survey, scans: Mask) -> Survey:
    return without_coordinates(survey.take(np.flatnonzero(scans)))


def ujiindoorloc() -> tuple[Survey, Mask]:
    """Its training file, and the scans of each room's highest user where it has several."""
    path = common.survey_folder("ujiindoorloc") / "trainingData.csv.gz"
    survey = read_survey(path, ReadOptions.of({"zone": "SPACEID"}))
    user = pd.read_csv(path, usecols=["USERID"])["USERID"]
    by_room = user.groupby(rooms_of(survey))
    is_test = (user == by_room.transform("max")) & (user != by_room.transform("min"))
    return survey, is_test.to_numpy()


def compared(survey: Survey, test: Survey) -> dict[str, Doubles]:
    """Whether each method was right, for each test scan that hears two known access points."""
    known = test.readings_for(survey.access_points).known()
    test = test.take(np.flatnonzero(known.counts >= MIN_KNOWN_ACCESS_POINTS))
    started = time.process_time()
    engine = Engine(train([survey], device="cpu"), "cpu")
    seconds = time.process_time() - started
    fixes = engine.locate(test.readings_for(engine.access_points))
    assert engine.zones  # noqa: S101
    zone, confidence = engine.zones.likeliest(fixes)
    is_right = np.array(engine.manifest.zones)[zone] == test.zone
    is_right &= fixes.cell == test.cell_among(engine.manifest.cells)
    found = {"Wayfix": is_right, "confidence": confidence, "no_fix": ~fixes.located}
    return found | dict(baselines(survey, test)) | {"seconds": np.array([seconds])}


def baselines(survey: Survey, test: Survey) -> Iterator[tuple[str, Mask]]:
    names, room = np.unique(rooms_of(survey), return_inverse=True)
    weakest, columns = survey.readings.dbm.min() - 1, len(survey.access_points)
    both = survey.readings, test.readings_for(survey.access_points).known()
    for scale, power in SIGNAL_POWERS.items():
        references, queries = (powed(one, columns, weakest, power) for one in both)
        if power == 1:
            forest = RandomForestClassifier(TREES, random_state=0).fit(references.toarray(), room)
            yield "forest", names[forest.predict(queries.toarray())] == rooms_of(test)
        for metric, distances in distances_between(queries, references):
            for k, answer in votes(distances, room):
                yield f"KNN {scale}, {metric}, {k}", names[answer] == rooms_of(test)


def votes(distances: np.ndarray, room: Ints) -> Iterator[tuple[int, Ints]]:
    least, nearest = torch.from_numpy(distances).topk(max(K_CHOICES), largest=False)
    for k in K_CHOICES:
        totals = least.new_zeros(len(least), room.max() + 1)
        weights = 1 / (least[:, :k].square() + 1e-12)
        totals.scatter_add_(1, torch.from_numpy(room)[nearest[:, :k]], weights)
        yield k, totals.argmax(dim=1).numpy()


def print_comparison(runs: dict[str, list[dict[str, Doubles]]]) -> None:
    rows = []
    for name, folds in runs.items():
        mean = {key: np.concatenate([one[key] for one in folds]).mean() for key in folds[0]}
        knn = max(share for key, share in mean.items() if key.startswith("KNN"))
        shares = mean["Wayfix"], mean["forest"], knn, mean["confidence"], mean["no_fix"]
        rows.append([name, *map("{:.2%}".format, shares), f"{mean['seconds']:.0f} s"])
    header = ["Survey", "Wayfix", "Random forest", "Tuned KNN", "Confidence", "no_fix", "Training"]
    common.print_table("The right room", header, rows)


def five_folds() -> None:
    survey = read_survey(common.survey_folder("rooms") / "uci.csv")
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(survey.zone, survey.zone)
    print_comparison({"rooms": [compared(*map(survey.take, fold)) for fold in folds]})


def other_users() -> None:
    survey, is_test = ujiindoorloc()
    runs = defaultdict(list)
    for building in "12":
        parts = (only(survey, (survey.building == building) & side) for side in (~is_test, is_test))
        runs[f"ujiindoorloc, building {building}"].append(compared(*parts))
    print_comparison(runs)


def unsurveyed() -> None:
    """Building 1 without its top floor and its east wing."""
    survey, is_test = ujiindoorloc()
    rooms, x, is_own = rooms_of(survey), survey.xy[:, 0], survey.building == "1"
    on_top = is_own & (survey.floor == survey.floor[is_own].max())
    in_wing = np.isin(rooms, rooms[is_own & ~on_top & (x > np.quantile(x[is_own], 1 - WING_SHARE))])
    is_surveyed = is_own & ~on_top & ~in_wing
    engine = Engine(train([only(survey, is_surveyed & ~is_test)], device="cpu"), "cpu")
    parts = {
        "Surveyed rooms, by other users": is_surveyed & is_test,
        "The wing": in_wing,
        "The floor": on_top,
        "The other buildings": ~is_own,
    }
    rows = []
    for name, scans in parts.items():
        test = only(survey, scans & (survey.readings.counts >= MIN_KNOWN_ACCESS_POINTS))
        fixes = engine.locate(test.readings_for(engine.access_points))
        assert fixes.zone_alone  # noqa: S101
        confidence = fixes.zone_alone.confidence[fixes.located]
        sure = f"{confidence.mean():.0%}" if len(confidence) else ""
        rows.append([name, f"{len(test):,}", f"{(~fixes.located).mean():.1%}", sure])
    common.print_table("Unsurveyed", ["From", "Scans", "no_fix", "The others' confidence"], rows)


def in_squares(survey: Survey) -> Survey:
    names = map(str, (survey.xy // SQUARE_M).astype(int).tolist())
    return without_coordinates(replace(survey, zone=np.array([*names], object)))


def tracks() -> None:
    survey, walks = map(
        in_squares, (common.training_survey("wifine"), *common.test_surveys("wifine"))
    )
    found = evaluate_zones(Engine(train([survey], device="cpu"), "cpu"), walks)
    rows = [
        [
            name,
            f"{one.zone_accuracy:.1%}",
            f"{one.mean_zone_confidence:.1%}",
            f"{one.false_zone_changes:,}",
        ]
        for name, one in (("Single scans", found), ("Tracks", found.tracks))
        if one
    ]
    common.print_table("wifine in squares", ["", "Right", "Confidence", "False changes"], rows)


def main(parts: Annotated[list[Part] | None, typer.Argument()] = None) -> None:
    torch.set_num_threads(1)
    print(common.hardware())
    work = dict(zip(Part, (five_folds, other_users, unsurveyed, tracks), strict=True))
    for part in parts or Part:
        work[part]()


if __name__ == "__main__":
    typer.run(main)
