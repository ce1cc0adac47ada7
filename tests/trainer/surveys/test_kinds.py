"""Reading labels that are zones alone, and choosing a kind where there are both."""

import json

import pyarrow as pa
import pytest
import shapely

from schemas import LabelledScan
from stream_app.engine.model.manifest import NO_FLOOR, Cell
from stream_app.errors import InputError
from tests.support import decode_one, survey_of
from trainer.surveys.files.options import ReadOptions
from trainer.surveys.kinds import of_one_kind, on_floors_of
from trainer.surveys.loading import in_one_system, read_survey
from trainer.surveys.outlines import Outline

A, B = "00:00:5e:00:53:01", "00:00:5e:00:53:02"
SCANS = [("hall", {A: -50, B: -60}), ("dock", {A: -70, B: -55})]
IGNORING = ReadOptions.of({"ignore": "coordinates"})


def wide(header, more="", cells=""):
    rows = (f"{zone},{wifi[A]},{wifi[B]}{cells}\n" for zone, wifi in SCANS)
    return f"{header},{A},{B}{more}\n" + "".join(rows)


def lines(record):
    return "".join(json.dumps(record(zone, wifi)) + "\n" for zone, wifi in SCANS)


def own_form(**label):
    return lines(
        lambda zone, wifi: {"device_id": "a", "wifi": wifi, "label": {"zone": zone} | label}
    )


def labelled(*labels):
    return survey_of({"device_id": "a", "wifi": {A: -50}, "label": label} for label in labels)


FORMS = {
    **{f"{name}.csv": wide(name) for name in ("room", "Zone", "location", "Room name", "label")},
    "long.csv": "room,bssid,rssi\n"
    + "".join(f"{zone},{mac},{dbm}\n" for zone, wifi in SCANS for mac, dbm in wifi.items()),
    "blank coordinates.csv": wide("room", ",x,y", ",,"),
    "own.jsonl": own_form(),
    "flat.jsonl": lines(lambda zone, wifi: {"room": zone} | wifi),
    "beside.jsonl": lines(lambda zone, wifi: {"location": zone, "wifi": wifi}),
    # As `find3 -dump` writes them.
    "home.learn.1520424248897.jsons": lines(
        lambda zone, wifi: (
            {"t": 1520424248897, "f": "home", "d": "a", "l": zone.title()}
            | {"s": {"wifi": wifi}, "gps": {}}
        )
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_zones_alone_are_read_in_every_form(saved, name):
    survey = read_survey(saved(FORMS[name], name))
    assert (survey.has_coordinates, [*survey.zone]) == (False, ["hall", "dock"])
    assert survey.cells == [Cell("", NO_FLOOR)]
    assert survey.readings.dbm.tolist() == [-50, -60, -70, -55]


def test_a_table_may_number_its_rooms_and_name_their_floors():
    table = pa.table({"No": [101, 101], "floor": ["G", "2F"], A: [-50, -70], B: [-60, -55]})
    survey = read_survey(table, ReadOptions.of({"zone": "No"}))
    assert ([*survey.zone], [*survey.floor]) == (["101", "101"], [0, 2])


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", wide("location", ",lon,lat", ",1,?")), ("a.jsonl", own_form(x=1, y=2, floor=0))],
)
def test_coordinates_can_be_ignored(saved, name, content):
    survey = read_survey(saved(content, name), IGNORING)
    assert (survey.has_coordinates, [*survey.zone]) == (False, ["hall", "dock"])


def test_coordinates_under_other_names_are_not_lost_unseen(saved, caplog):
    assert read_survey(saved(own_form(lon=13, lat=52, floor=0), "a.jsonl")).crs == "EPSG:4326"
    read_survey(saved(wide("room", ",Ost,Nord", ",1,2")))
    assert "among Ost, Nord, pass --column x=HEADER" in caplog.text


def test_a_vague_header_is_no_zone_beside_coordinates(saved):
    assert not read_survey(saved(wide("location", ",x,y", ",1,2"))).zone.any()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (wide("room", ",x,y", ",1,2") + "attic,-50,-50,,\n", "line 4, has a zone.*line 2, has x"),
        (wide("room") + ",-50,-50\n", "line 4, .*nothing under 'room'"),
        (wide("room", ",x,y", ",1,"), "line 2, .*label.y"),
        (wide("Raum"), "--column zone=HEADER"),
    ],
)
def test_a_label_that_is_neither_kind_or_the_other_is_refused(saved, content, words):
    with pytest.raises(InputError, match=words):
        read_survey(saved(content))


def test_a_position_of_zones_alone_is_no_label():
    scan = {"device_id": "a", "wifi": {}, "label": {"zone": "hall", "zone_confidence": 0.9}}
    assert "own estimates" in decode_one(json.dumps(scan).encode(), LabelledScan).detail


def test_coordinates_are_kept_if_they_cover_every_zone_or_the_site_needs_them():
    placed = labelled({"x": 1, "y": 1, "floor": 0, "zone": "hall"}, {"x": 9, "y": 1, "floor": 0})
    both = in_one_system([labelled({"zone": "hall"}, {"zone": "dock"}), placed], "EPSG:32633")
    dock = Outline(zone="dock", geometry=shapely.box(8, 0, 10, 2).__geo_interface__)
    for kept in of_one_kind(both, [dock]), of_one_kind(both, needs_coordinates=True):
        assert [survey.xy.tolist() for survey in kept] == [[[1, 1], [9, 1]]]
    alone = of_one_kind(both)
    assert [[*survey.zone] for survey in alone] == [["hall", "dock"], ["hall"]]
    assert not any(survey.has_coordinates for survey in alone)
    with pytest.raises(InputError, match="none of these labels"):
        of_one_kind(both[:1], needs_coordinates=True)


def test_a_zone_with_no_floor_takes_the_only_one_that_it_has_elsewhere():
    floors = ("hall", 1), ("stairs", 1), ("stairs", 2), ("hall", None), ("stairs", None)
    survey = labelled(*({"zone": zone, "floor": floor} for zone, floor in floors))
    assert [*on_floors_of(survey, survey).floor] == [1, 1, 2, 1, NO_FLOOR]
