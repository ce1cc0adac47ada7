"""One device's track: which scans belong to it, and which filters each goes through."""

import math
from collections.abc import Sequence

from stream_app.engine.arrays import Floats, Ints
from stream_app.engine.runtime.compiling import compiled, compiled_and_cached
from stream_app.engine.tracking import averaging, floors, odometry, velocity, zone_alone
from stream_app.engine.tracking.fields import Fields
from stream_app.engine.tracking.parameters import TrackerParameters
from stream_app.engine.tracking.step import NO_TRACK, Step
from stream_app.engine.tracking.zones import ZoneFilter

SILENCE_MS = 60_000
"""After this long, a device that does not say how it has moved may be anywhere on the site."""
WALKING_M_S = 1.4
"""For a device that says that it has moved, but not how far."""
RUNNING_M_S = 3.0
"""A device has jumped if it is over half as far off as its two radii and this speed allow."""
FURTHEST_CARRIED_M = 100.0
"""After a longer way between two fixes, odometry has drifted too far to add anything."""
TRACKS_PER_DEVICE = 2
"""Its own, and next to that one for a backlog, or for a clock that was put back."""


class Track(Fields):
    is_started: bool
    floor: floors.FloorFilter
    average: averaging.AveragingFilter
    walker: velocity.VelocityFilter
    odometer: odometry.OdometryFilter
    zone: ZoneFilter
    alone: zone_alone.ZoneAloneFilter

    # The last scan, and the last fix, which is from the last scan with fresh readings.
    last_ms: float
    last_hash: int
    fix_ms: float
    fix_hash: int
    xy: complex
    radius_m: float

    # What the device has said since that fix.
    moved_m: float
    displacement: complex


@compiled_and_cached
def follow_all(
    tracks: Sequence[Track],
    steps: Sequence[Step],
    building_of_cell: Ints,
    parameters: TrackerParameters,
) -> None:
    """Each step comes with the row of its device's own track."""
    for step in steps:
        _join(tracks, step)
        if step.track != NO_TRACK:
            _follow(tracks[step.track], step, building_of_cell, parameters)


@compiled_and_cached
def follow_zones_alone(
    tracks: Sequence[Track], steps: Sequence[Step], places: Ints, chances: Floats, pace: float
) -> None:
    """The same with no coordinates. Each step has a row of places and of their chances."""
    for row, step in enumerate(steps):
        _join(tracks, step)
        if step.track == NO_TRACK:
            continue
        track = tracks[step.track]
        if not track.is_started:
            track.is_started = True
            zone_alone.start(track.alone, places[row], chances[row])
            _fix(track, step)
        elif step.readings_hash != track.fix_hash:
            elapsed_s = (step.time_ms - track.fix_ms) / 1000
            rate = zone_alone.rate_after(pace * elapsed_s, track.moved_m)
            zone_alone.update(track.alone, places[row], chances[row], rate)
            _fix(track, step)
        step.zone, step.zone_share = track.alone.place, track.alone.chance


@compiled
def _join(tracks: Sequence[Track], step: Step) -> None:
    """Finds the track that a step goes on, or NO_TRACK, and ends it if it has been silent."""
    own, late = tracks[step.track], tracks[step.track + 1]
    track = own
    if own.is_started and step.time_ms < own.last_ms - SILENCE_MS:
        track, step.track = late, step.track + 1
        late.is_started &= step.time_ms >= late.last_ms - SILENCE_MS
    elif step.time_ms >= own.last_ms:
        late.is_started = False
    if not step.time_ms > 0 or (track.is_started and step.time_ms < track.last_ms):
        step.track = NO_TRACK  # A late scan does not drag the track back.
        return

    gap_ms = step.time_ms - track.last_ms
    if gap_ms or step.readings_hash != track.last_hash:  # A record sent twice moves it once.
        track.moved_m += step.moved_m
        if step.moved_m != 0:
            track.displacement += step.displacement
    track.last_ms, track.last_hash = step.time_ms, step.readings_hash
    if not step.is_located:
        step.track = NO_TRACK
    elif gap_ms > SILENCE_MS and math.isnan(track.moved_m):
        track.is_started = False


