"""Ranges and anchors in evaluations, reports and drift."""

import json

import pytest

from stream_app.engine.engine import Engine
from tests.support import survey_of
from trainer.drift.files import of_files
from trainer.scoring.evaluation import evaluate
from trainer.scoring.report import report_files
from trainer.surveys.facts import SiteFacts
from trainer.surveys.files.scan_file import ScanFile
from trainer.surveys.simulated_anchors import as_sightings, with_ranges
from trainer.surveys.simulation import SimulatedSite, SiteLayout, write_json_lines
from trainer.training.pipeline import train

LAYOUT = SiteLayout(floors=1, width_m=16, depth_m=12, access_points_per_floor=7)
SITE = SimulatedSite(LAYOUT)
ANCHORS = SITE.anchors()
SURVEY = [*SITE.survey(scans_per_place=2)]
WALKS = [*SITE.walks(devices=3, scans_each=50)]
FIRST = ANCHORS[0]
MOVED = [FIRST.model_copy(update={"x": FIRST.x + 9, "y": FIRST.y - 7}), *ANCHORS[1:]]


def ranged(scans, anchors=ANCHORS):
    return [*with_ranges(scans, anchors, seed=len(scans), alone=True)]


@pytest.fixture(scope="module")
def surveyed():
    return train([survey_of(ranged(SURVEY))], device="cpu")


@pytest.fixture(scope="module")
def unsurveyed():
    named = FIRST.model_copy(update={"name": "<b>lobby"})
    return train([], facts=SiteFacts(anchors=[named, *ANCHORS[1:]]), device="cpu")


@pytest.fixture
def drift(tmp_path):
    def of(model, records):
        report = of_files(model, [ScanFile(write_json_lines(tmp_path / "a.jsonl", records))], None)
        return report.vanished, report.appeared, report.moved

    return of


def test_drift_names_the_anchor_that_has_gone_come_or_moved(surveyed, drift):
    assert drift(surveyed, ranged(WALKS)) == ([], [], [])
    assert drift(surveyed, ranged(WALKS, MOVED)) == ([], [], [FIRST.name])
    renamed = json.loads(json.dumps(ranged(WALKS)).replace(FIRST.name, "new"))
    assert drift(surveyed, renamed * 3) == ([FIRST.name], ["new"], [])


def test_drift_names_a_receiver_that_has_gone_quiet(unsurveyed, drift):
    sightings = [one for one in as_sightings(WALKS) if one["receiver"] != FIRST.name]
    assert drift(unsurveyed, sightings) == (["<b>lobby"], [], [])


def test_a_report_has_the_learned_anchors_and_names_one_that_is_off(surveyed):
    files = report_files(surveyed, Engine(surveyed), survey_of(ranged(WALKS, MOVED)))
    report = json.loads(files["report.json"])
    assert [(one["x"], one["y"]) for one in report["anchors"]] == [
        pytest.approx((one.x, one.y), abs=2.5) for one in ANCHORS
    ]
    assert f"Ranges to {FIRST.name} do not fit" in " ".join(report["findings"])
    assert f"<b>{report['overall']['error_m']['mean']:.2f}&nbsp;m" in files["index.html"].decode()


def test_an_unsurveyed_models_report_says_so_and_shows_names_as_text(unsurveyed):
    files = report_files(unsurveyed, Engine(unsurveyed), survey_of(WALKS))
    assert json.loads(files["report.json"])["evaluation"]["unsurveyed"]
    page = files["index.html"].decode()
    assert "The model is unsurveyed" in page
    assert "&lt;b&gt;lobby" in page
    assert "The blend" not in page


def test_ranges_that_a_model_cannot_use_are_not_ignored_in_silence(model, walk_scans):
    scans = [scan | {"ranges": dict.fromkeys(scan["wifi"], 3.0)} for scan in walk_scans[:20]]
    assert "ranges are not used" in evaluate(Engine(model), survey_of(scans)).caution()
