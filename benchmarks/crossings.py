"""How well the recorder's `entered` and `left` match the true crossings of walks through zones."""

import gzip
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

from benchmarks.common import (
    WALKS,
    hardware,
    one_core_each,
    print_table,
    survey_of,
    test_files,
    training_survey,
)
from schemas.times import YEAR_2200_MS, milliseconds
from stream_app.engine.engine import Engine
from stream_app.engine.positions import ENCODER
from stream_app.recorder.history.changes import History, new_device
from stream_app.recorder.history.reports import read_report
from trainer.surveys.simulation import (
    ROOM_M,
    SCAN_INTERVAL_S,
    WALKING_SPEED_M_S,
    SimulatedSite,
    SiteLayout,
)
from trainer.surveys.survey import Survey
from trainer.training.pipeline import train
from wayfix.locator import Locator

TOLERANCE_S = 10
"""An event matches a crossing of the same device, kind and zone that is this near in time."""
BRIEF_S = 6
"""A shorter visit has cut a corner, and is in one or two scans."""
LAYOUT = SiteLayout(floors=1, width_m=5 * ROOM_M, depth_m=3 * ROOM_M, access_points_per_floor=9)
MALL_ZONE_M = 50
"""The mall has no named zones, so it is cut into squares, which follow no walls."""
Fields = dict[str, Any]


class Crossing(NamedTuple):
    device: str
    kind: str
    zone: str
    time_s: float
    is_brief: bool = False


def zone_of(label: Fields, size_m: float) -> str:
    return f"{label['floor']}:{label['x'] // size_m:.0f}:{label['y'] // size_m:.0f}"


def errands(site: SimulatedSite, rng: np.random.Generator, devices: int) -> Iterator[Fields]:
    """Each goes straight to a point in a random room, ten times, and waits up to two minutes."""
    rooms = round(site.layout.width_m / ROOM_M), round(site.layout.depth_m / ROOM_M)
    for device in range(devices):
        stops = ROOM_M * rng.integers(rooms, size=(11, 2)) + rng.uniform(1, ROOM_M - 1, (11, 2))
        path = []
        for start, end in pairwise(stops):
            steps = np.linalg.norm(end - start) / WALKING_SPEED_M_S / SCAN_INTERVAL_S
            path += [*np.linspace(start, end, round(steps) + 1)]
            path += [end] * int(rng.uniform(10, 120) / SCAN_INTERVAL_S)
        yield from site.along(f"trolley-{device}", path)


def true_crossings(scans: Sequence[Fields], size_m: float) -> Iterator[Crossing]:
    return changes((one["device_id"], zone_of(one["label"], size_m), one["time"]) for one in scans)


def undebounced_crossings(positions: Iterable[Fields]) -> Iterator[Crossing]:
    """Every change in the positions' zone, to show what debouncing costs and gains."""
    return changes(
        (one["device_id"], one["zone"], datetime.fromisoformat(one["time"]).timestamp())
        for one in positions
        if one.get("zone")
    )


def changes(rows: Iterable[tuple[str, str, float]]) -> Iterator[Crossing]:
    """Each row has a device, a zone and a time."""
    for device, own in groupby(rows, itemgetter(0)):
        visits = [(zone, next(part)[2]) for zone, part in groupby(own, itemgetter(1))]
        lengths_s = np.diff([time_s for _, time_s in visits], append=np.inf)
        for number in range(1, len(visits)):
            (before, _), (zone, time_s) = visits[number - 1 : number + 1]
            yield Crossing(device, "left", before, time_s, lengths_s[number - 1] < BRIEF_S)
            yield Crossing(device, "entered", zone, time_s, lengths_s[number] < BRIEF_S)


def recorded_crossings(positions: Iterable[Fields]) -> Iterator[Crossing]:
    """Without each device's first `entered`, which crosses nothing."""
    history, devices, seen = History(), {}, set()
    for position in positions:
        time_ms = milliseconds(datetime.fromisoformat(position["time"]))
        report = read_report(ENCODER.encode(position), time_ms)
        history.observe(devices.setdefault(position["device_id"], new_device(report)), report)
    for device in devices.values():  # Each walk ends in a silence.
        history.notice_silence(device, YEAR_2200_MS)
    for event in (json.loads(one.json) for one in history.events):
        if event["kind"] in {"entered", "left"} and event["device_id"] in seen:
            time_s = datetime.fromisoformat(event["time"]).timestamp()
            yield Crossing(event["device_id"], event["kind"], event["zone"], time_s)
        seen.add(event["device_id"])


