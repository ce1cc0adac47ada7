import json

import numpy as np
import pytest

from stream_app.engine.model.recipe import Recipe
from tests.support import survey_of, wayfix
from trainer.surveys.facts import SiteFacts
from trainer.surveys.mobility import denied_names, mobile_access_points
from trainer.surveys.simulation import write_json_lines
from trainer.training.pipeline import train


@pytest.fixture
def odd_scans(survey_scans):
    """A hotspot in the surveyor's pocket, and an access point moved to the other building."""
    rng, scans = np.random.default_rng(0), []
    for scan in survey_scans:
        source = "02:00:00:00:00:00" if scan["device_id"] == "surveyor-0" else "02:00:00:00:00:30"
        more = {"hotspot": rng.normal(-45, 4), "moved": scan["wifi"].get(source)}
        scans.append(scan | {"wifi": scan["wifi"] | more})
    return scans


def test_check_says_what_a_survey_holds(odd_scans, tmp_path):
    scans = [*odd_scans, odd_scans[0], odd_scans[1] | {"wifi": {}}]
    path = write_json_lines(tmp_path / "survey.jsonl", scans)
    found = json.loads(wayfix("check", path, "--json").stdout)
    assert (found["scans"], found["duplicates"], found["empty"]) == (len(scans), 1, 1)
    assert [cell["scans"] for cell in found["cells"]] == [314, 312, 312, 312]
    assert ([*found["travelling"]], [*found["moved"]]) == (["hotspot"], ["moved"])
    assert "hotspot travels" in wayfix("check", path).stdout


def test_no_access_point_is_mobile_in_a_sound_survey(survey):
    assert mobile_access_points(survey) == []


def test_training_leaves_out_travelling_and_denied_access_points(odd_scans, survey, tmp_path):
    (tmp_path / "deny.txt").write_text("\ufeffMOVED  # since May\r\n\r\n")
    denied = denied_names([str(tmp_path / "deny.txt"), "02-00-00-00-00-01"])
    model = train(
        [survey_of(odd_scans)], Recipe.PAPER, facts=SiteFacts(denied=denied), device="cpu"
    )
    assert set(model.access_points()) == set(survey.access_points.names) - {"02:00:00:00:00:01"}
