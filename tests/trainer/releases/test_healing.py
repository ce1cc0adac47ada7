"""Retraining heals a site from its sample, once for each change.

The paper's recipe stands in wherever the recipe is not the point, since it trains in a second.
"""

import asyncio
import json
from dataclasses import replace

import numpy as np
import pytest

from stream_app.engine.engine import Engine
from stream_app.engine.model.recipe import Recipe
from stream_app.errors import InputError
from tests.changing import (
    OLDER,
    SITE,
    SURVEY,
    WALKS,
    after,
    misplaced,
    new_name,
    renamed,
    rightly_healed,
    sample,
    traffic,
)
from tests.forks import train_for_less
from tests.support import eventually, make_live, survey_of, wayfix
from trainer.healing.record import Healing
from trainer.releases import promotion
from trainer.releases.backup import export_to, import_from
from trainer.releases.live_site import LiveSite
from trainer.releases.retraining import site_healing
from trainer.releases.retraining.steps import Retraining
from trainer.releases.retraining.training_sets import TrainingSet
from trainer.scoring.predictions import Predictions
from trainer.scoring.report import report_files
from trainer.surveys.facts import NO_FACTS
from trainer.surveys.simulation import write_json_lines
from trainer.training.job import no_progress
from trainer.training.pipeline import train


def error_m(model, thirds):
    return Predictions.of(Engine(model), survey_of([*after(thirds, WALKS[::4])])).error_m.mean()


@pytest.fixture
def job(settings, registry, first):
    make_live(registry, "default", first)
    job = Retraining(settings, "default", no_progress)
    job.store.add(OLDER, "survey", even_if_removed=True)
    return job


def run(job, **options):
    return replace(job, **options).run(gathers=False)


@pytest.mark.usefixtures("shorter_training")
async def test_changed_access_points_lead_through_drift_to_a_healed_live_version(
    env, registry, stream, start_worker, tmp_path
):
    def command(*words, code=0):
        done = wayfix(*words, "--json", env=env, check=False, prepare=train_for_less)
        assert done.returncode == code, done.stderr
        return json.loads(done.stdout)

    make_live(registry, "default", live := train([OLDER], device="cpu"))
    wayfix("labels", "add", write_json_lines(tmp_path / "survey.jsonl", SURVEY), env=env)
    wayfix(
        "fixed-tags", "add", "door", "--x", 5, "--y", 5, "--floor", 0, "--building", "A", env=env
    )
    worker = await start_worker().ready()
    door = ({"device_id": "door", "wifi": SITE.wifi_at(5, 5)} for _ in range(10))
    await stream.send(*(sent := [*traffic(thirds=2), *after(2, door)]))
    await stream.expect(positions=len(sent))
    await asyncio.to_thread(eventually, lambda: command("drift")["advice"]["action"] == "retrain")

    result = await asyncio.to_thread(command, "retrain")
    healed = registry.fetch_live("default")
    assert (result["outcome"], result["candidate"]) == ("promoted", healed.version)
    assert healed.manifest.recipe is Recipe.DEFAULT
    assert result["gate"]["scans"] == 0 < result["gate"]["recent"]["changed_alone"]["scans"]
    assert len(result["healed"]["replaced"]) + len(result["healed"]["new"]) >= 20
    assert registry.history("default")[-1].why.startswith("healed (access points: ")
    assert "with no labels" in result["detail"]
    assert "at 1 fixed tag" in result["detail"]
    assert "healing" in result["assessment"]["measured_on"]

    await worker.serves(healed)
    scans = [*after(2, WALKS[::4])]
    await stream.send(
        *({"device_id": f"{at}", "wifi": one["wifi"]} for at, one in enumerate(scans))
    )
    await stream.expect(positions=len(sent) + len(scans))
    positions = stream.positions[len(sent) :]
    assert {(one["model"], one["status"]) for one in positions} == {(healed.version, "located")}
    labels = (scans[int(one["device_id"])]["label"] for one in positions)
    errors = [
        np.hypot(at["x"] - one["x"], at["y"] - one["y"])
        for at, one in zip(labels, positions, strict=True)
    ]
    assert np.mean(errors) < min(1.3 * error_m(live, 0), 0.7 * error_m(live, 2))
    assert command("retrain", code=4)["healed"] is None


