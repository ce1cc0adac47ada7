import json
import re
from base64 import b64decode
from collections import Counter

import numpy as np
import pytest

from stream_app.engine.engine import Engine
from stream_app.engine.model.recipe import Recipe
from tests.support import PLAN, relabelled, survey_of, wayfix
from trainer.scoring.comparison.running import leaky_split
from trainer.scoring.evaluation import evaluate
from trainer.scoring.report import report_files
from trainer.surveys.loading import read_survey
from trainer.training.pipeline import train
from trainer.training.record import cell_statistics

NAME = "<script>alert('$x^$')</script>"
LINES_OF_EACH_NUMBER = r"""() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), found = [];
  while (texts.nextNode())
    for (const match of texts.currentNode.data.matchAll(/-?\d[\d,.]*(%|\s(m|ms|MB)\b)?/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, match.index);
      range.setEnd(texts.currentNode, match.index + match[0].length);
      found.push([match[0], new Set([...range.getClientRects()].map((box) => box.top)).size]);
    }
  return found;
}"""


def test_the_figures_agree_with_evaluate_and_the_blends_chosen_point(
    model, model_folder, walks, walks_file, tmp_path
):
    wayfix("report", model_folder, walks_file, "--out", tmp_path)
    report, mean_m = (
        json.loads((tmp_path / "report.json").read_text()),
        evaluate(Engine(model), walks).mean_error_m,
    )
    low, high = report["intervals_m"]["mean"]
    assert low < report["overall"]["error_m"]["mean"] == pytest.approx(mean_m, abs=1e-3)
    assert report["overall"]["error_m"]["mean"] < high
    blend = report["blend"]
    row, column = (
        axis["values"].index(axis["chosen"]) for axis in (blend["rows"], blend["columns"])
    )
    assert blend["grid_m"][row][column]["mean"] == pytest.approx(mean_m, abs=1e-3)
    assert (
        np.sum(report["confusion"]["counts"]) + sum(report["confusion"]["no_fix"])
        == sum(cell["scans"] for cell in report["cells"])
        == 1000
    )
    assert [*report["losses"]] == ["place", "cell", "coordinates", "expected error"]


def test_a_hole_in_the_survey_is_where_it_says_to_go(survey_scans, walks):
    def in_hole(label):
        return label["building"] == "A" and label["x"] < 14

    model = train(
        [survey_of(one for one in survey_scans if not in_hole(one["label"]))],
        Recipe.PAPER,
        device="cpu",
    )
    first = json.loads(report_files(model, Engine(model), walks)["report.json"])["weak_spots"][0]
    assert in_hole(first)
    assert "add places here" in first["advice"]


def test_a_tiny_surveys_page_shows_its_pictures_and_its_names_as_text(survey_scans, page, tmp_path):
    scans = [
        relabelled(scan, building=NAME) | {"device_type": f"<b>{n % 2}"}
        for n, scan in enumerate(survey_scans[:40])
    ]
    model = train([survey_of(scans[:30])], Recipe.PAPER, device="cpu")
    (tmp_path / "index.html").write_bytes(
        report_files(model, Engine(model), survey_of(scans[30:]))["index.html"]
    )
    page.goto((tmp_path / "index.html").as_uri())
    assert f"building {NAME}" in page.inner_text("body")
    assert "<b>1" in page.inner_text("body")
    assert page.locator("script").count() == 0
    assert page.evaluate(
        "document.images.length >= 5 && [...document.images].every(one => one.naturalWidth)"
    )


def test_ujiindoorlocs_cells_and_split_are_the_papers(data_dir):
    survey = read_survey(data_dir / "ujiindoorloc/trainingData.csv.gz")
    cells = cell_statistics(survey)
    assert [cell.scans for cell in cells] == [
        1059,
        1356,
        1443,
        1391,
        1368,
        1484,
        1396,
        948,
        1942,
        2162,
        1577,
        2709,
        1102,
    ]
    assert (cells[0].mean_readings, cells[0].mean_dbm, cells[0].std_dbm) == (13.36, -76.96, 12.68)
    assert cells[0].pair_distance_db == pytest.approx(123.6, rel=0.01)
    assert [*map(len, leaky_split(survey, seed=0))] == [15_949, 3988]