@compiled
def _follow(
    track: Track, step: Step, building_of_cell: Ints, parameters: TrackerParameters
) -> None:
    if not track.is_started:
        _start(track, step, parameters)
    else:
        elapsed_s, was_in = (step.time_ms - track.fix_ms) / 1000, track.floor.cell
        is_cached = step.readings_hash == track.fix_hash
        if not is_cached:
            reach_m = track.radius_m + step.radius_m + RUNNING_M_S * elapsed_s
            has_jumped = step.cell != was_in and abs(step.xy - track.xy) > reach_m / 2
            floors.update(
                track.floor, step, elapsed_s, track.moved_m, has_jumped, parameters.floor_s
            )
        # A scan from the next floor still says where in the building the device is.
        if not is_cached and building_of_cell[step.cell] == building_of_cell[was_in]:
            _filter(track, step, elapsed_s, parameters)
        elif track.floor.cell != was_in:
            _start(track, step, parameters)
        else:
            _carry(track, step, elapsed_s, parameters)
        step.cell, step.confidence = track.floor.cell, track.floor.confidence
        step.restarts_zone = track.floor.cell != was_in


@compiled
def _start(track: Track, step: Step, parameters: TrackerParameters) -> None:
    track.is_started = step.restarts_zone = True
    floors.start(track.floor, step)
    averaging.start(track.average, step)
    velocity.restart(track.walker, step.xy, step.radius_m, parameters.noise_share)
    odometry.restart(track.odometer, step.xy, step.radius_m)
    _fix(track, step)


@compiled
def _fix(track: Track, step: Step) -> None:
    track.xy, track.radius_m = step.xy, step.radius_m
    track.fix_ms, track.fix_hash = step.time_ms, step.readings_hash
    track.moved_m, track.displacement = 0.0, 0j


@compiled
def _filter(track: Track, step: Step, elapsed_s: float, parameters: TrackerParameters) -> None:
    average, odometer, moved_m = track.average, track.odometer, track.moved_m
    averaging.update(average, step, elapsed_s, moved_m, parameters.pace)
    xy, radius_m = average.xy, average.radius_m
    # A device that says that it is parked has no velocity to find.
    if parameters.noise_share > 0 and moved_m != 0:
        velocity.update(track.walker, step, elapsed_s, moved_m, parameters.noise_share)
        xy, radius_m = track.walker.p, track.walker.radius_m
    else:
        velocity.restart(track.walker, xy, radius_m, parameters.noise_share)
    # A device that stops keeps what odometry has gained, unless the scans show that it moves.
    has_stopped = moved_m == 0 and odometer.is_in_use and average.standing > 1 / 2
    if has_stopped or _has_odometry(track):
        odometry.take_into_use(odometer, parameters)
        odometry.predict(odometer, step, track.displacement, moved_m, parameters.bias_length)
        odometry.correct(odometer, step, elapsed_s)
        xy, radius_m = odometry.blend(odometer, step, xy, radius_m)
    else:
        odometry.restart(odometer, xy, radius_m)
    step.xy, step.radius_m = xy, radius_m
    _fix(track, step)


@compiled
def _carry(track: Track, step: Step, elapsed_s: float, parameters: TrackerParameters) -> None:
    """The last fix, moved or widened by what the device has said since."""
    step.xy, step.radius_m = track.xy, track.radius_m
    moved_m = WALKING_M_S * elapsed_s if track.moved_m == math.inf else track.moved_m
    if _has_odometry(track):
        odometry.take_into_use(track.odometer, parameters)
        move, radius_m = odometry.dead_reckoning(track.odometer, track.displacement, moved_m)
        step.xy, step.radius_m = track.xy + move, math.hypot(track.radius_m, radius_m)
    elif moved_m > 0:
        step.radius_m += min(moved_m, FURTHEST_CARRIED_M)
    step.is_repeat = step.xy == track.xy


@compiled
def _has_odometry(track: Track) -> bool:
    """For all of the way since the last fix."""
    return 0 < track.moved_m <= FURTHEST_CARRIED_M and not math.isnan(track.displacement.real)
