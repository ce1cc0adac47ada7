import json

import numpy as np
import pytest
from pyproj import Transformer

from stream_app.engine.engine import Engine
from stream_app.errors import InputError
from tests.forks import train_for_less
from tests.support import relabelled, survey_of, wayfix
from trainer.scoring.evaluation import evaluate
from trainer.surveys.facts import SiteFacts
from trainer.surveys.outlines import outlined, read_outlines
from trainer.surveys.simulation import SimulatedSite, SiteLayout, write_json_lines
from trainer.training.pipeline import train
from wayfix import Locator

ROOMS = {f"Room {x}-{y}": (x, y, x + 8, y + 8) for x in (0, 8, 16) for y in (0, 8)}


def feature(name, edges, convert=lambda *point: point, **properties):
    left, bottom, right, top = edges
    corners = [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]
    geometry = {"type": "Polygon", "coordinates": [[convert(*point) for point in corners]]}
    return {"type": "Feature", "properties": {"name": name, **properties}, "geometry": geometry}


@pytest.fixture
def saved(tmp_path):
    def save(*features):
        (tmp_path / "zones.geojson").write_text("\ufeff" + json.dumps({"features": features}))
        return tmp_path / "zones.geojson"

    return save


@pytest.fixture(scope="module")
def site():
    return SimulatedSite(SiteLayout(floors=1, width_m=24, depth_m=16, access_points_per_floor=5))


@pytest.fixture(scope="module")
def in_rooms(site, tmp_path_factory):
    """An engine, its rooms' outlines, and walks through them."""
    path = tmp_path_factory.mktemp("rooms") / "zones.geojson"
    path.write_text(json.dumps({"features": [feature(*room) for room in ROOMS.items()]}))
    survey, walks = survey_of(site.survey(spacing_m=2, scans_per_place=1)), list(site.walks(20, 40))
    outlines = read_outlines(path, survey)
    with pytest.MonkeyPatch.context() as patch:
        train_for_less(patch.setattr)
        model = train([survey], facts=SiteFacts(outlines=outlines), device="cpu")
    return Engine(model), outlines, walks


def test_a_position_names_its_room_with_a_confidence_that_holds(in_rooms):
    engine, outlines, walks = in_rooms
    truth = outlined(survey_of(walks), outlines)
    result = evaluate(engine, truth)
    assert result.zone_accuracy > 0.8
    assert result.tracks.zone_accuracy > result.zone_accuracy - 0.05
    for scores in result, result.tracks:
        assert scores.mean_zone_confidence == pytest.approx(scores.zone_accuracy, abs=0.08)

    positions = Locator(engine, track=False).locate(walks)
    right = np.array([position.zone for position in positions]) == truth.zone
    sure = np.array([position.zone_confidence or 0 for position in positions]) > 0.9
    assert right[sure].mean() > right[~sure].mean() + 0.1


def test_a_device_by_a_wall_keeps_its_room_until_it_really_moves(site, in_rooms):
    spots = [(x, y) for x in (6.5, 9.5, 14.5, 17.5) for y in (2, 4, 12, 14)] * 6
    beyond = {6.5: 12, 9.5: 4, 14.5: 20, 17.5: 12}
    paths = [[(x, y)] * 100 + [(beyond[x], y)] * 3 for x, y in spots]
    scans = [scan for at, path in enumerate(paths) for scan in site.along(f"desk-{at}", path)]
    tracked, single = (
        np.reshape([one.zone for one in Locator(in_rooms[0], track=track).locate(scans)], (-1, 103))
        for track in (True, False)
    )
    changes, flaps = (
        (one[:, 1:100] != one[:, :99]).sum(axis=1).mean() for one in (tracked, single)
    )
    assert changes < 1.5  # It is about 1 here, and 0.5 with a network that is fully trained.
    assert flaps > 5
    rooms = [[f"Room {beyond[x] - 4}-{y // 8 * 8}"] for x, y in spots]
    assert (tracked[:, 100:] == rooms).any(axis=1).mean() > 0.8


def test_a_scan_takes_its_own_zone_or_else_the_smallest_on_its_floor(saved, survey_scans):
    places = [
        {"x": 1, "y": 1},
        {"x": 1, "y": 1, "floor": 1},
        {"x": 1, "y": 1, "zone": "Desk"},
        {"x": 30, "y": 9},
    ]
    survey = survey_of(relabelled(survey_scans[0], **place) for place in places)
    path = saved(feature("Hall", (0, 0, 9, 9)), feature("Ward", (0, 0, 2, 2), level="0"))
    assert outlined(survey, read_outlines(path, survey)).zone.tolist() == [
        "Ward",
        "Hall",
        "Desk",
        "",
    ]


def test_outlines_in_degrees_fit_a_projected_survey(saved, survey_scans):
    survey = survey_of([relabelled(survey_scans[0], x=500_001, y=5_000_001)]).in_system(
        "EPSG:32633", None
    )
    to_degrees = Transformer.from_crs("EPSG:32633", "EPSG:4326", always_xy=True).transform
    path = saved(feature("Hall", (500_000, 5_000_000, 500_009, 5_000_009), to_degrees))
    assert outlined(survey, read_outlines(path, survey)).zone.tolist() == ["Hall"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"properties": {}}, "properties.zone"),
        ({"geometry": {"type": "Point", "coordinates": [1, 1]}}, "no polygon"),
        ({"geometry": {"type": "Blob"}}, "no GeoJSON"),
        (feature("Far", (900, 900, 909, 909)), "No scan"),
    ],
)
def test_outlines_that_cannot_be_used_are_refused(saved, survey, change, words):
    with pytest.raises(InputError, match=words):
        read_outlines(saved(feature("Hall", (0, 0, 9, 9)) | change), survey)


def test_evaluate_and_report_score_drawn_zones_and_train_names_an_empty_one(
    saved, survey_scans, walk_scans, tmp_path
):
    def first_floor(name, scans):
        own = [
            one for one in scans if (one["label"]["building"], one["label"]["floor"]) == ("A", 0)
        ]
        return write_json_lines(tmp_path / name, own)

    survey, walks = (
        first_floor("survey.jsonl", survey_scans),
        first_floor("walks.jsonl", walk_scans),
    )
    zones = saved(
        feature("West", (-1, -1, 16, 21)),
        feature("East", (16, -1, 33, 21)),
        feature("Yard", (0, 30, 9, 39)),
        feature("West", (-1, -1, 16, 21), floor=7),
    )
    done = wayfix("train", survey, "--zones", zones, "--recipe", "paper", "--out", tmp_path / "m")
    assert "will name them: 'West' on floor 7, 'Yard'." in done.stderr
    result = json.loads(wayfix("evaluate", tmp_path / "m", walks, "--json").stdout)
    assert result["zone_accuracy"] > 0.8
    wayfix("report", tmp_path / "m", walks, "--out", tmp_path / "report")
    report = json.loads((tmp_path / "report/report.json").read_text())
    assert report["evaluation"]["zone_accuracy"] == result["zone_accuracy"]