def test_a_report_names_no_device(paper_model, walks):
    files = report_files(paper_model, Engine(paper_model), walks.take(np.arange(120)))
    assert len(json.loads(files["report.json"])["device_types"]) == 3
    assert not any(b"cart-" in content for content in files.values())


@pytest.fixture(scope="module")
def failing(model, walk_scans):
    """A report on scans of which one floor's, and one corner's, know no access point."""

    def kind(label):
        if (label["building"], label["floor"]) == ("B", 1):
            return "floor"
        return "corner" if label["building"] == "A" and label["x"] < 8 and label["y"] < 8 else None

    kinds = [kind(scan["label"]) for scan in walk_scans]
    scans = [
        scan | {"wifi": {"new-1": -50, "new-2": -60}} if kind else scan
        for scan, kind in zip(walk_scans, kinds, strict=True)
    ]
    survey = survey_of(scans)
    survey.xy[survey.cell == 2, 1] += 6  # So that one floor is weak, too.
    return Counter(kinds), report_files(model, Engine(model), survey)


def test_scans_with_no_fix_are_counted_and_lead_the_advice(failing):
    counts, files = failing
    report = json.loads(files["report.json"])
    assert (
        report["findings"][0] == f"All {counts['floor']} scans on floor 1 of building B get no fix."
    )
    assert not any("No scan here" in finding for finding in report["findings"])
    for parts in report["cells"], report["floors"], report["device_types"], [report["overall"]]:
        assert sum(part["scans"] for part in parts) == 1000
        assert sum(part["no_fix"] for part in parts) == sum(report["confusion"]["no_fix"])
    assert report["overall"]["no_fix"] >= counts["floor"] + counts["corner"]
    assert report["cells"][-1]["error_m"]["mean"] is None

    floor, corner, *_ = report["weak_spots"]
    assert (floor["building"], floor["floor"], floor["no_fix"]) == ("B", 1, counts["floor"])
    assert "under two known access points" in floor["advice"]
    assert (corner["building"], corner["x"] < 8, corner["y"] < 8) == ("A", True, True)


def test_a_picture_has_the_coordinates_of_its_advice(failing):
    _, files = failing
    spot = json.loads(files["report.json"])["weak_spots"][0]
    picture = re.search(rb'floor 1 of building B" src="[^,]*,([^"]*)"', files["index.html"])[1]
    ticks = re.findall(r'id="xtick_.*?>([\d.]+)</text>', b64decode(picture).decode(), re.DOTALL)
    assert spot["x"] > PLAN.width_m < float(ticks[0]) < spot["x"] < float(ticks[-1])


def test_no_number_breaks_across_lines_on_a_phone(failing, page, tmp_path):
    (tmp_path / "index.html").write_bytes(failing[1]["index.html"])
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto((tmp_path / "index.html").as_uri())
    lines = page.evaluate(LINES_OF_EACH_NUMBER)
    assert len(lines) > 200
    assert [number for number, count in lines if count > 1] == []
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert not re.search(r"\bnan\b|None", page.inner_text("body"))


def test_the_page_says_what_the_json_says(failing, page, tmp_path):
    (tmp_path / "index.html").write_bytes(failing[1]["index.html"])
    page.goto((tmp_path / "index.html").as_uri())
    report, text = json.loads(failing[1]["report.json"]), page.inner_text("body")
    sentences = [*report["findings"], *(spot["advice"] for spot in report["weak_spots"])]
    assert any(re.search(r"\d m\b", sentence) for sentence in sentences)
    assert [sentence for sentence in sentences if sentence not in text] == []
