"""From a batch's single-scan answers to tracked ones."""

import time
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from stream_app.engine.arrays import Doubles
from stream_app.engine.fixes import Fixes, ZoneAlone
from stream_app.engine.inputs.queries import QueryBatch, motion_of
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.manifest import Cell, Manifest, building_numbers
from stream_app.engine.tracking.parameters import TrackerParameters
from stream_app.engine.tracking.step import Step
from stream_app.engine.tracking.track import (
    TRACKS_PER_DEVICE,
    Track,
    follow_all,
    follow_zones_alone,
)
from stream_app.engine.tracking.tracks import Tracks
from stream_app.engine.tracking.zones import hold_all
from stream_app.engine.zones import Zones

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
        *,
        has_coordinates: bool = True,
    ) -> None:
        """It carries on `tracks`, unless they are in other coordinates or of the other kind."""
        kind = frame.system, has_coordinates
        if not tracks or (tracks.frame.system, tracks.has_coordinates) != kind:
            tracks = Tracks(frame, has_coordinates=has_coordinates)
        self.tracks = tracks
        self._origin = complex(*self.tracks.frame.to_metres(np.array(frame.origin)).tolist())
        self._cells, self._zones = cells, zones
        self._building_of_cell = building_numbers(cells)
        self._parameters = TrackerParameters(*map(float, parameters))
        # The filters are compiled or loaded now, so that no scan waits for that.
        steps = Step.zeros(0)
        if zones and not has_coordinates:
            places = zip(zones.cell_of_place, zones.of_place[:, 0], strict=True)
            self._places = [(cells[cell], zones.names[zone]) for cell, zone in places]
            none = np.zeros((0, 0), np.int64), np.zeros((0, 0), np.float32)
            follow_zones_alone(Track.zeros(0), steps, *none, self._parameters.pace)
            return
        follow_all(Track.zeros(0), steps, self._building_of_cell, self._parameters)
        if zones:
            hold_all(Track.zeros(2)["zone"], steps, np.zeros(0, np.int64), np.zeros((0, 0)))

    @classmethod
    def of(cls, manifest: Manifest, zones: Zones | None, tracks: Tracks | None = None) -> Self:
        parameters, has_coordinates = TrackerParameters.of(manifest), manifest.has_coordinates
        return cls(
            manifest.frame,
            manifest.cells,
            parameters,
            zones,
            tracks,
            has_coordinates=has_coordinates,
        )

    def track(self, single: Fixes, observations: Observations) -> Fixes:
        """`single` must have its posterior. A scan with no recent past keeps its answer exactly."""
        steps, tracks, now_s = self._steps(single, observations), self.tracks, time.monotonic()
        tracks.expire(now_s)
        has_motion = ~np.isnan(steps["moved_m"])
        slots = tracks.heard(observations.devices, observations.partitions, has_motion, now_s)
        steps["track"] = slots * TRACKS_PER_DEVICE
        if single.zone_alone:
            return self._track_zones_alone(single, steps)
        tracks.renumber(self._cells, self._zones.names if self._zones else ())
        follow_all(tracks.table.ravel(), steps, self._building_of_cell, self._parameters)

        xy, radius = steps["xy"] - self._origin, steps["radius_m"].astype(np.float32)
        tracked = replace(
            single,
            cell=steps["cell"],
            metres=np.column_stack([xy.real, xy.imag]).astype(np.float32),
            # Beyond the survey, a device's answers agree with each other and are all wrong.
            radius_m=np.maximum(radius, single.radius_m * single.may_be_beyond),
            inside_radius_m=radius,
            cell_confidence=steps["confidence"].astype(np.float32),
        )
        if not self._zones:
            return tracked
        zones, shares = self._zones.shares_of(tracked)
        steps["zone"], steps["zone_share"] = zones[shares.argmax(axis=1)], shares.max(axis=1)
        hold_all(tracks.table.ravel()["zone"], steps, zones, shares)
        return replace(tracked, held_zones=(steps["zone"], steps["zone_share"]))

    def _track_zones_alone(self, single: Fixes, steps: Any) -> Fixes:  # noqa: ANN401
        assert single.posterior and single.zone_alone and self._zones  # noqa: S101, PT018
        cell_chances, places, chances, *_ = single.posterior
        self.tracks.renumber_places(self._places)
        steps["zone"], steps["zone_share"] = single.zone_alone
        follow_zones_alone(self.tracks.table.ravel(), steps, places, chances, self._parameters.pace)
        held = ZoneAlone(steps["zone"], steps["zone_share"].astype(np.float32))
        cell = self._zones.cell_of_place[held.place]
        # The floor is right whenever the zone is.
        confidence = np.maximum(cell_chances[np.arange(len(cell)), cell], held.confidence)
        return replace(single, cell=cell, cell_confidence=confidence, zone_alone=held)

    def _steps(self, single: Fixes, observations: Observations) -> Any:  # noqa: ANN401
        assert single.posterior is not None  # noqa: S101
        others = single.posterior.cell_chances.copy()
        others[np.arange(len(others)), single.cell] = 0
        readings, (moved_m, east_m, north_m) = observations.readings, observations.motion.T
        steps = Step.zeros(len(others))
        steps["time_ms"] = observations.time_ms
        steps["readings_hash"] = readings.hashes()
        steps["moved_m"] = moved_m
        steps["displacement"] = east_m + 1j * self._parameters.handedness * north_m
        steps["is_located"] = single.located
        steps["second_cell"], steps["second_chance"] = others.argmax(axis=1), others.max(axis=1)
        steps["xy"] = single.metres[:, 0] + 1j * single.metres[:, 1]
        steps["xy"] += self._origin
        steps["radius_m"] = np.maximum(single.inside_radius_m, SMALLEST_RADIUS_M)
        steps["cell"], steps["confidence"] = single.cell, single.cell_confidence
        return steps
