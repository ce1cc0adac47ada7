"""The paper's recipe stands in for either here, since it trains a small site in seconds."""

import asyncio
import json
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from stream_app.engine.engine import Engine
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
)
from trainer.labels.contradictions import contradicting_parts
from trainer.labels.imports import Import
from trainer.labels.imputation import with_imputed_changes
from trainer.labels.screening import ids_of
from trainer.labels.store import Selection
from trainer.releases.regressions import forgetting
from trainer.releases.retraining import Retraining
from trainer.scoring.evaluation import evaluate
from trainer.surveys.simulation import SimulatedSite, write_json_lines
from trainer.surveys.survey import Survey
from trainer.training.job import no_progress


def spoiled(scans, how):
    labels = [scan["label"] for scan in scans]
    changes = {
        "shuffled": [
            {"x": labels[at]["x"], "y": labels[at]["y"]}
            for at in np.random.default_rng(0).permutation(len(scans))
        ],
        "shifted": [{"x": label["x"] + 4, "y": label["y"] - 2} for label in labels],
        "other floor": [{"floor": 1 - label["floor"]} for label in labels],
        "unknown floor": [{"floor": label["floor"] + 5} for label in labels],
    }[how]
    return [relabelled(scan, **change) for scan, change in zip(scans, changes, strict=True)]


def held_back(scans, model, older):
    """Which are trusted, and the findings."""
    batch = Import("new", "", datetime.now(UTC), survey_of(scans))
    found = contradicting_parts(batch, Engine(model), older)
    return ~np.isin(batch.survey.ids, ids_of(found)), found


@pytest.fixture(scope="module")
def changed_site():
    """New labels and test scans, after half of the access points were replaced."""
    site = SimulatedSite(PLAN, seed=0)
    scans = [*map(half_replaced, site.walks(devices=60, scans_each=40))][1000:]
    return scans[:1100], scans[1100:]


@pytest.fixture
def job(settings, registry, paper_model, survey):
    make_live(registry, "default", paper_model)
    job = Retraining(settings, "default", no_progress)
    job.store.add(survey, "first", even_if_removed=True)
    return job


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("shuffled", "scattered"),
        ("shifted", "to one side"),
        ("other floor", "on another floor"),
        ("unknown floor", "sound just like"),
    ],
)
def test_bad_labels_are_held_back_and_named(model, survey, walk_scans, how, words):
    trusted, found = held_back(spoiled(walk_scans, how), model, survey)
    assert not trusted.any()
    assert words in str(found[0])


def test_one_bad_device_is_held_back_alone(model, survey, walk_scans):
    trusted, (found,) = held_back(
        spoiled(walk_scans[:40], "shifted") + walk_scans[40:], model, survey
    )
    assert trusted.tolist() == [False] * 40 + [True] * 960
    assert "from one device" in found.why
    assert "cart-00" not in str(found)


def test_the_live_versions_own_answers_are_held_back(model, survey, walks, walk_scans):
    engine = Engine(model)
    answers = engine.locate(walks.readings_for(engine.access_points)).xy.tolist()
    copies = [relabelled(scan, x=x, y=y) for scan, (x, y) in zip(walk_scans, answers, strict=True)]
    assert "own answers" in held_back(copies, model, survey)[1][0].why


def test_a_changed_site_and_a_new_floor_are_trusted(model, survey, survey_scans, changed_site):
    assert held_back(changed_site[0], model, survey)[0].all()
    lower, upper = (
        [one for one in survey_scans if one["label"]["floor"] == floor] for floor in (0, 1)
    )
    assert held_back(upper, quick_model(lower), survey_of(lower))[0].all()


def test_the_gate_says_what_is_wrong(model, paper_model, survey, survey_scans, walks):
    def objections(candidate, live=model):
        return " ".join(verdict_on(walks, candidate, live).objections)

    def with_radius(factor):
        weights = model.arrays()["blend.for_radius"]
        weights[0] += np.log(factor)
        return resealed(model, arrays={"blend.for_radius": weights})

    assert objections(model, live=paper_model) == objections(resealed(model, seed=5)) == ""
    assert "worse overall" in objections(paper_model)
    assert "its radius holds" in objections(with_radius(0.3))
    assert "times as wide" in objections(with_radius(3))
    assert "lost floor 1 of building B" in objections(quick_model(survey_scans[:312]), paper_model)
    in_cell = [
        one["label"]["building"] == "B" and one["label"]["floor"] == 0 for one in survey_scans
    ]
    bent = quick_model(
        relabelled(one, y=20 - one["label"]["y"]) if bad else one
        for one, bad in zip(survey_scans, in_cell, strict=True)
    )
    assert "much worse on floor 0 of building B" in objections(bent, paper_model)
    assert "on floor 0 of building B" in " ".join(
        forgetting(Engine(bent), Engine(paper_model), survey)
    )


