"""From single-scan answers to tracked ones."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from stream_app.engine.arrays import Doubles
from stream_app.engine.fixes import Fixes
from stream_app.engine.inputs.queries import QueryBatch, motion_of
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.manifest import Cell, Manifest, building_numbers
from stream_app.engine.tracking.floors import likeliest_cell
from stream_app.engine.tracking.history import ENTRY, Entries, History
from stream_app.engine.tracking.motion import filter_position, snap_to_places
from stream_app.engine.tracking.parameters import TrackerParameters

SMALLEST_RADIUS_M = 0.01
"""The filter divides by the radius."""


class Observations(NamedTuple):
    """What tracking needs to know of scans. NaN stands for what a scan does not say."""

    readings: Readings
    devices: Sequence[Hashable]
    time_ms: Doubles
    moved_m: Doubles

    @classmethod
    def of(cls, batch: QueryBatch) -> Self:
        devices = [(query.site, query.scan.device_id) for query in batch.queries]
        return cls(batch.readings, devices, batch.time_ms, motion_of(batch.scans)[:, 0])


class Tracker:
    """The tracks of one site's devices, under one version."""

    def __init__(self, cells: Sequence[Cell], parameters: Mapping[str, float]) -> None:
        self.history = History()
        self._building_of_cell = building_numbers(cells)
        self._parameters = TrackerParameters(
            **{name: parameters[name] for name in parameters.keys() & TrackerParameters._fields}
        )

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        return cls(manifest.cells, manifest.parameters)

    def track(self, single: Fixes, observations: Observations) -> Fixes:
        """`single` must have its posterior. A scan with no recent past keeps its answer exactly."""
        assert single.posterior is not None  # noqa: S101
        # 1. Remember each answer, and recall its device's last few.
        new = _entries(single, observations)
        entries, is_recent, stale_s = self.history.extend(observations.devices, new)
        if not (has_past := is_recent[1]).any():
            return single
        times = entries["time_ms"]
        interval_s = ((times[:-1] - times[1:]) * is_recent[1:]).astype(np.float32) / 1000
        # 2. Choose the cell.
        cell, confidence = likeliest_cell(
            entries, is_recent, interval_s, self._building_of_cell, self._parameters.floor_s
        )
        # 3. Filter the position, over the answers that are in that cell's building.
        buildings = self._building_of_cell[entries["cells"][..., 0]]
        usable = is_recent & (buildings == self._building_of_cell[cell])
        is_own = usable[0] | ~usable.any(axis=0)
        usable[0] = is_own
        xy, radius = filter_position(entries, usable, interval_s, stale_s, self._parameters)
        xy = np.where(is_own, snap_to_places(single.posterior, new["xy"], xy, radius), xy)
        xy = np.where(has_past, xy, new["xy"])
        radius = np.where(has_past, radius, single.inside_radius_m)
        return replace(
            single,
            cell=np.where(has_past, cell, single.cell),
            metres=np.column_stack([xy.real, xy.imag]).astype(np.float32),
            # Beyond the survey, a device's answers agree with each other and are all wrong.
            radius_m=np.maximum(radius, single.radius_m * single.may_be_beyond),
            inside_radius_m=radius,
            cell_confidence=np.where(has_past, confidence, single.cell_confidence),
        )


def _entries(single: Fixes, observations: Observations) -> Entries:
    assert single.posterior is not None  # noqa: S101
    entries, readings = np.empty(len(single.cell), ENTRY), observations.readings
    entries["time_ms"] = np.where(
        single.located & (observations.time_ms > 0), observations.time_ms, 0
    )
    entries["hash"] = readings.hashes(readings.columns.view(np.uint64))
    entries["moved_m"] = observations.moved_m
    entries["xy"] = single.metres[:, 0] + 1j * single.metres[:, 1]
    entries["radius_m"] = np.maximum(single.inside_radius_m, SMALLEST_RADIUS_M)
    others = single.posterior.cell_chances.copy()
    others[np.arange(len(others)), single.cell] = 0
    entries["cells"] = np.column_stack([single.cell, others.argmax(axis=1)])
    entries["chances"] = np.column_stack([single.cell_confidence, others.max(axis=1)])
    return entries
