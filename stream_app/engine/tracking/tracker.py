"""From single-scan answers to tracked ones."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from stream_app.engine.arrays import Doubles
from stream_app.engine.fixes import Fixes
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.manifest import Cell, Manifest, building_numbers
from stream_app.engine.tracking.floors import likeliest_cell
from stream_app.engine.tracking.history import STEP, History, Steps
from stream_app.engine.tracking.motion import Gait, among_places, filtered

SMALLEST_RADIUS_M = 0.01


class Sightings(NamedTuple):
    """What tracking needs to know of scans. NaN stands for what a scan does not say."""

    readings: Readings
    devices: Sequence[Hashable]
    time_ms: Doubles
    moved_m: Doubles


class Tracker:
    """The tracks of one site's devices, under one version."""

    def __init__(self, cells: Sequence[Cell], parameters: Mapping[str, float]) -> None:
        self.history = History()
        self._building_of_cell = building_numbers(cells)
        self._gait = Gait(**{name: parameters[name] for name in parameters.keys() & Gait._fields})

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        return cls(manifest.cells, manifest.parameters)

    def follow(self, alone: Fixes, sightings: Sightings) -> Fixes:
        """`alone` must have its beliefs. A scan with no recent past keeps its answer exactly."""
        assert alone.beliefs is not None  # noqa: S101
        new = _steps(alone, sightings)
        steps, is_recent, stale_s = self.history.extend(sightings.devices, new)
        if not (has_past := is_recent[1]).any():
            return alone
        times = steps["time_ms"]
        interval_s = ((times[:-1] - times[1:]) * is_recent[1:]).astype(np.float32) / 1000
        cell, confidence = likeliest_cell(
            steps, is_recent, interval_s, self._building_of_cell, self._gait.floor_s
        )
        buildings = self._building_of_cell[steps["cells"][..., 0]]
        usable = is_recent & (buildings == self._building_of_cell[cell])
        is_own = usable[0] | ~usable.any(axis=0)
        usable[0] = is_own
        xy, radius = filtered(steps, usable, interval_s, stale_s, self._gait)
        xy = np.where(is_own, among_places(alone.beliefs, new["xy"], xy, radius), xy)
        xy = np.where(has_past, xy, new["xy"])
        return replace(
            alone,
            cell=np.where(has_past, cell, alone.cell),
            metres=np.column_stack([xy.real, xy.imag]).astype(np.float32),
            radius_m=np.where(has_past, radius, alone.radius_m),
            cell_confidence=np.where(has_past, confidence, alone.cell_confidence),
        )


def _steps(alone: Fixes, sightings: Sightings) -> Steps:
    assert alone.beliefs is not None  # noqa: S101
    steps, readings = np.empty(len(alone.cell), STEP), sightings.readings
    steps["time_ms"] = np.where(alone.located & (sightings.time_ms > 0), sightings.time_ms, 0)
    steps["hash"] = readings.hashes(readings.columns.view(np.uint64))
    steps["moved_m"] = sightings.moved_m
    steps["xy"] = alone.metres[:, 0] + 1j * alone.metres[:, 1]
    steps["radius_m"] = np.maximum(alone.radius_m, SMALLEST_RADIUS_M)
    others = alone.beliefs.cell_chances.copy()
    others[np.arange(len(others)), alone.cell] = 0
    steps["cells"] = np.column_stack([alone.cell, others.argmax(axis=1)])
    steps["chances"] = np.column_stack([alone.cell_confidence, others.max(axis=1)])
    return steps
