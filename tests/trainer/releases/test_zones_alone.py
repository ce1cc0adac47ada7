"""A site with room names and no coordinates: scoring it, screening its labels, and its gate."""

import json
import re
from datetime import UTC, datetime

import numpy as np
import pytest

from stream_app.engine.engine import Engine
from stream_app.errors import InputError
from stream_app.registry.site_plan import SitePlan
from tests.forks import train_briefly
from tests.support import make_live, quick_model, refusal, relabelled, survey_of, verdict_on, wayfix
from trainer.commands.drift_text import describe_drift
from trainer.commands.summaries import (
    describe_scores,
    describe_survey,
    describe_tuning,
)
from trainer.drift.files import of_files
from trainer.healing.steps import bridged
from trainer.labels import zone_contradictions
from trainer.labels.imports import Import
from trainer.releases.gate.zone_regressions import PairedZones
from trainer.releases.retraining.gate_scans import set_aside
from trainer.releases.retraining.steps import Retraining
from trainer.scoring.assessment import Assessment
from trainer.scoring.report import report_files
from trainer.scoring.report.plans import DrawnPlans
from trainer.scoring.zone_evaluation import evaluate_zones
from trainer.surveys.checking import check
from trainer.surveys.files.options import NO_OPTIONS
from trainer.surveys.files.scan_file import ScanFile
from trainer.surveys.simulation import SimulatedSite, SiteLayout, write_json_lines
from trainer.training.job import no_progress
from trainer.training.pipeline import train

CORNERS = {"Kitchen": (0, 0), "Office": (16, 0), "Store": (32, 0), "<b>Lab": (16, 16)}
NEW_CORNERS = {"Yard": (40, 16)}
SWAP = {"Kitchen": "Office", "Office": "Kitchen"}


def visits(seed, corners=CORNERS, rounds=2):
    """Each round is another device's, with 15 scans in each room."""
    site = SimulatedSite(SiteLayout(floors=1, width_m=48, depth_m=24))
    rng, found = np.random.default_rng(seed), []
    for round_ in range(rounds):
        for zone, corner in corners.items():
            for scan in site.along(f"tag-{seed}-{round_}", corner + rng.uniform(1, 7, (15, 2))):
                found.append(relabelled(scan, zone=zone) | {"time": 1.8e9 + 2 * len(found)})
    return found


def alone(scans, renamed=None):
    zones = (scan["label"]["zone"] for scan in scans)
    return [
        scan | {"label": {"zone": (renamed or {}).get(zone, zone)}}
        for scan, zone in zip(scans, zones, strict=True)
    ]


FIRST, LATER, YARD = alone(visits(0, rounds=3)), alone(visits(1)), alone(visits(2, NEW_CORNERS))


@pytest.fixture(scope="module")
def rooms():
    with pytest.MonkeyPatch.context() as patch:
        train_briefly(patch.setattr)
        return train([survey_of(FIRST)], device="cpu")


@pytest.fixture
def job(settings, registry, rooms, brief_training):  # noqa: ARG001
    make_live(registry, "default", rooms)
    job = Retraining(settings, "default", no_progress)
    job.store.add(survey_of(FIRST), "first", even_if_removed=True)
    return job


def test_no_fix_and_unsurveyed_zones_count_as_wrong(rooms):
    strange = [scan | {"wifi": {"new-1": -50, "new-2": -60}} for scan in LATER[:10]]
    plain = evaluate_zones(Engine(rooms), survey_of(LATER))
    assert plain.zone_accuracy > 0.9
    assert sum(band.scans for band in plain.confidence_bands) == round(120 * plain.located_share)
    gap = abs(plain.mean_zone_confidence - plain.located_zone_accuracy)
    assert gap - 1e-9 <= plain.calibration_error < 0.2
    mixed = evaluate_zones(Engine(rooms), survey_of(LATER + strange + YARD))
    assert mixed.zone_accuracy == pytest.approx(plain.zone_accuracy * 120 / 160)
    assert (mixed.unsurveyed, mixed.no_fix_share >= 10 / 160) == (30, True)
    assert "flatters" in evaluate_zones(Engine(rooms), survey_of(FIRST)).caution()


def test_the_commands_say_nothing_of_metres(rooms, tmp_path):
    rooms.write(model := tmp_path / "model")
    file = write_json_lines(tmp_path / "later.jsonl", LATER)
    said = {
        "Right zone": wayfix("evaluate", model, file).stdout,
        "of zones right": describe_tuning(rooms.manifest),
        "no_fix": describe_drift(of_files(rooms, [ScanFile(file, NO_OPTIONS)], None)),
        "zones alone": describe_survey(check({}, survey_of(LATER))),
    }
    for words, text in said.items():
        assert words in text
        assert not re.search(r"\d m\b|nan|9999", text)
    assert "has zones alone" in refusal("compare", file, file, "--out", tmp_path / "compared")