def test_waves_add_up_and_outlast_a_backup_and_a_rollback(job, settings, registry, first, tmp_path):
    sample(settings, traffic(0, days_ago=(7, 6), walks=WALKS[:800]))
    assert run(job).outcome == "nothing_new"
    sample(settings, traffic(1, days_ago=(5, 4)))
    assert run(job, heals=False).outcome == "nothing_new"
    assert run(job).outcome == "promoted"
    assert run(job).outcome == "nothing_new"

    export_to(tmp_path, settings, None)
    registry.retire("default", "")
    registry.erase("default")
    import_from(tmp_path, settings, None)
    sample(settings, traffic(2, days_ago=(3, 2)))
    second = run(job)
    assert second.outcome == "promoted", second.detail
    assert len(Healing.of(live := registry.fetch_live("default")).rounds) == 2
    assert error_m(live, 2) < 1.4 * error_m(first, 0) < error_m(first, 2)

    registry.roll_back("default")
    registry.roll_back("default")
    held = run(job)
    assert (held.outcome, "was rolled back" in held.detail) == ("nothing_new", True)
    assert len(registry.versions("default")) == 3
    assert run(job, heals=True, dry_run=True).outcome == "promoted"


def test_labels_from_before_or_after_a_healing_do_not_undo_it(job, first):
    model = renamed(first, lambda name: new_name(name, 1))
    job.store.add(survey_of([*after(1, WALKS[-200:])]), "after", even_if_removed=True)
    job.store.add(survey_of(WALKS[:600]), "before", even_if_removed=True)
    live = LiveSite.of(model, Engine(model), imports := job.store.imports(), (), None)
    assert "after" in {one.source for one in live.screened.newer}
    for added in imports, imports[::2]:
        (survey,) = TrainingSet.following(live, added, NO_FACTS, live.healing).surveys
        healed = survey.take(np.flatnonzero(np.isin(survey.ids, OLDER.ids)))
        assert {*healed.heard()} == {new_name(name, 1) for name in OLDER.heard()}


def test_the_report_says_what_was_healed(first):
    model = renamed(first, lambda name: new_name(name, 1))
    page = report_files(model, Engine(model), survey_of([*after(1, WALKS[:40])]))["index.html"]
    assert b"Healing 1 (access points: 11 replaced)" in page


def test_it_can_start_again_from_the_labels(job, settings, registry, first):
    make_live(
        registry, "default", wrong := renamed(first, lambda name: name + "-x" * (name[-1] == "1"))
    )
    sample(settings, traffic(1))
    assert run(job, from_labels=True).outcome == "promoted"
    (only,) = Healing.of(registry.fetch_live("default")).rounds
    assert only not in Healing.of(wrong).rounds


@pytest.mark.usefixtures("brief_training")
def test_a_site_of_zones_alone_heals(settings, registry):
    scans = [
        scan | {"label": {"zone": f"{scan['label']['floor']} {scan['label']['x'] // 16}"}}
        for scan in SURVEY
    ]
    make_live(registry, "default", train([survey_of(scans)], device="cpu"))
    job = Retraining(settings, "default", no_progress)
    job.store.add(survey_of(scans), "survey", even_if_removed=True)
    sample(settings, traffic(1))
    result = run(job)
    assert result.outcome == "promoted", result.detail
    assert result.gate.recent.changed_alone.share > 0.7


def test_a_refused_healing_waits_for_more_evidence_and_holds_no_labels_up(
    job, settings, registry, monkeypatch
):
    def wrongly(survey, *_):
        right = rightly_healed(lambda name: new_name(name, 1), survey)
        return right._replace(survey=misplaced(right.survey, "other floor"))

    monkeypatch.setattr(site_healing, "heal", wrongly)
    sample(settings, traffic(1, days_ago=(5, 4), walks=WALKS[:600]))
    refused = run(job)
    assert (refused.outcome, len(refused.healed.replaced)) == ("refused", 11)
    assert "another floor" in refused.detail
    sample(settings, traffic(1, days_ago=(3,), walks=WALKS[600:800]))
    assert "was refused" in run(job).detail
    assert len(registry.versions("default")) == 2

    sample(settings, traffic(1, days_ago=(2, 1), walks=WALKS[800:]))
    job.store.add(survey_of(WALKS[:120]), "walks", even_if_removed=True)
    result = run(job, denied=["nobody"])
    assert (result.outcome, result.healed, result.held_back) == ("promoted", None, [])
    assert len(registry.refusals("default")) == 2


def test_a_model_that_was_healed_offline_goes_live_and_an_unhealed_one_cannot_follow(
    job, settings, registry, first
):
    def promote(model):
        return promotion.promote(settings, "default", promotion.publish(settings, "default", model))

    job.store.add(survey_of(WALKS[:400]), "from before the change", even_if_removed=True)
    sample(settings, traffic(0, walks=WALKS[:400]))
    assert "no scans to gate on" in promote(renamed(first, lambda name: new_name(name, 3)))
    registry.roll_back("default")
    sample(settings, traffic(1, walks=WALKS[400:]))
    assert "with no labels" in promote(renamed(first, lambda name: new_name(name, 1)))
    with pytest.raises(InputError, match=r"it knows \d\d% of recent readings"):
        promote(first)
