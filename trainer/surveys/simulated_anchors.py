"""A simulated site's scans as ranges, or as the sightings of fixed receivers."""

import csv
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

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
# Ranges are modelled with values that are usual for WiFi RTT at 80 MHz.
RANGING_DBM = -78
"""A weaker anchor gives no range."""
BIAS_M = 0.4
"""The standard deviation of each anchor's own bias."""
RANGE_NOISE_M = 0.25
"""The standard deviation of each range's own noise."""
WALL_M = 0.15
"""Each wall on the way lengthens a range by this."""
BLOCKED_CHANCE = 0.05
"""That only a reflection arrives."""
BLOCKED_M = 3.0
"""The mean of the exponential length that a reflection adds."""
SIGHTINGS_SPREAD_S = 0.2
"""Receivers report one advertisement within this time."""
EXAMPLE_LAYOUT = SiteLayout(floors=2, width_m=32, depth_m=16, access_points_per_floor=8)


def with_ranges(
    scans: Iterable[ScanFields], anchors: Sequence[Anchor], seed: int = 0, *, alone: bool = False
) -> Iterator[ScanFields]:
    """With `alone`, they lose their signals. An anchor's bias is the same for every `seed`."""
    rng = np.random.default_rng(seed + 1)
    biases = np.random.default_rng(0).normal(0, BIAS_M, len(anchors))
    known = {anchor.name: (anchor, bias) for anchor, bias in zip(anchors, biases, strict=True)}

    def range_m(anchor: Anchor, bias_m: float, at: ScanFields) -> float:
        up = (anchor.floor - at["floor"]) * FLOOR_HEIGHT_M + (anchor.z or 0) - DEVICE_HEIGHT_M
        axes = (anchor.x, at["x"]), (anchor.y, at["y"])
        walls = sum(abs(there // ROOM_M - here // ROOM_M) for there, here in axes)
        detour_m = rng.exponential(BLOCKED_M) * (rng.random() < BLOCKED_CHANCE)
        distance_m = math.hypot(anchor.x - at["x"], anchor.y - at["y"], up)
        return round(rng.normal(distance_m + bias_m + WALL_M * walls + detour_m, RANGE_NOISE_M), 3)

    for scan in scans:
        ranges = {
            name: range_m(*known[name], scan["label"])
            for name, dbm in scan["wifi"].items()
            if dbm >= RANGING_DBM and name in known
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
