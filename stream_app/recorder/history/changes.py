"""From a device's next position, or from its silence, to changes of stay and their events."""

from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from schemas.event import EventKind
from schemas.times import rfc3339
from stream_app.recorder.history.device import DeviceState, KnownDevice, Move, OpenStay
from stream_app.recorder.history.reports import PositionReport, ZoneAndFloor
from stream_app.recorder.history.silence import Outages, Rhythm, silence_ms

SETTLED_AFTER_MS = 60_000
"""A stay keeps its position from this far in, as well as its first, which is often at the door."""
NOT_KEPT_WITH_A_STAY = "single", "meta"
"""Fields of a position that would take much of a stay's room."""


class StayKey(NamedTuple):
    site: str
    device_id: str
    since_ms: int


class NewEvent(NamedTuple):
    site: str
    device_id: str
    json: bytes


def new_device(report: PositionReport, forgotten_ms: int = 0) -> KnownDevice:
    state = DeviceState(Rhythm(report.time_ms), Rhythm(report.arrived_ms), forgotten_ms)
    return KnownDevice(report.facts.site, report.facts.device_id, state)


@dataclass
class History:
    """Brings devices up to date, and gathers what is to be stored."""

    outages: Outages = field(default_factory=Outages, compare=False)
    silent_after_ms: int | None = None
    """In place of each device's rhythm."""
    moved: set[tuple[str, str]] = field(default_factory=set)
    """The sites and ids of devices whose stays have begun or ended."""
    opened: dict[StayKey, tuple[ZoneAndFloor, bytes]] = field(default_factory=dict)
    settled: dict[StayKey, tuple[int, bytes]] = field(default_factory=dict)
    closed: dict[StayKey, int] = field(default_factory=dict)
    events: list[NewEvent] = field(default_factory=list)

    def observe(self, device: KnownDevice, report: PositionReport) -> bool:
        """Whether it was news. A repeat or a late scan changes nothing, so replays are safe."""
        state, time_ms, place = device.state, report.time_ms, report.place
        if min(time_ms, report.arrived_ms) <= state.forgotten_ms:
            return False
        is_first_fix = not state.located_ms
        # Scans that give no time and are sent together have the same one, and the last counts.
        is_latest_fix = (
            bool(place) and time_ms >= state.located_ms and report.json != device.position
        )
        if is_latest_fix:
            device.position, state.located_ms = report.json, time_ms
        gap_ms = time_ms - state.scans.last_ms
        if state.stay and gap_ms <= 0:
            return is_latest_fix
        if state.stay and not state.is_silent and self._was_silent_before(device, report):
            self._fall_silent(device)
        device.partition = report.partition
        self._follow(device, report, gap_ms, is_first_fix=is_first_fix)
        state.scans.observe(time_ms)
        state.arrivals.observe(report.arrived_ms)
        return True

    def notice_silence(self, device: KnownDevice, now_ms: int) -> None:
        """Call it only when all that arrived before `now_ms` has been observed."""
        if (due_ms := self.due_ms(device)) and due_ms < now_ms:
            self._fall_silent(device)

    def due_ms(self, device: KnownDevice) -> int | None:
        """When it will be silent, unless it is heard first."""
        state = device.state
        if state.is_silent:
            return None
        return self.outages.deadline_ms(device.site, state.last_sign_ms, self._wait_ms(state))

    def _wait_ms(self, state: DeviceState) -> int:
        return self.silent_after_ms or silence_ms(state.scans, state.arrivals)

    def _was_silent_before(self, device: KnownDevice, report: PositionReport) -> bool:
        """So a recorder that catches up finds the silences that it would have noticed."""
        wait_ms = self._wait_ms(state := device.state)
        for start_ms, end_ms in (
            (state.scans.last_ms, report.time_ms),
            (state.last_sign_ms, report.arrived_ms),
        ):
            is_long = end_ms - start_ms > wait_ms
            if is_long and end_ms > self.outages.deadline_ms(device.site, start_ms, wait_ms):
                return True
        return False

    def _follow(
        self, device: KnownDevice, report: PositionReport, gap_ms: int, *, is_first_fix: bool
    ) -> None:
        state, time_ms, place = device.state, report.time_ms, report.place
        if (stay := state.stay) and not state.is_silent and stay.takes(report, place):
            state.path.clear()
            if place and not stay.is_settled and time_ms - stay.since_ms >= SETTLED_AFTER_MS:
                stay.is_settled = True
                self.settled[_key(device, stay)] = time_ms, _for_a_stay(report.json)
            return
        move = state.extend_path(report, place)
        if state.is_silent:
            silent_s = round(gap_ms / 1000)
            self._emit(device, EventKind.BACK, place and place[0], time_ms, silent_s=silent_s)
            self._start_stay(device, move, state.scans.last_ms)
            state.is_silent = False
        elif is_first_fix or move.is_shown_by(report, gap_ms):
            self._take_path(device)

    def _take_path(self, device: KnownDevice) -> None:
        *passed, last = device.state.path
        for move in *(one for one in passed if one.counts_in_passing), last:
            self._end_stay(device, move.since_ms)
            self._start_stay(device, move, move.since_ms)

    def _fall_silent(self, device: KnownDevice) -> None:
        state = device.state
        state.path = [move for move in state.path if move.place]
        if state.path:  # No later scan has said otherwise.
            self._take_path(device)
        self._end_stay(device, state.scans.last_ms)
        self._emit(device, EventKind.SILENT, state.zone, state.scans.last_ms)
        state.is_silent = True

    def _end_stay(self, device: KnownDevice, until_ms: int) -> None:
        self.moved.add((device.site, device.device_id))
        if (stay := device.state.stay) and stay.place:
            self.closed[_key(device, stay)] = until_ms

    def _start_stay(self, device: KnownDevice, move: Move, last_until_ms: int) -> None:
        state, former_zone = device.state, device.state.zone
        state.stay = stay = OpenStay(move.place, move.since_ms, move.east_m, move.north_m)
        state.path = []
        self.moved.add((device.site, device.device_id))
        if move.place:
            self.opened[_key(device, stay)] = move.place, _for_a_stay(move.position)
        if state.zone != former_zone:
            if former_zone:
                stayed_s = round((last_until_ms - state.entered_ms) / 1000)
                self._emit(device, EventKind.LEFT, former_zone, move.since_ms, stayed_s=stayed_s)
            if state.zone:
                self._emit(device, EventKind.ENTERED, state.zone, move.since_ms)
            state.entered_ms = move.since_ms

    def _emit(
        self, device: KnownDevice, kind: EventKind, zone: str | None, time_ms: int, **more: int
    ) -> None:
        """Writes a `schemas.Event`."""
        site, device_id = device.site, device.device_id
        identity = msgspec.json.encode([site, device_id, kind, time_ms])
        fields = {
            "schema_version": 1,
            "event_id": blake2b(identity, digest_size=16).hexdigest(),
            "kind": kind,
            "device_id": device_id,
            "site": site,
            **({"zone": zone} if zone else {}),
            "time": rfc3339(time_ms),
            **more,
        }
        self.events.append(NewEvent(site, device_id, msgspec.json.encode(fields)))


def _key(device: KnownDevice, stay: OpenStay) -> StayKey:
    return StayKey(device.site, device.device_id, stay.since_ms)


_raw_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def _for_a_stay(position: bytes) -> bytes:
    fields = _raw_fields(position)
    for name in NOT_KEPT_WITH_A_STAY:
        fields.pop(name, None)
    return msgspec.json.encode(fields)
