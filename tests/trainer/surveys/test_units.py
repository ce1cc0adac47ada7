import json
from dataclasses import replace

import numpy as np
import pytest

from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.engine.model.recipe import Recipe
from stream_app.engine.model.units import FEET, METRES, PIXELS
from stream_app.errors import InputError
from tests.support import json_lines, refusal, verdict_on, wayfix
from trainer.labels.store import LabelStore
from trainer.scoring.evaluation import evaluate
from trainer.surveys.facts import SiteFacts
from trainer.surveys.loading import in_one_system, read_survey
from trainer.training.pipeline import train


@pytest.fixture
def table(tmp_path, survey_scans):
    """One floor's scans, as a long table with these headers and this many metres to a unit."""

    def save(headers, unit_m=1):
        path = tmp_path / f"{len([*tmp_path.iterdir()])}.csv"
        rows = [
            f"{number},{scan['label']['x'] / unit_m},{scan['label']['y'] / unit_m},0,{name},{dbm}"
            for number, scan in enumerate(survey_scans[:150])
            for name, dbm in scan["wifi"].items()
        ]
        path.write_text("\n".join([f"scan,{headers},floor,bssid,rssi", *rows]))
        return path

    return save


@pytest.mark.parametrize(
    ("headers", "name"),
    [
        ("x (ft),y (ft)", "feet"),
        ("X [Feet],Y [Feet]", "feet"),
        ("x_ft,y_ft", "feet"),
        ("XFT,YFT", "feet"),
        ("x (in feet),y", "feet"),
        ("x in feet,y in feet", "feet"),
        ("Easting (ft.),Northing (ft.)", "feet"),
        ("x (in),y (in)", "inches"),
        ("posXmm,posYmm", "millimetres"),
        ("x/cm,y/cm", "centimetres"),
        ("x_m,y_m", "metres"),
        ("pos_x_px,pos_y_px", "pixels"),
        ("x (in building),y (from the door)", None),
        ("x,y", None),
    ],
)
def test_a_header_gives_its_unit(table, headers, name):
    unit = read_survey(table(headers)).unit
    assert (unit and unit.name) == name


def test_a_survey_in_feet_is_answered_in_feet_and_measured_in_metres(table, tmp_path):
    feet, metres, unnamed = (
        table("x (ft),y (ft)", 0.3048),
        table("x (m),y (m)"),
        table("x,y", 0.3048),
    )

    def later(path):
        survey = read_survey(path)
        noise = np.random.default_rng(0).normal(0, 4, len(survey.readings.dbm)).astype(np.float32)
        return replace(survey, readings=replace(survey.readings, dbm=survey.readings.dbm + noise))

    wayfix("train", feet, "--recipe", "paper", "--out", tmp_path / "model")
    engine = Engine(Model.read(tmp_path / "model"))
    usual = evaluate(Engine(train([read_survey(metres)], Recipe.PAPER)), later(metres))
    results = [evaluate(engine, later(path)) for path in (feet, metres, unnamed)]
    assert [one.mean_error_m for one in results] == pytest.approx([results[0].mean_error_m] * 3)
    assert results[0].mean_error_m == pytest.approx(usual.mean_error_m, rel=0.3)
    assert results[0].mean_error * 0.3048 == pytest.approx(results[0].mean_error_m)

    positions = json_lines(wayfix("locate", tmp_path / "model", feet).stdout)
    assert {one["metres_per_unit"] for one in positions} == {0.3048}
    assert np.mean([one["x"] for one in positions]) == pytest.approx(
        read_survey(feet).xy[:, 0].mean(), rel=0.1
    )
    assert "omlox is in metres" in refusal("locate", tmp_path / "model", feet, "--format", "omlox")


def test_pixels_need_their_width(table):
    pixels = table("x (px),y (px)", 0.05)
    assert "--metres-per-unit" in refusal("check", pixels)
    found, usual = (
        json.loads(wayfix("check", *arguments, "--json").stdout)
        for arguments in ([pixels, "--metres-per-unit", 0.05], [table("x,y")])
    )
    assert found["extent_m"] == pytest.approx(usual["extent_m"])
    assert (found["unit"], usual["unit"]) == ("units of 0.05 m", "metres")


def test_files_in_several_units_are_brought_to_the_first(table):
    feet, metres = in_one_system(
        [read_survey(table("x_ft,y_ft", 0.3048)), read_survey(table("x_m,y_m"))], None
    )
    assert metres.unit == FEET
    assert metres.xy == pytest.approx(feet.xy)


@pytest.mark.parametrize(
    ("headers", "crs", "metres_per_unit", "words"),
    [
        (["x (ft),y (m)"], None, None, "give both in one unit"),
        (["x (ft),y (ft)"], None, 1, "drop whichever is wrong"),
        (["x (ft),y (ft)", "x,y"], None, None, "another does not name its unit"),
        (["x (ft),y (ft)"], "EPSG:32633", None, "in feet, and EPSG:32633 is not"),
        (["x,y"], "EPSG:32633", 0.3, "for local coordinates"),
        (["x,y"], None, 0, "above 0"),
        (["x,y"], None, float("nan"), "above 0"),
    ],
)
def test_an_unclear_unit_is_refused(table, headers, crs, metres_per_unit, words):
    with pytest.raises(InputError, match=words):
        in_one_system([read_survey(table(one)) for one in headers], crs, metres_per_unit)


def test_a_system_in_feet_takes_feet_as_they_are(table):
    survey = read_survey(table("x (ft),y (ft)"))
    assert (in_one_system([survey], "EPSG:2263")[0].xy == survey.xy).all()


def test_stored_labels_keep_their_unit(table, tmp_path, paper_model):
    store = LabelStore(tmp_path / "labels", "default")
    with store.locked():
        store.add(read_survey(table("x (ft),y (ft)", 0.3048)), "feet", even_if_removed=False)
    (stored,) = store.imports()
    assert stored.survey.unit == FEET
    frame = paper_model.manifest.frame
    assert frame.unit == METRES
    assert stored.in_frame(frame).survey.xy == pytest.approx(read_survey(table("x,y")).xy)
    with pytest.raises(InputError, match="in pixels, and the site in metres"):
        replace(stored.survey, unit=PIXELS).in_frame(frame)


def test_the_gate_refuses_another_unit(table):
    survey = read_survey(table("x,y"))
    live, candidate = (
        train([survey], Recipe.PAPER, facts=SiteFacts(metres_per_unit=one)) for one in (1, 0.3048)
    )
    (objection,) = verdict_on(None, candidate, live).objections
    assert "in local feet and the live version in local metres" in objection
