import json
import os
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.errors import InputError
from tests.support import refusal, survey_of, wayfix, zoned
from trainer.labels.imports import Import, table_of, write_table
from trainer.labels.store import LabelStore, Selection
from trainer.surveys.simulation import write_json_lines


@pytest.fixture
def store(tmp_path):
    return LabelStore(tmp_path, "../a site")


def test_a_file_that_is_deleted_during_a_read_is_no_damage(store, survey):
    store.put("walk-1", "survey page", survey.take(np.arange(5)), None)
    # A link to nothing is listed and cannot be opened, as is a file that has just gone.
    (store.folder / "imports/walk-2.parquet").symlink_to("gone")
    assert [one.name for one in store.imports()] == [*store.changed_at()] == ["walk-1"]


def test_labels_come_back_whole_and_only_once(store, survey, tmp_path):
    half = survey.take(np.arange(600))
    store.add(half, "first", even_if_removed=True)
    assert store.add(half, "again", even_if_removed=True) is None
    store.add(survey, "second", even_if_removed=True)
    first, second = store.imports()
    assert (first.source, first.survey.digest(), len(second.survey)) == (
        "first",
        half.digest(),
        len(survey) - 600,
    )
    for name in "ids", "device", "time_s", "zone":
        assert getattr(first.survey, name).tolist() == getattr(half, name).tolist()
    assert store.folder.parent == tmp_path


def test_removed_labels_leave_the_disk_and_come_back_only_on_purpose(store, walks):
    store.add(walks, "walks", even_if_removed=True)
    since = datetime.fromtimestamp(walks.time_s[30], UTC)
    assert store.remove(Selection(devices=frozenset({"cart-03"}), since=since)) == 10
    assert store.remove(Selection(devices=frozenset({"cart-04"}))) == 40
    assert store.add(walks, "the topic", even_if_removed=False) is None
    assert len(store.add(walks, "a file", even_if_removed=True).survey) == 50
    assert [len(one.survey) for one in store.imports()] == [950, 50]
    store.remove(Selection())
    assert not [*store.folder.glob("imports/*")]


def test_damaged_labels_are_never_read_as_fewer(store, walks):
    store.add(walks, "walks", even_if_removed=True)
    (path,) = store.folder.glob("imports/*")
    content = bytearray(path.read_bytes())
    content[2000] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        store.imports()


def test_the_commands(walks_file, tmp_path):
    env = {"WAYFIX_LABELS_DIR": str(tmp_path)}
    name = wayfix("labels", "add", walks_file, env=env).stdout.strip()
    assert "Say which" in refusal("labels", "remove", env=env)
    assert (
        wayfix(
            "labels", "remove", "--import", name, "--until", "2026-01-01 09:00:10", env=env
        ).stdout
        == "Removed 125 scans.\n"
    )
    (listed,) = json.loads(
        wayfix("labels", "list", "--device", "cart-01", "--json", env=env).stdout
    )
    assert (listed["name"], listed["devices"]) == (name, {"cart-01": 35})


def test_a_survey_added_again_corrects_what_is_stored_and_blanks_erase_nothing(store, survey_scans):
    def add(scans):
        corrected = store.correct(survey_of(scans))
        assert store.add(survey_of(scans), "again", even_if_removed=True) is None
        (batch,) = store.imports()
        return corrected, batch.survey

    scans = survey_scans[:100]
    bare = [{"device_id": "line-1", "wifi": one["wifi"], "label": one["label"]} for one in scans]
    store.add(survey_of(bare), "first", even_if_removed=True)
    corrected, stored = add(scans)
    assert (corrected, set(stored.device), store.rezoned()) == (100, {"surveyor-0"}, None)
    assert add(zoned(scans))[0] == 100
    corrected, stored = add(zoned(scans[::-1], east="Ward 4"))
    assert stored.zone.tolist() == [one["label"]["zone"] for one in zoned(scans, east="Ward 4")]
    assert corrected == (stored.zone == "Ward 4").sum()
    assert store.rezoned()["East"] == "Ward 4"
    corrected, unchanged = add(bare)
    assert (corrected, unchanged.zone.tolist()) == (0, stored.zone.tolist())
    assert unchanged.time_s.tolist() == [one["time"] for one in scans]


