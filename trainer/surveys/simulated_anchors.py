"""A simulated site's scans as ranges, or as the sightings of fixed receivers."""

import csv
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from schemas.anchor import Anchor
from trainer.surveys.simulation import (
    FLOOR_HEIGHT_M,
    ROOM_M,
    ScanFields,
    SimulatedSite,
    SiteLayout,
    example_paths,
    write_json_lines,
)

DEVICE_HEIGHT_M = 1.2
"""In a hand, or on a trolley."""
BLOCKED_M = 3.0
"""The mean of the exponential length that a reflection adds."""
SIGHTINGS_SPREAD_S = 0.2
"""Receivers report one advertisement within this time."""
EXAMPLE_LAYOUT = SiteLayout(floors=2, width_m=32, depth_m=16, access_points_per_floor=8)


class RangingRadio(NamedTuple):
    """The defaults are usual for WiFi RTT at 80 MHz."""

    faintest_dbm: float = -78
    """A weaker anchor gives no range."""
    bias_m: float = 0.4
    """The standard deviation of each anchor's own bias."""
    noise_m: float = 0.25
    """The standard deviation of each range's own noise."""
    wall_m: float = 0.15
    """Each wall on the way lengthens a range by this."""
    blocked_chance: float = 0.05
    """That only a reflection arrives."""


RTT = RangingRadio()
UWB = RangingRadio(faintest_dbm=-90, bias_m=0.03, noise_m=0.08, wall_m=0, blocked_chance=0.02)
"""In an open hall."""


def with_ranges(
    scans: Iterable[ScanFields],
    anchors: Sequence[Anchor],
    seed: int = 0,
    *,
    alone: bool = False,
    radio: RangingRadio = RTT,
) -> Iterator[ScanFields]:
    """With `alone`, they lose their signals. An anchor's bias is the same for every `seed`."""
    rng = np.random.default_rng(seed + 1)
    biases = np.random.default_rng(0).normal(0, radio.bias_m, len(anchors))
    known = {anchor.name: (anchor, bias) for anchor, bias in zip(anchors, biases, strict=True)}

    def range_m(anchor: Anchor, bias_m: float, at: ScanFields) -> float:
        up = (anchor.floor - at["floor"]) * FLOOR_HEIGHT_M + (anchor.z or 0) - DEVICE_HEIGHT_M
        axes = (anchor.x, at["x"]), (anchor.y, at["y"])
        walls = sum(abs(there // ROOM_M - here // ROOM_M) for there, here in axes)
        detour_m = rng.exponential(BLOCKED_M) * (rng.random() < radio.blocked_chance)
        distance_m = math.hypot(anchor.x - at["x"], anchor.y - at["y"], up)
        added_m = bias_m + radio.wall_m * walls + detour_m
        return round(rng.normal(distance_m + added_m, radio.noise_m), 3)

    for scan in scans:
        ranges = {
            name: range_m(*known[name], scan["label"])
            for name, dbm in scan["wifi"].items()
            if dbm >= radio.faintest_dbm and name in known
        }
        yield {key: scan[key] for key in scan if key != "wifi" or not alone} | {"ranges": ranges}


def as_sightings(scans: Iterable[ScanFields]) -> Iterator[ScanFields]:
    """As if the access points were receivers, and each device a tag that they hear."""
    for scan in scans:
        for at, (name, dbm) in enumerate(scan["wifi"].items()):
            yield {
                "device_id": scan["device_id"],
                "receiver": name,
                "rssi": dbm,
                "time": round(scan["time"] + SIGHTINGS_SPREAD_S * at / len(scan["wifi"]), 3),
                "label": scan["label"],
            }


def write_anchors(path: Path, anchors: Iterable[Anchor]) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["name", "x", "y", "z", "floor", "building"])
        writer.writeheader()
        writer.writerows(anchor.model_dump(exclude={"bias_m"}) for anchor in anchors)
    return path


def write_anchored_example(folder: Path, *, has_receivers: bool) -> list[Path]:
    """A survey, labelled walks and the anchors, with either sightings or ranges."""
    survey, walks, anchors = paths = example_paths(
        folder, EXAMPLE_LAYOUT, "survey.jsonl", "walks.jsonl", "anchors.csv"
    )
    site = SimulatedSite(EXAMPLE_LAYOUT)
    for seed, (path, scans) in enumerate([(survey, site.survey()), (walks, site.walks(10, 100))]):
        readings = (
            as_sightings(scans) if has_receivers else with_ranges(scans, site.anchors(), seed)
        )
        write_json_lines(path, readings)
    write_anchors(anchors, site.anchors())
    return paths
