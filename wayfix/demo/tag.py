"""The simulated tag with which a visitor surveys. It is wherever their taps say that they are."""

from collections.abc import Iterator

import numpy as np

from stream_app.records import Message
from stream_app.registry.site_plan import SitePlan
from stream_app.registry.walks import Tap
from trainer.surveys.simulated_rooms import Spot
from wayfix.demo.building import DemoBuilding, Location

TAG, PRACTICE_SITE = "my-tag", "practice"
PERIOD_MS = 500
"""Between scans. No real tag is as quick, but a visitor should not have to wait."""
DELAY_MS = 1000
"""Each scan is made this late, and sent with its age, so that any tap before it has arrived."""
LONGEST_LEG_MS = 30_000
"""For so long after a waypoint no scan is made, since the next one will say where the tag was."""
IDLE_AFTER_MS = 10_000
"""With a model and no tap for this long, the tag sets off by itself."""
LONGEST_STOP_S = 10
"""Then, at each place: long enough to see its dot settle."""


class PracticeTag:
    def __init__(self, building: DemoBuilding, now_ms: int) -> None:
        self._building = building
        self.plan: SitePlan = building.plan
        """The site's, which the visitor may change."""
        self.has_model = False
        self._start = Location(*building.rooms.rooms[0].centre, floor=0)
        self._taps: list[Tap] = []
        self._unplaced_zones: dict[str | None, int] = {}
        self._tour: Iterator[Location] | None = None
        self._next_ms = now_ms

    def note(self, tap: Tap) -> None:
        """The latest. It may be the last one made longer, or an earlier one after an undo."""
        if self._taps[-1:] != [tap]:
            self._taps = [*(one for one in self._taps if one.time_ms < tap.time_ms), tap]
            self._tour = None

    def scans_due(self, now_ms: int) -> Iterator[Message]:
        # A machine that has slept owes no scans for that time.
        self._next_ms = max(self._next_ms, now_ms - 2 * LONGEST_LEG_MS)
        while self._next_ms <= now_ms - DELAY_MS and not self._awaits_waypoint(now_ms):
            where = self.location_at(self._next_ms)
            yield self._building.scan(PRACTICE_SITE, TAG, where, now_ms - self._next_ms)
            self._next_ms += PERIOD_MS

    def _awaits_waypoint(self, now_ms: int) -> bool:
        if not self._taps or (last := self._taps[-1]).until_ms is not None:
            return False
        return last.time_ms < self._next_ms and now_ms < last.time_ms + LONGEST_LEG_MS

    def location_at(self, time_ms: int) -> Location:
        """Asked once for each scan, in order."""
        earlier = sum(tap.time_ms <= time_ms for tap in self._taps)
        if not earlier:
            return self._start
        last, later = self._taps[earlier - 1], self._taps[earlier:]
        here = self._location_of(last)
        if later and later[0].walked:
            there, times = self._location_of(later[0]), (last.left_ms, later[0].time_ms)
            x = float(np.interp(time_ms, times, (here.x, there.x)))
            return Location(x, float(np.interp(time_ms, times, (here.y, there.y))), there.floor)
        if self.has_model and not later and time_ms > last.left_ms + IDLE_AFTER_MS:
            self._tour = self._tour or self._tour_from(here)
            return next(self._tour)
        return here

    def _tour_from(self, start: Location) -> Iterator[Location]:
        stops = [one[:2] for one in map(self._location_of, self._taps) if one.floor == start.floor]
        return self._building.tour(start, stops, PERIOD_MS / 1000, LONGEST_STOP_S)

    def _location_of(self, tap: Tap) -> Location:
        """In a room it is a new spot each time, as for someone who walks about there."""
        building = self._building
        if tap.x is not None and tap.y is not None:
            return self._in_building((tap.x, tap.y), tap.floor)
        for zone in self.plan.zones:
            if zone.name == tap.zone and zone.outline and tap.floor in {None, zone.floor}:
                return self._in_building(building.somewhere_in(zone.outline), zone.floor)
        # A room that the visitor has only named could be any, so each such name gets its own.
        number = self._unplaced_zones.setdefault(tap.zone, len(self._unplaced_zones))
        room = building.rooms.rooms[-1 - number % len(building.rooms.rooms)]
        return Location(*building.somewhere_in(room.outline), room.floor)

    def _in_building(self, spot: Spot, floor: int | None) -> Location:
        """The same point of the plan's image, whatever scale the visitor has given that."""
        true = self._building.rooms.edges
        edges = next((one.edges for one in self.plan.floors if one.floor == floor), None) or true
        x, y = (float(np.interp(spot[at], edges[at::2], true[at::2])) for at in (0, 1))
        return Location(x, y, (floor or 0) % self._building.layout.floors)
