"""The shapes under the devices, and the plans that go with them."""

import json

import numpy as np
import pytest
import shapely
from PIL import Image

from stream_app.engine.engine import Engine
from stream_app.engine.model.files import TRAINING_RECORD, Model
from stream_app.errors import InputError, ServerError
from stream_app.registry import Registry
from stream_app.registry.plans import SitePlans
from tests.support import make_live
from tests.wayfix.api.map.sites import WALL_X, draw_plan, with_rooms, with_zones_alone
from wayfix.api.map import basemaps
from wayfix.api.map.areas import surveyed_area, zone_areas
from wayfix.api.map.basemap import Basemap
from wayfix.api.map.plans import GivenPlan, shown_plans


@pytest.mark.parametrize("name", ["model", "paper_model"])
def test_its_spots_are_the_engines_and_lie_in_its_area(name, request):
    model = request.getfixturevalue(name)
    places = Engine(model, "cpu", "exact").places
    xy = model.manifest.frame.from_metres(places.xy.numpy())
    floors = Basemap.of(model).floors
    assert [floor.cell for floor in floors] == model.manifest.cells
    for number, floor in enumerate(floors):
        assert {*floor.places} == {*map(tuple, xy[places.cell.numpy() == number].tolist())}
        assert shapely.Polygon(*floor.area).contains(shapely.multipoints(floor.places))


def test_a_zone_has_its_outline_or_else_the_ground_nearest_to_its_labels(paper_model):
    model, ell = with_rooms(paper_model), shapely.box(0, 0, 16, 20) - shapely.box(2, 2, 16, 20)
    outline = {"zone": "West", "floor": 1, "geometry": ell.__geo_interface__}
    record = {TRAINING_RECORD: json.dumps({"outlines": [outline]}).encode()}
    model = Model.pack(model.manifest, model.access_points(), model.arrays(), record)
    ground, first = (
        {one.name: one for one in floor.zones} for floor in Basemap.of(model).floors[:2]
    )
    assert [one.is_outlined for one in (ground["West"], first["East"], first["West"])] == [0, 0, 1]
    assert shapely.Polygon(*ground["West"].rings).bounds[2] == pytest.approx(WALL_X, abs=1.3)
    x, bottom, top = first["West"].label
    assert ell.covers(shapely.LineString([(x, bottom), (x, top)]))


def test_the_sites_plan_replaces_a_zones_shape_and_a_given_plan_its_image(
    settings, paper_model, tmp_path
):
    Image.new("L", (8, 5)).save(file := tmp_path / "plan.png")
    draw_plan(settings, "a/b", file.read_bytes(), West=(0, 9), Loft=None)
    live = Basemap.of(with_rooms(paper_model))
    basemap = live.with_plan(SitePlans(settings).get("a/b"))
    assert [(one.name, one.is_outlined) for one in basemap.floors[0].zones] == [
        ("East", False),
        ("West", True),
    ]
    assert basemap.floors[1:] == live.floors[1:]
    assert not any(one.is_outlined for one in live.floors[0].zones)

    def paths(*floors):
        given = [GivenPlan.parse(f"{floor}={file}@0,0,32,20") for floor in floors]
        return [one.path.rpartition("/")[0] for one in shown_plans("a/b", basemap, given)]

    assert paths(1) == ["map/plans", "v1/sites/a%2Fb/plan/images"]
    assert paths(0) == paths("A:0") == ["map/plans"]


def test_zones_alone_have_no_shapes_and_a_floor_only_if_one_was_named(survey_scans):
    basemap = Basemap.of(with_zones_alone(survey_scans, floor=2))
    assert {(one.name, one.floor) for one in basemap.named} == {("West", None), ("East", 2)}
    assert [(one.floor, one.places, one.area, one.zones) for one in basemap.floors] == [
        (2, [], [], [])
    ]


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_few_spots_in_a_line_still_make_zones(count):
    spots, names = np.array([[3 * n, 0] for n in range(count)], np.float32), [*"abcde"[:count]]
    shapes = zone_areas(spots, names, surveyed_area(spots), names)
    assert all(shapes[name].contains(shapely.Point(spots[at])) for at, name in enumerate(names))


async def test_the_last_basemap_stays_while_redis_is_away(settings, paper_model, monkeypatch):
    monkeypatch.setattr(basemaps, "REFRESH_S", 0)
    monkeypatch.setattr(basemaps, "REDIS_WAIT_S", 30)
    make_live(registry := Registry(settings), "default", paper_model)
    draw_plan(settings, "default", Store=(0, 5))
    kept = basemaps.Basemaps(registry, plans := SitePlans(settings), {})
    drawn, _ = await kept.of("default")
    assert [len(floor.zones) for floor in drawn.floors] == [1, 0, 0, 0]
    assert await kept.of("other") == (Basemap(), None)

    def away(*_):
        raise ServerError("Cannot use Redis.")

    monkeypatch.setattr(registry, "_redis", away)
    monkeypatch.setattr(plans, "_redis", away)
    assert await kept.of("default") == (drawn, None)
    assert await kept.of("other") == (Basemap(), "Redis is out of reach.")


def test_a_plan_needs_its_edges_and_a_whole_image_and_should_lie_on_its_floor(
    tmp_path, paper_model
):
    Image.effect_noise((64, 64), 50).save(whole := tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes(whole.read_bytes()[:500])
    (tmp_path / "text.jpg").write_text("Not found")
    (tmp_path / "bare.svg").write_text("<svg></svg>")
    for name in "cut.png", "text.jpg", "bare.svg":
        with pytest.raises(InputError, match=f"{name} is damaged"):
            GivenPlan.parse(f"0={tmp_path / name}@0,0,32,20")
    for edges in "", "@0,0,32", "@32,0,0,20", "@-inf,0,32,20":
        with pytest.raises(InputError, match="LEFT,BOTTOM,RIGHT,TOP"):
            GivenPlan.parse(f"0={whole}{edges}")
    basemap = Basemap.of(paper_model)
    assert GivenPlan.parse(f"A:0={whole}@0,0,32,20").problem_on(basemap) is None
    assert "outside its floor" in GivenPlan.parse(f"B:0={whole}@0,0,32,20").problem_on(basemap)