def matched(truth: Iterable[Crossing], events: Iterable[Crossing]) -> Counter[str]:
    """One to one, in order of time."""
    unmatched, counts = defaultdict(list), Counter[str]()
    for event in events:
        unmatched[event[:3]].append(event.time_s)
        counts["events"] += 1
    for one in sorted(truth, key=lambda one: (one.is_brief, one.time_s)):
        near = [at for at in unmatched[one[:3]] if abs(at - one.time_s) <= TOLERANCE_S]
        if near:
            unmatched[one[:3]].remove(near[0])
        counts.update(crossings=1, found=bool(near))
        counts.update(lasting=not one.is_brief, lasting_found=bool(near) and not one.is_brief)
    counts["false"] = counts["events"] - counts["found"]
    return counts


def located(engine: Engine, scans: Sequence[Fields]) -> list[Fields]:
    return [one.model_dump(mode="json") for one in Locator(engine, "site").locate(scans)]


def zoned_engine(survey: Survey, size_m: float, seed: int, *, is_alone: bool = False) -> Engine:
    labels = (
        {"floor": floor, "x": x, "y": y}
        for floor, (x, y) in zip(survey.floor, survey.xy, strict=True)
    )
    zones = np.array([zone_of(label, size_m) for label in labels], object)
    xy = np.full_like(survey.xy, np.nan) if is_alone else survey.xy
    return Engine(train([replace(survey, zone=zones, xy=xy)], seed=seed, device="cpu"), "cpu")


def simulated(
    seed: int, layout: SiteLayout = LAYOUT, *, is_alone: bool = False
) -> dict[str, tuple[list[Crossing], list[Fields]]]:
    """The true crossings and the positions, for each kind of walk."""
    site = SimulatedSite(layout, seed)
    survey = survey_of(site.survey(2, 2))
    engine = zoned_engine(survey, ROOM_M, seed, is_alone=is_alone)
    walks = {
        "Errands between rooms": [*errands(site, np.random.default_rng(seed), 20)],
        "Wandering without a stop": [*site.walks(20, 200)],
    }
    return {
        name: ([*true_crossings(scans, ROOM_M)], located(engine, scans))
        for name, scans in walks.items()
    }


def zones_alone(seed: int) -> dict[str, tuple[list[Crossing], list[Fields]]]:
    """The same sites, surveyed by their rooms' names."""
    return {f"{name}, zones alone": one for name, one in simulated(seed, is_alone=True).items()}


def mall(seed: int) -> dict[str, tuple[list[Crossing], list[Fields]]]:
    with gzip.open(test_files(WALKS)[0]) as file:
        scans = sorted(map(json.loads, file), key=lambda scan: (scan["device_id"], scan["time"]))
    engine = zoned_engine(training_survey(WALKS), MALL_ZONE_M, seed)
    return {"The mall's walks": ([*true_crossings(scans, MALL_ZONE_M)], located(engine, scans))}


def main(
    seeds: Annotated[int, typer.Option(min=1, help="Simulated sites.")] = 10,
    with_mall: Annotated[bool, typer.Option(help="It takes minutes to train.")] = True,  # noqa: FBT002
) -> None:
    runs = defaultdict(list)
    calls = [(mall, 0)] * with_mall
    calls += [(kind, seed) for kind in (simulated, zones_alone) for seed in range(seeds)]
    for walks in one_core_each(calls):
        for name, (truth, positions) in walks.items():
            runs[name].append(matched(truth, recorded_crossings(positions)))
            runs[f"{name}, undebounced"].append(matched(truth, undebounced_crossings(positions)))

    def share(counts: list[Counter[str]], part: str, whole: str) -> str:
        total, each = sum(counts, Counter()), [one[part] / one[whole] for one in counts]
        return f"{total[part] / total[whole]:.1%} ({min(each):.0%} to {max(each):.0%})"

    shares = ("found", "crossings"), ("lasting_found", "lasting"), ("false", "events")
    rows = [
        [name, f"{sum(one['crossings'] for one in own):,}", *(share(own, *one) for one in shares)]
        for name, own in runs.items()
    ]
    print(hardware())
    header = ["Walks", "True events", "Found", f"Found, of visits of {BRIEF_S} s or more", "False"]
    print_table("Events against true crossings, with the range over sites", header, rows)


if __name__ == "__main__":
    typer.run(main)
