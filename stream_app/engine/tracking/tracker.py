"""From a batch's single-scan answers to tracked ones."""

import time
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from stream_app.engine.arrays import Doubles, Floats, Ints
from stream_app.engine.fixes import Fixes, ZoneAlone
from stream_app.engine.inputs.queries import QueryBatch, motion_of
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.manifest import Cell, Manifest, building_numbers
from stream_app.engine.tracking.batch import (
    FixArrays,
    note_fixes,
    note_observations,
    note_readings,
    write_back,
)
from stream_app.engine.tracking.parameters import TrackerParameters
from stream_app.engine.tracking.step import Step
from stream_app.engine.tracking.track import Track, follow_all, follow_zones_alone
from stream_app.engine.tracking.tracks import Tracks
from stream_app.engine.tracking.zones import hold_all
from stream_app.engine.zones import Zones, ZoneVotes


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
        devices = [*zip([query.site for query in batch.queries], batch.device_ids, strict=True)]
        return cls(batch.readings, devices, batch.time_ms, motion_of(batch.motions), partitions)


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
        self._places: list[tuple[Cell, str]] = []
        if zones and not has_coordinates:
            places = zip(zones.cell_of_place, zones.of_place[:, 0], strict=True)
            self._places = [(cells[cell], zones.names[zone]) for cell, zone in places]
        self._warm_up()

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
        assert single.posterior is not None  # noqa: S101
        tracks, now_s = self.tracks, time.monotonic()
        tracks.expire(now_s)
        has_motion = ~np.isnan(observations.motion[:, 0])
        slots = tracks.heard(observations.devices, observations.partitions, has_motion, now_s)
        fixes = FixArrays.copied_from(single)
        steps = self._steps(fixes, single.posterior.cell_chances, observations, slots)
        if single.zone_alone:
            return self._track_zones_alone(single, steps)
        tracks.renumber(self._cells, self._zones.names if self._zones else ())
        follow_all(tracks.table.ravel(), steps, self._building_of_cell, self._parameters)
        write_back(steps, fixes, self._origin)
        tracked = replace(single, **fixes._asdict())
        if not self._zones:
            return tracked
        votes = self._zones.votes_of(tracked)
        hold_all(tracks.table.ravel()["zone"], steps, votes)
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

    def _steps(
        self, fixes: FixArrays, cell_chances: Floats, observations: Observations, slots: Ints
    ) -> Any:  # noqa: ANN401
        steps = Step.zeros(len(slots))
        time_ms = np.ascontiguousarray(observations.time_ms, np.float64)
        motion = np.ascontiguousarray(observations.motion, np.float64)
        note_observations(steps, slots, time_ms, motion, self._parameters.handedness)
        note_readings(steps, observations.readings)
        note_fixes(steps, fixes, np.ascontiguousarray(cell_chances, np.float32), self._origin)
        return steps

    def _warm_up(self) -> None:
        """Compiles or loads the loops, by giving them no scans, so that no scan waits for that."""
        ints, table, fixes = np.zeros(0, np.int64), np.zeros((0, 0), np.float32), FixArrays.empty()
        readings = Readings(ints, ints, table.ravel())
        steps = self._steps(
            fixes, table, Observations(readings, (), np.zeros(0), motion_of(())), ints
        )
        tracks = Track.zeros(2)
        if self._places:
            follow_zones_alone(tracks, steps, ints.reshape(0, 0), table, self._parameters.pace)
            return
        follow_all(tracks, steps, self._building_of_cell, self._parameters)
        write_back(steps, fixes, self._origin)
        if self._zones:
            hold_all(tracks["zone"], steps, ZoneVotes.empty(0, 0))
