"""A simulated site, for the demo, the tests and the benchmarks."""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from schemas.anchor import Anchor
from stream_app.engine.arrays import Doubles, Ints
from stream_app.errors import InputError

log = logging.getLogger(__name__)

FLOOR_HEIGHT_M = 3.5
CEILING_M = 2.5
ROOM_M = 8.0
"""Walls stand on a grid of this width."""
STREET_M = 25.0
"""Between buildings."""

# The radio is modelled with values that are usual for 2.4 GHz in offices.
DBM_AT_ONE_METRE = -36
PATH_LOSS_EXPONENT = 2.6
WALL_DB = 4.0
FLOOR_DB = 13.0
SHADOWING_DB = 4.0
"""The standard deviation of a field that is fixed in space."""
SHADOWING_LENGTH_M = 4.0
"""The distance over which that field changes."""
SHADOWING_WAVES = 6
"""It is a sum of this many cosines with random directions."""
DEVICE_OFFSET_DB = 3.0
"""The standard deviation of each device's own offset."""
NOISE_DB = 2.5
"""The standard deviation of each reading's own noise."""
SENSITIVITY_DBM = -90
MISS_CHANCE = 0.08
"""That a scan misses an access point that is in reach."""
NEAREST_ACCESS_POINTS = 48
"""Only these are worked out for a scan, so that a large site costs no more for each scan."""

# A person's walk, with a phone that scans as often as it can.
WALKING_SPEED_M_S = 1.0
SCAN_INTERVAL_S = 2.0
FIRST_TIME_S = 1_767_258_000
"""A fixed time, so that a seed gives the same file on any day."""
SCANS_AT_ONCE = 8192
"""Bounds memory."""

ScanFields = dict[str, Any]


@dataclass(frozen=True)
class SiteLayout:
    buildings: int = 1
    floors: int = 3
    width_m: float = 60
    depth_m: float = 30
    access_points_per_floor: int = 16


