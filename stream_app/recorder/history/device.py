"""What is remembered of a device between its positions.

The constants were set on other simulated sites than those that `benchmarks.crossings` measures.
"""

import math

from msgspec import Struct

from stream_app.recorder.history.reports import PositionReport, ZoneAndFloor
from stream_app.recorder.history.silence import Rhythm

DWELL_MS = 1500
"""A device must be seen elsewhere for this long, and so at least twice, to have moved."""
MOVED_DOUBT = 0.02
"""And the chance that all those scans have the wrong zone must be under this."""
PASSED_DOUBT = 0.5
"""A zone on the way there counts with this, though only one scan may have been in it."""
LONGEST_PATH = 8
"""Of places that are not yet believed. It bounds a device's row."""
NO_FIX_DWELL_MS = 60_000
"""A device must be without a fix for this long to have left. A lift ride is shorter."""
SELDOM_MS = 60_000
"""After this long a gap, one sure scan is believed, since the next is as far off."""
SELDOM_DOUBT = 0.11
"""That is a confidence of 0.9, or two of 0.7."""
SPOT_IN_RADII = 2
"""Outside zones, a stay reaches this far. A still device's positions hardly ever do."""
SMALLEST_SPOT_M = 3
"""Less would give a walker a stay for every few steps."""


class OpenStay(Struct, array_like=True, gc=False):
    place: ZoneAndFloor | None
    """None for a time without a fix, which is not stored."""
    since_ms: int
    east_m: float
    north_m: float
    """The mean of its positions, if it is at a spot."""
    scans: int = 1
    is_settled: bool = False

    def takes(self, report: PositionReport, place: ZoneAndFloor | None) -> bool:
        """Whether the report belongs to it. One that does moves a spot's middle."""
        if place != self.place:
            return False
        if place and place[0] is None:
            east_m, north_m = report.metres()
            east_m, north_m = east_m - self.east_m, north_m - self.north_m
            reach_m = max(SMALLEST_SPOT_M, SPOT_IN_RADII * report.facts.accuracy_m)
            if math.hypot(east_m, north_m) > reach_m:
                return False
            self.scans += 1
            self.east_m += east_m / self.scans
            self.north_m += north_m / self.scans
        return True


class Move(Struct, array_like=True, gc=False):
    """A place that scans have shown since the device's stay, until it is believed or not."""

    place: ZoneAndFloor | None
    since_ms: int
    position: bytes
    """The first one there."""
    doubt: float = 1
    """The product of the chances that each scan there has the wrong zone."""
    east_m: float = 0
    north_m: float = 0
    """Of the latest."""

    def is_shown_by(self, report: PositionReport, gap_ms: int) -> bool:
        if self.place is None:
            return report.time_ms - self.since_ms >= NO_FIX_DWELL_MS
        if gap_ms >= SELDOM_MS and self.place[0] and self.doubt <= SELDOM_DOUBT:
            return True
        return report.time_ms - self.since_ms >= DWELL_MS and self.doubt <= MOVED_DOUBT

    @property
    def counts_in_passing(self) -> bool:
        return bool(self.place and self.place[0]) and self.doubt <= PASSED_DOUBT


class DeviceState(Struct, array_like=True, gc=False):
    """It is stored as an array, so add new fields last, with defaults."""

    scans: Rhythm
    arrivals: Rhythm
    forgotten_ms: int = 0
    """Nothing from this time or before may be recorded."""
    located_ms: int = 0
    """The time of its latest located position."""
    stay: OpenStay | None = None
    path: list[Move] = []
    """Where it seems to have gone since. A scan back in the stay's place shows that it has not."""
    entered_ms: int = 0
    """When it entered its zone. A silence or a change of floor starts a stay, and not this."""
    is_silent: bool = False

    def extend_path(self, report: PositionReport, place: ZoneAndFloor | None) -> Move:
        """Coming back to a place on the path takes back those after it."""
        path = self.path
        index = next((at for at, one in enumerate(path) if one.place == place), len(path))
        path.append(Move(place, report.time_ms, report.json if place else b""))
        self.path = path[: index + 1][-LONGEST_PATH:]
        move = self.path[-1]
        move.doubt *= 1 - report.facts.zone_confidence
        move.east_m, move.north_m = report.metres()
        return move

    @property
    def zone(self) -> str | None:
        return self.stay.place[0] if self.stay and self.stay.place else None

    @property
    def last_sign_ms(self) -> int:
        """When it was last known to work. Its own clock may be slow."""
        return max(self.scans.last_ms, self.arrivals.last_ms)


class KnownDevice(Struct, gc=False):
    site: str
    device_id: str
    state: DeviceState
    position: bytes | None = None
    """Its latest located one."""
    partition: int = 0
