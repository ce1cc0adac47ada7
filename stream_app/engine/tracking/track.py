"""One device's track: which scans belong to it, and which filters each goes through."""

import math
from collections.abc import Container

import msgspec

from stream_app.engine.model.manifest import Cell
from stream_app.engine.tracking.averaging import AveragingFilter
from stream_app.engine.tracking.floors import FloorFilter
from stream_app.engine.tracking.odometry import OdometryFilter
from stream_app.engine.tracking.parameters import TrackerParameters
from stream_app.engine.tracking.zones import ZoneFilter

SILENCE_MS = 60_000
"""After this long, a device that does not say how it has moved may be anywhere on the site."""
WALKING_M_S = 1.4
"""For a device that says that it has moved, but not how far."""
RUNNING_M_S = 3.0
"""A device has jumped if it is over half as far off as its two radii and this speed allow."""
FURTHEST_CARRIED_M = 100.0
"""After a longer way between two fixes, odometry has drifted too far to add anything."""


class Step(msgspec.Struct, gc=False):
    """One scan and its answer, which its track changes. NaN is what the scan does not say."""

    time_ms: float
    readings_hash: int
    moved_m: float
    displacement: complex
    located: bool
    xy: complex
    radius_m: float
    cell: Cell
    confidence: float
    second_cell: Cell
    second_chance: float
    zone_filter: ZoneFilter | None = None
    """That of the track that it joined."""
    is_repeat: bool = False


class Track:
    __slots__ = (
        *("_average", "_floor", "_odometry", "_zone", "_late"),
        *("_fix_ms", "_fix_hash", "_xy", "_radius_m"),
        *("_last_ms", "_last_hash", "_moved_m", "_displacement"),
        *("heard_s", "partition", "reports_motion"),
    )

    def __init__(self, step: Step) -> None:
        self.heard_s = 0.0
        """On this machine's monotonic clock."""
        self.partition = 0
        self.reports_motion = not math.isnan(step.moved_m)
        self._odometry: OdometryFilter | None = None
        self._late: Track | None = None
        self._last_ms, self._last_hash = step.time_ms, step.readings_hash
        self._start(step)

    def follow(self, step: Step, parameters: TrackerParameters) -> None:
        gap_ms = step.time_ms - self._last_ms
        if gap_ms < 0.0:
            if gap_ms < -SILENCE_MS:
                self._follow_late(step, parameters)
            return  # It keeps its own answer, and does not drag the track back.
        if gap_ms or step.readings_hash != self._last_hash:  # A record sent twice moves it once.
            self._moved_m += step.moved_m
            if step.moved_m != 0.0:
                self._displacement += step.displacement
        self._last_ms, self._last_hash, self._late = step.time_ms, step.readings_hash, None
        if step.moved_m >= 0.0:
            self.reports_motion = True
        if not step.located:
            return
        if gap_ms > SILENCE_MS and math.isnan(self._moved_m):
            self._start(step)
            return
        elapsed_s = (step.time_ms - self._fix_ms) / 1000.0
        floor = self._floor
        if step.readings_hash == self._fix_hash:  # A cached scan is no new evidence.
            self._carry(step, elapsed_s, parameters)
        elif step.cell == floor.cell:
            floor.update(
                step.confidence,
                step.second_cell,
                step.second_chance,
                elapsed_s,
                self._moved_m,
                parameters.floor_s,
            )
            self._filter(step, elapsed_s, parameters)
        else:
            self._follow_in_other_cell(step, elapsed_s, parameters)
        step.cell, step.confidence = self._floor.cell, self._floor.confidence
        step.zone_filter = self._zone

    def is_in(self, cells: Container[Cell]) -> bool:
        return self._floor.cell in cells or bool(self._late and self._late.is_in(cells))

    def _start(self, step: Step) -> None:
        self._average = AveragingFilter(step.xy, step.radius_m)
        self._floor = FloorFilter(step.cell, step.confidence, step.second_chance)
        self._zone = step.zone_filter = ZoneFilter()
        if self._odometry:
            self._odometry.restart(step.xy, step.radius_m)
        self._fix(step)

    def _fix(self, step: Step) -> None:
        self._xy, self._radius_m = step.xy, step.radius_m
        self._fix_ms, self._fix_hash = step.time_ms, step.readings_hash
        self._moved_m, self._displacement = 0.0, 0j

    def _filter(self, step: Step, elapsed_s: float, parameters: TrackerParameters) -> None:
        average, odometry, moved_m = self._average, self._odometry, self._moved_m
        average.update(step.xy, step.radius_m, elapsed_s, moved_m, parameters.pace)
        xy, radius_m = average.xy, average.radius_m
        # A device that stops keeps what odometry has gained, unless the scans show that it moves.
        if (odometry and average.stands()) if moved_m == 0.0 else self._has_odometry():
            if odometry is None:
                odometry = self._odometry = OdometryFilter(self._xy, self._radius_m, parameters)
            odometry.update(
                step.xy,
                step.radius_m,
                elapsed_s,
                self._displacement,
                moved_m,
                parameters.bias_length,
            )
            xy, radius_m = odometry.blend(xy, radius_m, step.radius_m)
        elif odometry:
            odometry.restart(xy, radius_m)
        step.xy, step.radius_m = xy, radius_m
        self._fix(step)

    def _carry(self, step: Step, elapsed_s: float, parameters: TrackerParameters) -> None:
        """The last fix, moved or widened by what the device has said since."""
        step.xy, step.radius_m, step.is_repeat = self._xy, self._radius_m, True
        moved_m = WALKING_M_S * elapsed_s if self._moved_m == math.inf else self._moved_m
        if self._has_odometry():
            self._odometry = self._odometry or OdometryFilter(self._xy, self._radius_m, parameters)
            move, radius_m = self._odometry.dead_reckoning(self._displacement, moved_m)
            step.xy, step.radius_m = self._xy + move, math.hypot(self._radius_m, radius_m)
            step.is_repeat = not move
        elif moved_m > 0.0:
            step.radius_m += min(moved_m, FURTHEST_CARRIED_M)

    def _has_odometry(self) -> bool:
        """For all of the way since the last fix."""
        return 0.0 < self._moved_m <= FURTHEST_CARRIED_M and not math.isnan(self._displacement.real)

    def _follow_in_other_cell(
        self, step: Step, elapsed_s: float, parameters: TrackerParameters
    ) -> None:
        floor, building = self._floor, self._floor.cell.building
        reach_m = self._radius_m + step.radius_m + RUNNING_M_S * elapsed_s
        floor.update(
            step.second_chance if step.second_cell == floor.cell else 0.0,
            step.cell,
            step.confidence,
            elapsed_s,
            self._moved_m,
            parameters.floor_s,
            has_jumped=abs(step.xy - self._xy) > reach_m / 2,
        )
        if step.cell == floor.cell:
            self._zone = ZoneFilter()
        # A scan from the next floor still says where in the building the device is.
        if step.cell.building == building:
            self._filter(step, elapsed_s, parameters)
        elif step.cell == floor.cell:
            self._start(step)
        else:
            self._carry(step, elapsed_s, parameters)

    def _follow_late(self, step: Step, parameters: TrackerParameters) -> None:
        """A backlog, or a clock that was put back, gets a track of its own beside this one."""
        if self._late and step.time_ms >= self._late._last_ms - SILENCE_MS:  # noqa: SLF001
            self._late.follow(step, parameters)
        elif step.located:
            self._late = Track(step)
