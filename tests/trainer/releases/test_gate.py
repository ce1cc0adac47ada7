"""No version that cannot serve its site, or that was refused, goes live without `--force`."""

import json
from dataclasses import replace

import numpy as np
import pytest

from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.manifest import Cell
from stream_app.engine.model.recipe import Recipe
from stream_app.errors import InputError
from tests.support import (
    PLAN,
    half_replaced,
    make_live,
    quick_model,
    refusal,
    relabelled,
    resealed,
    survey_of,
    verdict_on,
    wayfix,
    zoned,
)
from trainer.labels.store import Selection
from trainer.releases import promotion
from trainer.releases.gate.older_survey import forgetting
from trainer.releases.retraining.steps import Retraining
from trainer.surveys.loading import read_survey
from trainer.surveys.simulation import SimulatedSite, write_json_lines
from trainer.training.job import no_progress
from trainer.training.pipeline import train


def objections(candidate, live, scans=None):
    return " ".join(verdict_on(scans, candidate, live).objections)


def with_frame(model, **frame):
    return resealed(model, frame=model.manifest.frame.model_copy(update=frame))


def with_names(model, rename):
    return resealed(model, access_points=[*map(rename, model.access_points())])


@pytest.fixture(scope="module")
def zoned_model(survey_scans):
    return quick_model(zoned(survey_scans))


@pytest.fixture(scope="module")
def other_site():
    """It has the same floors, and the same names for its access points."""
    return quick_model(SimulatedSite(PLAN, seed=9).survey(scans_per_place=1))


@pytest.fixture
def job(settings):
    return Retraining(settings, "default", no_progress)


def test_a_candidates_wide_radius_for_strange_scans_does_not_excuse_it(model, other_site):
    assert "as another site or other coordinates would" in objections(model, other_site)


def test_another_site_or_other_coordinates_are_seen_without_scans(paper_model, other_site):
    live, (x, y) = paper_model, paper_model.manifest.frame.origin
    upside_down = [Cell(one.building, 1 - one.floor) for one in live.manifest.cells]
    for candidate, words in [
        (with_names(live, "other-{}".format), "does not know the access points of floor 0"),
        (with_names(live, lambda name: name + "-" * (name[-2] > "1")), "of floor 0 of building B"),
        (other_site, "own scans"),
        (with_frame(live, origin=(x + 40, y)), "40.0 m away"),
        (with_frame(live, origin=(x + 4, y + 3)), "5.0 m"),
        (with_frame(live, metres_per_unit=(0.3048, 0.3048)), "answers in local feet"),
        (resealed(live, cells=upside_down), "on another floor"),
    ]:
        assert words in objections(candidate, live)


def test_lost_floors_areas_and_zones_are_seen_without_scans(zoned_model, paper_model, survey_scans):
    def without(unwanted):
        return quick_model(one for one in zoned(survey_scans) if not unwanted(one["label"]))

    assert "lost floor 1 of building A, floor 1" in objections(
        without(lambda label: label["floor"]), zoned_model
    )
    assert "lost most of the surveyed area of floor 0 of building A" in objections(
        without(lambda label: label["x"] < 30 and label["floor"] == 0), zoned_model
    )
    assert objections(paper_model, zoned_model) == "it has lost the zones East, West"
    few_zoned = quick_model(zoned(survey_scans[:30]) + survey_scans[30:])
    assert "lost the zones East, West" in objections(few_zoned, zoned_model)


def test_a_fresh_survey_of_a_changed_site_with_a_new_floor_passes(
    paper_model, model, survey_scans, walk_scans
):
    lower = quick_model(one for one in survey_scans if one["label"]["floor"] == 0)
    assert objections(quick_model(map(half_replaced, zoned(walk_scans))), lower) == ""
    assert objections(model, paper_model) == objections(paper_model, model) == ""


def test_a_label_far_from_the_site_cannot_let_a_worse_candidate_through(
    model, paper_model, walk_scans
):
    strayed = survey_of([*walk_scans, relabelled(walk_scans[0], x=5e6, y=0)])
    assert "worse overall" in objections(paper_model, model, strayed)
    verdict = verdict_on(strayed, model, paper_model)
    assert (verdict.scans, verdict.left_out, verdict.objections) == (1000, 1, [])
    assert verdict.live_error_m < 4
    with pytest.raises(InputError, match="in its coordinates"):
        objections(model, paper_model, replace(strayed, xy=strayed.xy + 1000))


