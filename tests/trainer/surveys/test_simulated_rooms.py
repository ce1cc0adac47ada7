from itertools import product

import pytest
import shapely

from trainer.surveys.simulated_rooms import SimulatedRooms
from trainer.surveys.simulation import SiteLayout


@pytest.mark.parametrize("layout", [SiteLayout(), SiteLayout(floors=1, width_m=20, depth_m=14)])
def test_rooms_fill_each_floor_and_routes_cross_no_wall(layout):
    building = SimulatedRooms(layout)
    assert len({room.name for room in building.rooms}) == len(building.rooms)
    ground = [room for room in building.rooms if room.floor == 0]
    outlines = [shapely.Polygon(room.outline) for room in ground]
    area = layout.width_m * layout.depth_m
    assert shapely.area(outlines).sum() == shapely.union_all(outlines).area == area

    walls = shapely.MultiLineString([*building.walls()])
    corners = [(room.left + 0.3, room.top - 0.3) for room in ground]
    for start, end in product(corners, corners):
        assert not walls.intersects(shapely.LineString(building.route(start, end)))
