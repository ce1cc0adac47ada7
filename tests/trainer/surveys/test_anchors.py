"""Anchors files as people save them, and their place beside a survey."""

import json

import pandas as pd
import pytest

from schemas.anchor import Anchor
from stream_app.errors import InputError
from trainer.surveys.anchor_checks import in_same_buildings
from trainer.surveys.anchors import heights_m, read_anchors
from trainer.surveys.facts import TrainingInputs
from trainer.surveys.files.options import NO_OPTIONS, ReadOptions
from trainer.surveys.loading import read_survey
from wayfix.tables import to_arrow

CLEAN = "name,x,y,z,floor\n000000000101,7.18,0.68,2.3,0\nb827eb4521b4,7,-7.09,1.22,1\n"
ANCHORS = [
    Anchor(name="000000000101", x=7.18, y=0.68, z=2.3, floor=0),
    Anchor(name="b827eb4521b4", x=7, y=-7.09, z=1.22, floor=1),
]
FIELDS = [anchor.model_dump(exclude_defaults=True) for anchor in ANCHORS]
SURVEY = "x,y,00:00:00:00:01:01,B8-27-EB-45-21-B4\n1,2,-50,-60\n5,2,-60,-50\n"


def inputs(anchors, *surveys, **given):
    unsaid = dict.fromkeys(["validation", "site", "crs", "metres_per_unit", "zones"])
    return TrainingInputs.read(surveys, NO_OPTIONS, deny=(), anchors=anchors, **unsaid | given)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (CLEAN, "anchors.csv.gz"),
        ("\ufeffOur receivers;;;;\r\n\r\n" + CLEAN.replace(",", ";").replace(".", ","), "a.csv"),
        (CLEAN.replace("name,x,y,z,floor", "Gateway ID, X (m), Y (m), Height (m), Level"), "a.txt"),
        (CLEAN.replace("2.3,0", "2.3,G").replace("name", "BSSID"), "a.csv"),
        (CLEAN.replace("\n", ",\n"), "a.csv"),
        (CLEAN + "00:00:00:00:01:01,7.18,0.68,2.3,0\n", "a.csv"),
        ("\n".join(map(json.dumps, FIELDS)), "a.jsonl"),
        (json.dumps(FIELDS, indent=2), "a.json"),
        (json.dumps({"anchors": FIELDS}, indent=2), "a.json"),
        (json.dumps({one["name"]: one for one in FIELDS}), "a.json"),
    ],
    ids=range(10),
)
def test_a_file_as_people_save_it_gives_the_same_anchors(text, name, saved):
    assert read_anchors(saved(text, name)).anchors == ANCHORS


def test_parquet_and_frames_do_too(tmp_path):
    pd.DataFrame(FIELDS).to_parquet(path := tmp_path / "anchors.parquet")
    assert (
        read_anchors(path).anchors
        == read_anchors(to_arrow(pd.DataFrame(FIELDS))).anchors
        == ANCHORS
    )


def test_other_headers_can_be_named_and_a_bias_has_its_own_unit(saved):
    path = saved("Wer,Ost,y,bias (cm)\na,1,2,-30\nb,3,4,NaN\n")
    found = read_anchors(path, ReadOptions.of({"name": "Wer", "x": "Ost"}))
    assert [(one.name, one.x, one.floor, one.bias_m) for one in found.anchors] == [
        ("a", 1, 0, -0.3),
        ("b", 3, 0, None),
    ]
    assert "every anchor is on floor 0" in found.notes[-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "00-00-00-00-01-01,1,1,2,0\n", "line 4, names 00-00-00-00-01-01, as line 2 does"),
        (CLEAN + "c,,1,2,0\n", "line 4, has nothing under 'x'"),
        (CLEAN + ",1,1,2,0\n", "line 4, has nothing under 'name'"),
        (CLEAN + "c,1,1,2,\n", "line 4, has nothing under 'floor'"),
        (CLEAN + "c,1,3 m,2,0\n", "line 4, has '3 m' for its y"),
        (CLEAN + "c,1,nan,2,0\n", "line 4, is no anchor: y"),
        (CLEAN + "c,1,1\n", "line 4, is no anchor: the row has 3 cells"),
        (CLEAN + "1.23E+11,1,1,2,0\n", "line 4, has the name 1.23E"),
        (CLEAN + "Total,14,-6,3,1\n", "line 4, is a row of totals"),
        ("name,x,y\n", "has no anchors"),
        ("who,x,y\na,1,2\n", "pass --column name=HEADER"),
        ("name,x,y\na,1,2\n", "needs 2 anchors or more, and has 1"),
        ("name,x,y\na,0,0\nb,0,0\n", "All 2 anchors are at x=0, y=0"),
        ("name,x,y\na,8.5,47.1\nb,8.5001,47.1\n", "If x and y are degrees"),
        (SURVEY, "as a survey does"),
        ("receiver,rssi,x,y\na,-50,1,2\na,-51,1,2\n", "as a survey does"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_refusal_names_the_row_and_the_cause(text, message, saved):
    with pytest.raises(InputError, match=message):
        inputs(saved(text))


def test_anchors_given_as_a_survey_are_recognised(saved):
    for path in saved(CLEAN), saved(json.dumps(FIELDS), "anchors.json"):
        with pytest.raises(InputError, match="looks like a list of anchors"):
            read_survey(path)


def test_anchors_take_the_surveys_unit(saved):
    in_feet = saved(CLEAN.replace("x,y", "x (ft),y (ft)"), "anchors.csv")
    alone = inputs(in_feet).facts
    assert (alone.anchors, alone.metres_per_unit) == (ANCHORS, 0.3048)
    beside = inputs(in_feet, saved(SURVEY.replace("x,y", "x_m,y_m"))).facts
    assert (beside.anchors[1].x, beside.metres_per_unit) == (pytest.approx(7 * 0.3048), 1)
    for facts in alone, beside:
        assert heights_m(facts.anchors, facts.frame_of_anchors())[0] == pytest.approx(2.3 * 0.3048)


def test_anchors_in_degrees_are_projected_to_the_surveys_system(saved):
    degrees = saved("name,lon,lat\n000000000101,15,0\nb,15.0001,0\n", "anchors.csv")
    assert inputs(degrees).facts.crs == "EPSG:4326"
    survey = saved("x,y,000000000101,b\n500001,2,-50,-60\n")
    anchors = inputs(degrees, survey, crs="EPSG:32633").facts.anchors
    assert [one.x for one in anchors] == pytest.approx([500_000, 500_011.1], abs=0.1)
    with pytest.raises(InputError, match="different coordinate systems"):
        inputs(degrees, survey)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,x,y\n000000000101,7180,680\n", "The nearest anchor is 7,207 m from the survey"),
        ("name,x,y,floor\n000000000101,7,1,2\n", "are on floor 2, and the survey on floor 0"),
        ("name,x,y\n101,7,1\n", "has heard none of the anchors"),
    ],
)
def test_anchors_must_fit_the_survey(text, message, saved):
    with pytest.raises(InputError, match=message):
        inputs(saved(text, "anchors.csv"), saved(SURVEY))


def test_buildings_that_only_one_side_names_hold_for_both(saved):
    unnamed = read_survey(saved(SURVEY))
    named = read_survey(saved("x,y,building,a,b\n1,2,East,-50,-60\n"))
    anchors, _ = in_same_buildings(ANCHORS, [named])
    assert {anchor.building for anchor in anchors} == {"East"}
    assert set(in_same_buildings(anchors, [unnamed])[1][0].building) == {"East"}
