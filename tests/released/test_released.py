"""What users stored with each released format opens whole. `record.py` made the archives."""

import json
import tarfile
from base64 import b64decode
from pathlib import Path

import pytest
from redis import Redis

from schemas import DeadLetter, Position
from stream_app.engine.model.files import Model
from stream_app.kafka.replay import letter_messages
from tests.forks import train_briefly
from tests.support import json_lines, same_place, wayfix
from trainer.labels.store import LabelStore
from trainer.surveys.loading import read_survey
from trainer.surveys.survey import Survey

SITES = "default", "Zürich"


@pytest.fixture(params=["format-1"])
def stored(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def printed(stored):
    return json.loads((stored / "printed.json").read_text())


@pytest.fixture
def released_env(stored, env):
    """With the release's Redis and labels."""
    with Redis.from_url(env["WAYFIX_REDIS"]) as redis:
        for command in json.loads((stored / "redis.json").read_text()):
            verb, key, *values = map(b64decode, command)
            own_key = key.replace(b"wayfix", env["WAYFIX_TOPIC_PREFIX"].encode(), 1)
            redis.execute_command(verb.decode(), own_key, *values)
    return env | {"WAYFIX_LABELS_DIR": str(stored / "labels")}


def assert_prints_all_of(before, *command, env, but=()):
    """A later release may print more fields."""
    now = json.loads(wayfix(*command, "--json", env=env).stdout)
    for old, new in zip(json.loads(before), now, strict=True):
        assert {name: new[name] for name in old.keys() - but}.items() <= old.items()


def assert_holds_the_versions(registry, stored, printed):
    first, live = (one["version"] for one in json.loads(printed["versions"]))
    assert [*map(registry.active, SITES)] == [live, first]
    assert registry.earlier("default") == [first]
    assert registry.fetch("Zürich", first) == Model.read(stored / "model")
    assert registry.fetch("default", live) == Model.read(stored / "backup/models" / live)
    assert registry.report("default", first) == {
        path.name: path.read_bytes() for path in (stored / "report").iterdir()
    }


@pytest.mark.parametrize("recipe", ["", "paper-"])
def test_a_model_folder_gives_the_answers_that_it_gave(stored, printed, recipe):
    done = wayfix("locate", stored / f"{recipe}model", stored / "scans.jsonl")
    before = json_lines(printed[f"{recipe}positions"])
    assert len(before) == 30
    for old, new in zip(before, json_lines(done.stdout), strict=True):
        assert same_place(old | old["single"], new | new["single"])
        for field in "accuracy_m", "floor_confidence":
            assert new["single"][field] == pytest.approx(old["single"][field], abs=0.011)
    # Today's tracks hold a zone for longer, so the model's own zones are compared without them.
    done = wayfix("locate", stored / f"{recipe}model", stored / "scans.jsonl", "--no-track")
    sure = [
        (old["zone"], new.get("zone"))
        for old, new in zip(before, json_lines(done.stdout), strict=True)
        if old.get("zone_confidence", 0) > 0.8
    ]
    assert set(sure) == {("Café", "Café"), ("Ward 4", "Ward 4")}
    assert (
        "Caution" in wayfix("evaluate", stored / f"{recipe}model", stored / "survey.jsonl").stdout
    )


def test_redis_keeps_its_versions_history_reports_and_shadow(
    stored, printed, released_env, registry
):
    assert_prints_all_of(printed["versions"], "versions", env=released_env)
    assert_prints_all_of(printed["history"], "history", env=released_env)
    assert_holds_the_versions(registry, stored, printed)
    assert registry.wanted()["default"][1].share == 0.5
    assert registry.roll_back("default") == Model.read(stored / "model").version


def test_labels_keep_every_field_and_what_was_removed_and_retrained(stored, printed, released_env):
    assert_prints_all_of(printed["labels"], "labels", "list", env=released_env)
    store = LabelStore(stored / "labels", "default")
    kept = Survey.joined([batch.survey for batch in store.imports()])
    given = Survey.joined([read_survey(stored / f"{name}.jsonl") for name in ("survey", "walks")])
    assert sorted(store.removed_ids()) == sorted(given.ids[given.device == "cart-00"])
    given = given.take((given.device != "cart-00").nonzero()[0])
    assert kept.digest() == given.digest()
    for name in "ids", "device", "time_s", "zone":
        assert getattr(kept, name).tolist() == getattr(given, name).tolist()
    assert wayfix("retrain", "--no-kafka", env=released_env, check=False).returncode == 4
    wayfix("labels", "add", stored / "scans.jsonl", env=released_env)
    wayfix("labels", "remove", "--device", "cart-02", env=released_env)
    done = wayfix(
        "retrain", "--no-kafka", "--json", env=released_env, check=False, prepare=train_briefly
    )
    assert json.loads(done.stdout)["gate"]["scans"] > 0


def test_a_backup_restores_and_takes_another_export(stored, printed, env, registry):
    wayfix("import", stored / "backup", env=env)
    assert_holds_the_versions(registry, stored, printed)
    assert_prints_all_of(printed["versions"], "versions", env=env, but={"shadow"})
    history = [json.loads(change.model_dump_json()) for change in registry.history("default")]
    assert history[:-1] == json.loads(printed["history"])
    before = json.loads((stored / "backup/registry.json").read_text())["sites"]
    wayfix("export", stored / "backup", env=env)
    after = json.loads((stored / "backup/registry.json").read_text())["sites"]
    for site in SITES:
        assert after[site]["history"][:-1] == before[site].pop("history")
        assert before[site].items() <= after[site].items()


def test_events_are_read_whole(stored):
    position = json.loads((stored / "positions.json").read_text())
    assert Position(**position).model_dump(mode="json").keys() >= position.keys()
    letter = DeadLetter.model_validate_json((stored / "dead-letters.json").read_text())
    assert json.loads(letter_messages(letter, None)[0][1])["site"] == "depot"