def test_the_report_names_what_is_confused_and_draws_the_zones(rooms, page, tmp_path):
    scans = survey_of(alone(visits(1), {"Store": "Kitchen"}) + YARD)
    zones = [
        {"name": name, "floor": 0, "outline": [(x, y), (x + 8, y), (x + 8, y + 8), (x, y + 8)]}
        for name, (x, y) in CORNERS.items()
    ]
    files = report_files(rooms, Engine(rooms), scans, DrawnPlans(SitePlan(zones=zones)))
    report = json.loads(files["report.json"])
    assert {"zone": "Kitchen", "taken_for": "Store"}.items() <= report["confusions"][0].items()
    yard, kitchen = report["weak_zones"][:2]
    assert (yard["zone"], yard["advice"]) == ("Yard", "It is not in the survey: survey it.")
    assert (kitchen["zone"], "taken for Store" in kitchen["advice"]) == ("Kitchen", True)
    assert not any(b"tag-" in content for content in files.values())
    (tmp_path / "index.html").write_bytes(files["index.html"])
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto((tmp_path / "index.html").as_uri())
    text = page.inner_text("body")
    assert all(finding in text for finding in report["findings"])
    assert not re.search(r"\d\sm\b|metre|\bnan\b|None", text)
    assert sorted(page.locator(".map span").all_inner_texts()) == sorted(CORNERS)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_the_assessment_has_zones_and_no_metres(rooms):
    found = Assessment.of(rooms, plan=SitePlan(zones=[{"name": "Attic"}, {"name": "Office"}]))
    assert (found.mean_error_m, found.p90_error_m, found.floor_accuracy) == (None, None, None)
    assert found.zone_accuracy > 0.8
    assert (found.survey_next[0].zone, found.survey_next[0].x) == ("Attic", None)


def test_retraining_holds_back_swapped_names_and_learns_a_new_room(job, registry, rooms):
    job.store.add(survey_of(alone(visits(3), SWAP)[:30]), "swapped", even_if_removed=True)
    result = job.run(gathers=False)
    assert (result.outcome, registry.active("default")) == ("refused", rooms.version)
    assert re.search("labelled Kitchen, .* sound just like Office", result.held_back[0])

    job.store.add(survey_of(LATER + YARD), "later", even_if_removed=True)
    assert not np.isin(set_aside(survey_of(LATER + YARD), Engine(rooms)), survey_of(YARD).ids).any()
    result = job.run(gathers=False)
    assert (result.outcome, len(result.held_back)) == ("promoted", 2)
    assert result.gate.candidate_zone_accuracy > 0.8
    assert "of zones right" in describe_scores(registry.versions("default")[-1].scores)
    assert "Yard" in registry.fetch_live("default").manifest.zones
    report = json.loads(registry.report("default", result.candidate)["report.json"])
    assert report["evaluation"]["scans"] == result.gate.scans


def test_shuffled_names_are_held_back_where_no_one_answer_is_sure(rooms, monkeypatch):
    monkeypatch.setattr(zone_contradictions, "SURE", 2)
    monkeypatch.setattr(zone_contradictions, "FEWEST_ZONES", len(CORNERS))
    turned = dict(zip(CORNERS, np.roll([*CORNERS], 1).tolist(), strict=True))
    honest, wrong = (
        zone_contradictions.contradicting_zones(
            Import("new", "", datetime.now(UTC), survey_of(scans)), Engine(rooms), None, {}
        )
        for scans in (LATER, alone(LATER, turned))
    )
    assert (honest, len(wrong[0].ids)) == ([], len(LATER))
    assert "agree with the live version" in wrong[0].why


@pytest.mark.usefixtures("brief_training")
def test_the_gate_refuses_swapped_names_unless_they_were_corrected_so(rooms):
    swapped = train([survey_of(alone(FIRST, SWAP))], device="cpu")
    objections = " ".join(verdict_on(survey_of(LATER), swapped, rooms).objections)
    assert re.search("worse overall.*much worse in Kitchen.*Office.*its calibration", objections)
    scans = survey_of(alone(LATER, SWAP))
    assert PairedZones.of(Engine(swapped), Engine(rooms), scans, SWAP).regressions() == []
    with pytest.raises(InputError, match="No scan to gate on is from a zone"):
        verdict_on(survey_of(YARD), rooms, rooms)


def test_a_site_may_gain_coordinates_if_it_keeps_its_zones_and_may_not_lose_them(job, rooms):
    placed = visits(4, rounds=1)
    assert verdict_on(None, quick_model(placed[15:]), rooms).objections == [
        "it has lost the zones Kitchen"
    ]
    job.store.add(survey_of(placed), "placed", even_if_removed=True)
    result = job.run(gathers=False)
    assert (result.outcome, result.assessment.mean_error_m > 0) == ("promoted", True)
    assert "zones alone" in verdict_on(None, rooms, quick_model(placed)).objections[0]
    job.store.add(survey_of(YARD), "picked", even_if_removed=True)
    (held,) = job.run(gathers=False).held_back
    assert "30 scans" in held
    assert "needs coordinates" in held


def test_a_new_access_point_is_imputed_only_to_the_zone_that_heard_it():
    kitchen = [scan | {"wifi": scan["wifi"] | {"new": -50}} for scan in LATER[:15] + LATER[60:75]]
    first = survey_of(FIRST)
    survey = bridged([first, survey_of(kitchen)], first.frame())
    is_new = survey.readings.columns == survey.access_points.columns(["new"])[0]
    scans = survey.readings.rows[is_new]
    assert set(survey.zone[scans]) == {"Kitchen"}
    assert (scans < len(first)).sum() > 20