async def test_labels_from_kafka_make_a_better_live_version(
    job, env, settings, stream, registry, paper_model, survey, changed_site, tmp_path
):
    def retrain(*options):
        done = wayfix("retrain", "--json", *options, env=env, check=False)
        return done.returncode, json.loads(done.stdout)

    labels, test = changed_site
    new = write_json_lines(
        tmp_path / "new.jsonl", [*labels, *labels[:9], {"device_id": "a", "wifi": {}}]
    )
    wayfix("replay", new, "--labels", env=env)
    dry = await asyncio.to_thread(replace(job, dry_run=True).run, gathers=True)
    assert (dry.outcome, len(job.store.imports()), len(registry.versions("default"))) == (
        "promoted",
        1,
        1,
    )

    code, result = await asyncio.to_thread(retrain)
    assert (code, result["outcome"], result["new_scans"]) == (0, "promoted", len(labels))
    assert result["candidate"] == registry.active("default") == dry.candidate
    live = registry.fetch_live("default")
    assert any(name.endswith("-new") for name in live.access_points())
    verdict = verdict_on(survey_of(test), live, paper_model)
    assert verdict.candidate_error_m < 0.8 * verdict.live_error_m
    assert evaluate(Engine(live), survey).used_for == "training"
    report = json.loads(registry.report("default", live.version)["report.json"])
    assert report["evaluation"]["scans"] == result["gate"]["scans"]
    assert len(live.survey_arrays()["ids"]) == 1248 + len(labels) - result["gate"]["scans"]
    await stream.expect(dead_letters=1)
    assert (stream.dead_letters[0]["topic"], stream.dead_letters[0]["reason"]) == (
        settings.labels,
        "schema",
    )

    assert retrain()[0] == 4
    job.store.add(survey_of(spoiled(test, "other floor")), "bad", even_if_removed=True)
    code, result = retrain()
    assert (code, result["outcome"], registry.active("default")) == (3, "refused", live.version)
    assert job.store.imports()[-1].name in result["held_back"][0]
    code, result = retrain("--site", "elsewhere")
    assert (code, result["outcome"]) == (1, "failed")


@pytest.mark.usefixtures("stream")
async def test_labels_that_never_reached_the_disk_are_read_again(job, env, walks_file, monkeypatch):
    wayfix("replay", walks_file, "--labels", env=env)
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", lambda _: (_ for _ in ()).throw(OSError("full")))
        with pytest.raises(OSError, match="full"):
            await asyncio.to_thread(job.run, gathers=True)
    assert (await asyncio.to_thread(job.run, gathers=True)).new_scans == 1000


def test_it_needs_the_live_versions_labels_unless_they_were_removed_on_purpose(
    job, registry, paper_model
):
    assert job.run(gathers=False).outcome == "nothing_new"
    job.store.remove(Selection(devices=frozenset({"surveyor-2"})))
    assert job.run(gathers=False).outcome == "promoted"
    assert len(registry.fetch_live("default").survey_arrays()["ids"]) == 832
    assert registry.roll_back("default") == paper_model.version
    assert job.run(gathers=False).outcome == "nothing_new"
    next(job.store.folder.glob("imports/*")).unlink()
    with pytest.raises(InputError, match="832 of the 1,248 scans"):
        job.run(gathers=False)


def test_promote_gates_on_stored_labels_and_says_when_there_are_none(
    job, env, registry, model, paper_model, walks
):
    registry.publish("default", model)
    assert "no scans to gate on" in wayfix("promote", model.version, env=env).stderr
    job.store.add(walks, "walks", even_if_removed=True)
    assert "worse overall" in refusal("promote", paper_model.version, env=env)
    assert registry.active("default") == model.version


def test_older_scans_gain_the_access_points_that_came_and_lose_those_that_went(
    model, survey, walks, changed_site
):
    frame, later = model.manifest.frame, survey_of(changed_site[0])
    assert (
        with_imputed_changes([survey, walks], frame).digest()
        == Survey.joined([survey, walks]).digest()
    )
    both = with_imputed_changes([survey, later], frame)
    updated = both.take(np.arange(len(survey)))
    renamed = np.array([name.endswith("-new") for name in updated.access_points.names])
    has_new = np.bincount(updated.readings.rows, renamed[updated.readings.columns]) > 0
    assert 0.6 < has_new.mean() < 0.8
    # A borrowed reading is near what the replaced access point gave at that very spot.
    borrowed = updated.readings.keep(renamed[updated.readings.columns])
    columns = survey.access_points.columns(
        name.removesuffix("-new") for name in updated.access_points.names
    )
    dense = np.full((len(survey), len(survey.access_points)), np.nan)
    dense[survey.readings.rows, survey.readings.columns] = survey.readings.dbm
    assert np.nanmedian(np.abs(dense[borrowed.rows, columns[borrowed.columns]] - borrowed.dbm)) < 4
    assert both.take(np.arange(len(survey), len(both))).digest() == later.digest()