class SimulatedSite:
    """Log-distance path loss through walls and floors, with shadowing that is fixed in space."""

    def __init__(self, layout: SiteLayout, seed: int = 0) -> None:
        self.layout = layout
        self._rng = rng = np.random.default_rng(seed)
        self._size = np.array([layout.width_m, layout.depth_m])
        self._cells = layout.buildings * layout.floors
        cell = np.repeat(np.arange(self._cells), layout.access_points_per_floor)
        self._access_points = self._in_space(cell, rng.random((len(cell), 2)) * self._size)
        self._nearby = KDTree(self._access_points)
        # Locally administered addresses, which belong to no maker.
        self._names = [(2 << 40 | number).to_bytes(6).hex(":") for number in range(len(cell))]
        self._waves = rng.normal(0, 1 / SHADOWING_LENGTH_M, (len(cell), SHADOWING_WAVES, 3))
        self._phases = rng.uniform(0, 2 * np.pi, (len(cell), SHADOWING_WAVES))

    def survey(self, spacing_m: float = 2.5, scans_per_place: int = 4) -> Iterator[ScanFields]:
        """A grid of places on every floor, visited once by each of several devices."""
        axes = [np.arange(spacing_m / 2, size, spacing_m) for size in self._size]
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        cell = np.repeat(np.arange(self._cells), len(grid))
        for visit in range(scans_per_place):
            yield from self._scans(f"surveyor-{visit}", cell, np.tile(grid, (self._cells, 1)))

    def walks(self, devices: int, scans_each: int) -> Iterator[ScanFields]:
        """Devices that each wander over one floor, turning back at its outer walls."""
        rng = self._rng
        for device in range(devices):
            heading = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.4, scans_each).cumsum()
            steps = np.column_stack([np.cos(heading), np.sin(heading)])
            path = (
                rng.random(2) * self._size + steps.cumsum(0) * WALKING_SPEED_M_S * SCAN_INTERVAL_S
            )
            xy = self._size - np.abs(path % (2 * self._size) - self._size)
            yield from self.along(f"cart-{device:02}", xy, int(rng.integers(self._cells)))

    def along(self, device: str, path: ArrayLike, cell: int = 0) -> Iterator[ScanFields]:
        """A scan at each point of a path."""
        xy = np.asarray(path, np.float64)
        return self._scans(device, np.full(len(xy), cell), xy)

    def wifi_at(self, x: float, y: float, floor: int = 0) -> dict[str, int]:
        """One scan's readings in the first building, with fresh noise each time."""
        return next(self._readings(np.array([[x, y, floor * FLOOR_HEIGHT_M]]), offset_db=0))

    def anchors(self) -> list[Anchor]:
        """Where its access points hang."""
        anchors = []
        for number, (x, y, _) in enumerate(self._access_points.round(2).tolist()):
            cell = number // self.layout.access_points_per_floor
            building, floor = divmod(cell, self.layout.floors)
            name, letter = self._names[number], ascii_uppercase[building]
            anchors.append(Anchor(name=name, x=x, y=y, floor=floor, z=CEILING_M, building=letter))
        return anchors

    def _in_space(self, cell: Ints, xy: Doubles) -> Doubles:
        building, floor = np.divmod(cell, self.layout.floors)
        x = xy[:, 0] + building * (self.layout.width_m + STREET_M)
        return np.column_stack([x, xy[:, 1], floor * FLOOR_HEIGHT_M])

    def _signals(self, points: Doubles) -> tuple[Ints, Doubles]:
        """The access points near each point, and their mean signal there."""
        count = min(NEAREST_ACCESS_POINTS, len(self._names))
        distance, near = self._nearby.query(points, k=range(1, count + 1))
        here, there = points[:, None], self._access_points[near]
        walls = np.abs(here[..., :2] // ROOM_M - there[..., :2] // ROOM_M).sum(axis=2)
        floors = np.abs(here[..., 2] - there[..., 2]) / FLOOR_HEIGHT_M
        waves = np.cos(np.einsum("snwd,sd->snw", self._waves[near], points) + self._phases[near])
        shadowing = SHADOWING_DB * np.sqrt(2 / SHADOWING_WAVES) * waves.sum(axis=2)
        loss = 10 * PATH_LOSS_EXPONENT * np.log10(distance.clip(min=1))
        return near, DBM_AT_ONE_METRE - loss - WALL_DB * walls - FLOOR_DB * floors + shadowing

    def _readings(self, points: Doubles, offset_db: float) -> Iterator[dict[str, int]]:
        rng = self._rng
        for first in range(0, len(points), SCANS_AT_ONCE):
            near, mean = self._signals(points[first : first + SCANS_AT_ONCE])
            dbm = np.round(mean + offset_db + rng.normal(0, NOISE_DB, mean.shape)).astype(int)
            heard = (dbm >= SENSITIVITY_DBM) & (rng.random(dbm.shape) > MISS_CHANCE)
            for row in range(len(near)):
                names = [self._names[number] for number in near[row, heard[row]].tolist()]
                yield dict(zip(names, dbm[row, heard[row]].tolist(), strict=True))

    def _scans(self, device: str, cell: Ints, xy: Doubles) -> Iterator[ScanFields]:
        points = self._in_space(cell, xy)
        for at, wifi in enumerate(self._readings(points, self._rng.normal(0, DEVICE_OFFSET_DB))):
            building, floor = divmod(int(cell[at]), self.layout.floors)
            x, y, _ = points[at].round(2).tolist()
            yield {
                "device_id": device,
                "time": FIRST_TIME_S + at * SCAN_INTERVAL_S,
                "wifi": wifi,
                "label": {"x": x, "y": y, "floor": floor, "building": ascii_uppercase[building]},
            }


def write_json_lines(path: Path, scans: Iterable[ScanFields]) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(scan, separators=(",", ":")) + "\n" for scan in scans)
    return path


def example_paths(folder: Path, layout: SiteLayout, *names: str) -> list[Path]:
    """Where to write an example's files, of which none may exist yet."""
    paths = [folder / name for name in names]
    for path in paths:
        if path.exists():
            raise InputError(f"{path} already exists, so name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    log.info(
        "This is a simulated building: %d floors of %g by %g m.",
        *(layout.floors, layout.width_m, layout.depth_m),
    )
    return paths


def write_example(folder: Path) -> tuple[Path, Path]:
    """A survey of one building, and labelled scans of carts that wander through it."""
    site = SimulatedSite(SiteLayout())
    survey, walks = example_paths(folder, site.layout, "survey.jsonl", "walks.jsonl")
    write_json_lines(survey, site.survey(scans_per_place=1))
    write_json_lines(walks, site.walks(devices=20, scans_each=100))
    return survey, walks
