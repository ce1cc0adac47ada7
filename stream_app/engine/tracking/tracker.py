"""From a batch's single-scan answers to tracked ones."""

import time
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import repeat
from typing import NamedTuple, Self

import numpy as np

from stream_app.engine.arrays import Doubles, Ints
from stream_app.engine.fixes import Fixes
from stream_app.engine.inputs.queries import QueryBatch, motion_of
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.manifest import Cell, Manifest
from stream_app.engine.tracking.parameters import TrackerParameters
from stream_app.engine.tracking.track import Step, Track
from stream_app.engine.tracking.tracks import Tracks
from stream_app.engine.tracking.zones import ZoneFilter
from stream_app.engine.zones import NO_ZONE, Zones

SMALLEST_RADIUS_M = 0.01
"""The filters divide by the radius."""


class Observations(NamedTuple):
    """What tracking needs to know of scans. NaN stands for what a scan does not say."""

    readings: Readings
    devices: Sequence[Hashable]
    time_ms: Doubles
    motion: Doubles
    partitions: Sequence[int] = ()
    """Of their records, where a worker may have to give some up."""

    @classmethod
    def of(cls, batch: QueryBatch, partitions: Sequence[int] = ()) -> Self:
        devices = [(query.site, query.scan.device_id) for query in batch.queries]
        return cls(batch.readings, devices, batch.time_ms, motion_of(batch.scans), partitions)


class Tracker:
    """One version's view of a site's tracks."""

    def __init__(
        self,
        frame: Frame,
        cells: Sequence[Cell],
        parameters: TrackerParameters,
        zones: Zones | None = None,
        tracks: Tracks | None = None,
    ) -> None:
        """It carries on `tracks`, unless they are in other coordinates."""
        self.tracks = tracks if tracks and tracks.frame.system == frame.system else Tracks(frame)
        self._origin = complex(*self.tracks.frame.to_metres(np.array(frame.origin)).tolist())
        self._cells, self._parameters, self._zones = cells, parameters, zones
        self._cell_numbers = {cell: number for number, cell in enumerate(cells)}

    @classmethod
    def of(cls, manifest: Manifest, zones: Zones | None, tracks: Tracks | None = None) -> Self:
        return cls(manifest.frame, manifest.cells, TrackerParameters.of(manifest), zones, tracks)

    def track(self, single: Fixes, observations: Observations) -> Fixes:
        """`single` must have its posterior. A scan with no recent past keeps its answer exactly."""
        steps = self._steps(single, observations)
        self._follow(steps, observations)
        xy = np.array([step.xy for step in steps]) - self._origin
        radius = np.array([step.radius_m for step in steps], np.float32)
        tracked = replace(
            single,
            cell=np.array([self._cell_numbers[step.cell] for step in steps]),
            metres=np.column_stack([xy.real, xy.imag]).astype(np.float32),
            # Beyond the survey, a device's answers agree with each other and are all wrong.
            radius_m=np.maximum(radius, single.radius_m * single.may_be_beyond),
            inside_radius_m=radius,
            cell_confidence=np.array([step.confidence for step in steps], np.float32),
        )
        if self._zones:
            return replace(tracked, held_zones=_held_zones(self._zones, tracked, steps))
        return tracked

    def _steps(self, single: Fixes, observations: Observations) -> list[Step]:
        assert single.posterior is not None  # noqa: S101
        others = single.posterior.cell_chances.copy()
        others[np.arange(len(others)), single.cell] = 0
        readings, (moved_m, east_m, north_m) = observations.readings, observations.motion.T
        x, y = single.metres.astype(np.float64).T
        columns = (
            observations.time_ms.tolist(),
            readings.hashes(readings.columns.view(np.uint64)).tolist(),
            moved_m.tolist(),
            (east_m + 1j * self._parameters.handedness * north_m).tolist(),
            single.located.tolist(),
            (x + 1j * y + self._origin).tolist(),
            np.maximum(single.inside_radius_m, SMALLEST_RADIUS_M).tolist(),
            map(self._cells.__getitem__, single.cell.tolist()),
            single.cell_confidence.tolist(),
            map(self._cells.__getitem__, others.argmax(axis=1).tolist()),
            others.max(axis=1).tolist(),
        )
        return [*map(Step, *columns)]

    def _follow(self, steps: list[Step], observations: Observations) -> None:
        now_s, parameters = time.monotonic(), self._parameters
        self.tracks.expire(now_s)
        self.tracks.keep_to_cells(self._cells)
        tracks, partitions = self.tracks.by_device, observations.partitions or repeat(0)
        for step, device, partition in zip(steps, observations.devices, partitions, strict=False):
            if not step.time_ms > 0.0:
                continue
            if (track := tracks.get(device)) is not None:
                track.follow(step, parameters)
            elif step.located:
                track = tracks[device] = Track(step)
            else:
                continue
            track.heard_s, track.partition = now_s, partition


def _held_zones(zones: Zones, fixes: Fixes, steps: list[Step]) -> tuple[Ints, Doubles]:
    """Each scan's zone and its share, once its track has had its say."""
    present, shares = zones.shares_of(fixes)
    names = [zones.names[zone] if zone != NO_ZONE else "" for zone in present.tolist()]
    column_of = {name: column for column, name in enumerate(names)}
    likeliest, its_shares = shares.argmax(axis=1).tolist(), shares.max(axis=1).tolist()
    numbers, held, held_shares = zones.numbers, [], []
    for row, (step, column, share) in enumerate(zip(steps, likeliest, its_shares, strict=True)):
        zone_filter = step.zone_filter or ZoneFilter()
        if zone_filter.zone not in numbers:  # It is new, or its zone is not in this version.
            zone_filter.start(names[column], share, step.xy)
        elif not step.is_repeat:
            own = column_of.get(zone_filter.zone)
            own_share = share if own == column else 0.0 if own is None else shares.item(row, own)
            zone_filter.update(
                names[column], share, own_share, step.xy, step.radius_m, step.moved_m
            )
        held.append(numbers[zone_filter.zone])
        held_shares.append(zone_filter.share)
    return np.array(held), np.array(held_shares)
