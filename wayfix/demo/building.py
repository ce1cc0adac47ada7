"""The demo's simulated building: its plan, and what devices hear as they go from room to room."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
import shapely
from pydantic_core import to_json

from stream_app.records import Message
from stream_app.registry.site_plan import PlanFloor, PlanZone, SitePlan
from trainer.surveys.simulated_rooms import SimulatedRooms, Spot
from trainer.surveys.simulation import WALKING_SPEED_M_S, SimulatedSite, SiteLayout
from wayfix.api.images import checked_image

BUILDING = "A"
"""What the simulation's labels call its first."""
SHORTEST_STOP_SHARE = 0.2
"""Of the longest stop. Stops of many lengths keep devices from all setting off together."""


class Location(NamedTuple):
    x: float
    y: float
    floor: int


class DemoBuilding:
    """The one that `write_example` surveys."""

    def __init__(self) -> None:
        self.layout = SiteLayout()
        self.rooms = SimulatedRooms(self.layout)
        self.rng = np.random.default_rng()
        self._radio = SimulatedSite(self.layout)
        image = checked_image(self.rooms.svg())
        self.plan = SitePlan(
            floors=[
                PlanFloor(building=BUILDING, floor=floor, image=image, edges=self.rooms.edges)
                for floor in range(self.layout.floors)
            ],
            zones=[
                PlanZone(name=room.name, building=BUILDING, floor=room.floor, outline=room.outline)
                for room in self.rooms.rooms
            ],
        )

    def scan(self, site: str, device: str, where: Location, age_ms: int = 0) -> Message:
        wifi = self._radio.wifi_at(*where)
        fields = {"device_id": device, "site": site, "age_ms": age_ms, "wifi": wifi}
        return device.encode(), to_json(fields)

    def somewhere_in(self, outline: Sequence[Spot]) -> Spot:
        """Each point of it is as likely as any other."""
        polygon = shapely.Polygon(outline)
        triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(polygon))
        areas = shapely.area(triangles)
        corners = shapely.get_coordinates(self.rng.choice(triangles, p=areas / areas.sum()))[:3]
        x, y = (self.rng.dirichlet(np.ones(3)) @ corners).tolist()
        return x, y

    def tour(
        self, start: Location, stops: Sequence[Spot], step_s: float, longest_stop_s: float
    ) -> Iterator[Location]:
        """Where a device is at each step, as it goes for ever between stops on its floor."""
        here = start.x, start.y
        while True:
            steps = round(self.rng.uniform(SHORTEST_STOP_SHARE, 1) * longest_stop_s / step_s)
            yield from repeat(Location(*here, start.floor), steps)
            there = stops[int(self.rng.integers(len(stops)))]
            way = shapely.LineString(self.rooms.route(here, there))
            points = way.interpolate(np.arange(0, way.length, WALKING_SPEED_M_S * step_s))
            for x, y in shapely.get_coordinates(points).tolist():
                yield Location(x, y, start.floor)
            here = there