def test_a_label_at_null_island_is_held_back_and_the_rest_go_live(
    job, env, registry, survey_scans, walk_scans, tmp_path
):
    def in_degrees(scans):
        return [
            relabelled(one, x=11 + one["label"]["x"] / across, y=48 + one["label"]["y"] / along)
            for one in scans
        ]

    across, along = Frame.around(np.array([[11.0, 48.0]]), "EPSG:4326").metres_per_unit
    survey = write_json_lines(tmp_path / "survey.jsonl", in_degrees(survey_scans))
    new = [*in_degrees(walk_scans), relabelled(walk_scans[0], x=0, y=0)]
    wayfix("train", survey, "--crs", "EPSG:4326", "--recipe", "paper", "--out", tmp_path / "model")
    make_live(registry, "default", Model.read(tmp_path / "model"))
    wayfix("labels", "add", survey, write_json_lines(tmp_path / "new.jsonl", new), env=env)
    done = wayfix("retrain", "--no-kafka", env=env)
    assert "scan 1001 is labelled at (0, 0), 5,4" in done.stdout
    assert "cart-" not in done.stdout + done.stderr
    (listed,) = json.loads(wayfix("labels", "list", "--held-back", "--json", env=env).stdout)
    assert listed["devices"] == {"cart-00": 1}
    assert "Caution" in wayfix("evaluate", tmp_path / "model", survey).stdout
    assert wayfix("labels", "remove", "--held-back", env=env).stdout == "Removed 1 scans.\n"
    assert job.run(gathers=False).outcome == "nothing_new"


def test_a_refusal_outlasts_its_labels_a_prune_and_a_new_publish(
    job, env, settings, registry, model, paper_model, survey, walks, monkeypatch
):
    make_live(registry, "default", model)
    for labels in survey, walks:
        job.store.add(labels, "", even_if_removed=True)
    monkeypatch.setattr(Retraining, "_trained", lambda *_: paper_model)
    assert replace(job, dry_run=True).run(gathers=False).outcome == "refused"
    assert not registry.refusals("default")
    assert job.run(gathers=False).outcome == "refused"
    job.store.remove(Selection())
    assert "worse overall" in refusal("promote", paper_model.version, env=env)
    assert f"{paper_model.version}  refused" in wayfix("versions", env=env).stdout
    live, refused = json.loads(wayfix("versions", "--json", env=env).stdout)
    assert (live["refusal"], refused["refusal"]["live"]) == (None, model.version)

    assert registry.prune("default", keep=0) == [paper_model.version]
    engine = promotion.publish(settings, "default", paper_model)
    with pytest.raises(InputError, match="worse overall"):
        promotion.promote(settings, "default", engine)
    promotion.promote(settings, "default", engine, force=True)
    assert registry.active("default") == paper_model.version


def test_publish_activates_only_through_the_gate(env, registry, model, tmp_path):
    make_live(registry, "default", model)
    (stranger := with_names(model, "other-{}".format)).write(tmp_path / "model")
    done = wayfix("publish", tmp_path / "model", "--activate", env=env, check=False)
    assert (done.returncode, registry.active("default")) == (1, model.version)
    assert "does not know the access points" in done.stderr
    wayfix("publish", tmp_path / "model", "--activate", "--force", env=env)
    assert registry.active("default") == stranger.version


def test_retraining_erases_no_room_and_learns_corrected_ones(
    job, registry, zoned_model, survey, survey_scans, walks
):
    store = job.store
    make_live(registry, "default", zoned_model)
    for labels in survey, walks:
        store.add(labels, "", even_if_removed=True)
    assert "lost the zones East, West" in job.run(gathers=False).detail
    store.remove(Selection(imports=frozenset({store.imports()[1].name})))
    for east in "East", "Ward 4":
        store.correct(survey_of(zoned(survey_scans, east=east)))
        assert job.run(gathers=False).outcome == "promoted"
        assert registry.fetch_live("default").manifest.zones == [east, "West"]
        assert job.run(gathers=False).outcome == "nothing_new"


@pytest.mark.usefixtures("shorter_training")
def test_the_public_surveys_of_two_sites_do_not_replace_each_other(data_dir):
    """Both call their access points ap001, ap002 and so on."""
    tampere, library, later = (
        train([read_survey(data_dir / name)], Recipe.PAPER, device="cpu")
        for name in ("tampere/train.csv.gz", *(f"library/test-month-{n}.csv.gz" for n in (11, 13)))
    )
    assert objections(library, tampere)
    assert objections(tampere, library)
    assert objections(later, library) == ""


def test_the_gate_says_what_is_wrong(model, paper_model, survey, survey_scans, walks):
    def on_walks(candidate, live=model):
        return objections(candidate, live, walks)

    def with_radius(factor):
        weights = model.arrays()["uncertainty.radius_weights"]
        weights[0] += np.log(factor)
        return resealed(model, arrays={"uncertainty.radius_weights": weights})

    assert on_walks(model, live=paper_model) == on_walks(resealed(model, seed=5)) == ""
    assert "worse overall" in on_walks(paper_model)
    assert "its radius holds" in on_walks(with_radius(0.3))
    assert "times as wide" in on_walks(with_radius(3))
    assert "lost floor 1 of building B" in on_walks(quick_model(survey_scans[:312]), paper_model)
    in_cell = [
        one["label"]["building"] == "B" and one["label"]["floor"] == 0 for one in survey_scans
    ]
    bent = quick_model(
        relabelled(one, y=20 - one["label"]["y"]) if bad else one
        for one, bad in zip(survey_scans, in_cell, strict=True)
    )
    assert "much worse on floor 0 of building B" in on_walks(bent, paper_model)
    assert "on floor 0 of building B" in " ".join(
        forgetting(Engine(bent), Engine(paper_model), survey)
    )
