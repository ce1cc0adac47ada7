"""`train --recent`."""

import json

import pandas as pd
import pytest

import wayfix as package
from stream_app.engine.model.files import Model
from stream_app.errors import InputError
from tests.support import refusal, wayfix
from tests.trainer.healing.support import NAMES, SURVEYED, TRAFFIC, renamed, successors
from trainer.healing.record import Healing
from trainer.surveys.simulation import write_json_lines

HALVES = successors(NAMES[::2]), successors(NAMES)


def unlabelled(scans, **fields):
    return [{"device_id": scan["device_id"], "wifi": scan["wifi"], **fields} for scan in scans]


@pytest.fixture
def survey_file(tmp_path):
    return write_json_lines(tmp_path / "survey.jsonl", SURVEYED)


def test_each_file_heals_in_turn_and_a_score_on_its_scans_says_that_it_is_not_blind(
    survey_file, tmp_path
):
    first = write_json_lines(tmp_path / "first.jsonl", unlabelled(renamed(TRAFFIC, HALVES[0])))
    with first.open("a") as file:
        file.write('{"device_id": "broken", "wifi": 7}\n')
    second = write_json_lines(tmp_path / "second.jsonl", renamed(TRAFFIC[:700], HALVES[1]))
    test = write_json_lines(tmp_path / "test.jsonl", renamed(TRAFFIC[700:], HALVES[1]))
    out = tmp_path / "model"
    recent = "--recent", first, "--recent", second, "--recent", second
    said = wayfix("train", survey_file, *recent, "--recipe", "paper", "--out", out, stdin="").stderr
    assert "leaked" not in said  # As a process of its own ends, which a fork would not show.
    assert said.count("15 replaced") == 2
    assert "have not changed enough" in said
    assert "Leaving out 1 records" in said
    assert Healing.of(Model.read(out)).successors == HALVES[1]
    blind, seen = (
        json.loads(wayfix("evaluate", out, one, "--json").stdout) for one in (test, second)
    )
    assert (blind["located_share"], blind["used_for"], seen["used_for"]) == (1, None, "training")
    assert blind["mean_error_m"] < 5


def test_scans_that_cannot_heal_the_survey_are_refused_before_training(survey_file, tmp_path):
    def refused(scans, *options):
        recent = write_json_lines(tmp_path / "recent.jsonl", scans)
        return refusal("train", survey_file, "--recent", recent, *options, "--out", tmp_path / "m")

    assert "sound like any in the survey" in refused(renamed(TRAFFIC, HALVES[1]))
    two_sites = unlabelled(TRAFFIC[:9], site="a") + unlabelled(TRAFFIC[:9], site="b")
    assert "2 sites (a, b)" in refused(two_sites)
    assert "no scans of site 'c'" in refused(two_sites, "--site", "c")


def test_python_heals_from_a_table_with_no_devices_or_times(survey_file):
    table = pd.DataFrame([scan["wifi"] for scan in renamed(TRAFFIC, HALVES[0])])
    model = package.train(survey_file, recent=table, recipe="paper")
    new_only = {name: dbm for name, dbm in table.iloc[0].dropna().items() if name.endswith("new")}
    assert model.locate([{"device_id": "cart", "wifi": new_only}])[0].status == "located"
    anchors = pd.DataFrame({"name": [*"abc"], "x": [0, 9, 0], "y": [0, 0, 9], "floor": 0})
    with pytest.raises(InputError, match="only anchors"):
        package.train(anchors=anchors, recent=table)