def test_scans_that_a_killed_add_left_are_removed_too(walks_file, tmp_path):
    env = {"WAYFIX_LABELS_DIR": str(tmp_path)}
    dying = "import os; os.fsync = lambda _: os._exit(9); from wayfix.cli import main; main()"
    command = [sys.executable, "-c", dying, "labels", "add", walks_file]
    assert subprocess.run(command, env=os.environ | env, check=False).returncode == 9
    assert [path.parent.name[0] for path in tmp_path.rglob("*.parquet")] == ["."]
    wayfix("labels", "remove", "--device", "cart-01", env=env, check=False)
    assert [path.name for path in tmp_path.rglob("*.parquet")] == ["removed.parquet"]


def test_an_add_of_removed_scans_that_dies_leaves_them_removed_and_not_lost(
    store, walks, monkeypatch
):
    store.add(walks, "walks", even_if_removed=True)
    store.remove(Selection())
    monkeypatch.setattr(store, "_write", lambda _: sys.exit())
    with pytest.raises(SystemExit):
        store.add(walks, "again", even_if_removed=True)
    assert len(store.removed_ids()) == len(walks)


def test_each_scan_is_stored_under_the_site_that_it_names(walk_scans, tmp_path):
    def counts():
        stores = (LabelStore(tmp_path, site) for site in ("default", "north", "south"))
        return [sum(len(batch.survey) for batch in store.imports()) for store in stores]

    sites = [None] * 5 + ["north"] * 10 + ["south"] * 20
    scans = (scan | {"site": site} for scan, site in zip(walk_scans, sites, strict=False))
    path, env = (
        write_json_lines(tmp_path / "sites.jsonl", scans),
        {"WAYFIX_LABELS_DIR": str(tmp_path)},
    )
    wayfix("labels", "add", path, "--site", "north", env=env)
    assert counts() == [0, 15, 0]
    wayfix("labels", "add", path, env=env)
    assert counts() == [5, 15, 20]


def test_ages_and_odometry_are_stored_and_can_be_added_later(store, walk_scans):
    def with_more(scan):
        ages = {name: 10 * -dbm for name, dbm in scan["wifi"].items()}
        return scan | {"reading_ages_ms": ages, "motion": {"east_m": 1.5, "north_m": -2}}

    scans = walk_scans[:20]
    store.add(survey_of(scans), "first", even_if_removed=True)
    assert store.correct(survey_of(map(with_more, scans[:4:-1]))) == 15
    assert store.correct(survey_of([*scans[5:], with_more(walk_scans[50])])) == 0
    (batch,) = store.imports()
    expected = survey_of([*scans[:5], *map(with_more, scans[5:])])
    assert batch.survey.readings.age_s.tolist() == expected.readings.age_s.tolist()
    assert batch.survey.motion[5:].tolist() == [[2.5, 1.5, -2]] * 15


def test_labels_that_were_stored_with_prefixed_addresses_open_under_the_plain_ones(store):
    first, second = "00:00:5e:00:53:01", "00:00:5e:00:53:02"
    scan = {"device_id": "a", "wifi": {"a": -50, "b": -60}, "label": {"x": 1, "y": 2, "floor": 0}}
    as_released = AccessPoints([second, f"wifi-{first}"])
    stored = Import(
        "old", "file", datetime.now(UTC), replace(survey_of([scan]), access_points=as_released)
    )
    write_table(store.folder / "imports/old.parquet", table_of(stored))
    (opened,) = store.imports()
    assert (
        opened.survey.digest() == survey_of([scan | {"wifi": {first: -60, second: -50}}]).digest()
    )
