"""The paper's recipe stands in for either here, since it trains a small site in seconds."""

import asyncio
import json
from dataclasses import replace

import pytest

from stream_app.engine.engine import Engine
from stream_app.errors import InputError
from tests.support import (
    make_live,
    refusal,
    spoiled,
    survey_of,
    verdict_on,
    wayfix,
)
from trainer.labels.store import Selection
from trainer.releases.retraining.steps import Retraining
from trainer.scoring.evaluation import evaluate
from trainer.surveys.simulation import write_json_lines
from trainer.training.job import no_progress


@pytest.fixture
def job(settings, registry, paper_model, survey):
    make_live(registry, "default", paper_model)
    job = Retraining(settings, "default", no_progress)
    job.store.add(survey, "first", even_if_removed=True)
    return job


async def test_labels_from_kafka_make_a_better_live_version(
    job, env, settings, stream, registry, paper_model, survey, changed_site, tmp_path
):
    def retrain(*options):
        done = wayfix("retrain", "--json", *options, env=env, check=False)
        return done.returncode, json.loads(done.stdout)

    labels, test = changed_site
    new = write_json_lines(tmp_path / "new.jsonl", [*labels, *labels[:9], {"device_id": "a"}])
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
