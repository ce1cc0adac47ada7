"""Commands say what is wrong with their input, and how to go on."""

import json
import shlex

import pytest

from stream_app.ports import free_port
from tests.support import json_lines, make_live, refusal, wayfix
from trainer.surveys.simulation import write_json_lines


def table(path, points, header="X,Y"):
    rows = (f"{x},{y},{-50 - at},{-70 + at}\n" for at, (x, y) in enumerate(points))
    path.write_text(f"{header},AP1,AP2\n{''.join(rows)}")
    return path


def test_the_advice_on_degrees_names_the_axes_and_check_shows_the_centre(tmp_path):
    path = table(tmp_path / "s.csv", [(60 + at / 1e4, 25) for at in range(5)], "# X, Y")
    advice = wayfix("check", path, check=False).stderr
    assert "If x is longitude and y is latitude, pass --crs EPSG:4326" in advice
    swap = shlex.split(advice.partition("swap them too, as ")[2].partition(" does")[0])
    printed = wayfix("check", path, "--crs", "EPSG:4326", *swap).stdout
    assert "latitude 60.00020, longitude 25.00000" in printed


@pytest.mark.parametrize(
    ("points", "header", "words"),
    [
        ([(1 + at / 6, 1) for at in range(5)], "x,y", "too few places"),
        ([(25 + at / 1e4, 60) for at in range(5)] + [(0, 0)], "lon,lat", "s.csv, line 7"),
    ],
)
def test_check_refuses_what_train_does(tmp_path, points, header, words):
    path = table(tmp_path / "s.csv", points, header)
    checked = wayfix("check", path, check=False)
    trained = wayfix("train", path, "--out", tmp_path / "model", check=False)
    assert checked.returncode == trained.returncode == 1
    assert checked.stderr.splitlines()[-1] == trained.stderr.splitlines()[-1]
    assert words in checked.stderr


def test_locate_reads_a_json_document_and_fails_if_nothing_is_a_scan(model_folder, walk_scans):
    done = wayfix("locate", model_folder, "-", stdin=json.dumps(walk_scans[:2], indent=2))
    assert [(one["scan_id"], one["status"]) for one in json_lines(done.stdout)] == [
        ("1", "located"),
        ("2", "located"),
    ]
    done = wayfix("locate", model_folder, "-", stdin='{"id": 1}\n{"id": 2}', check=False)
    assert (done.returncode, len(json_lines(done.stdout))) == (1, 2)
    assert "No record of standard input is a scan. Of the first: device_id" in done.stderr


def test_replay_refuses_an_unlabelled_scan_before_it_looks_for_kafka(walk_scans, tmp_path):
    scans = [*walk_scans[:2], {"device_id": "cart", "wifi": walk_scans[0]["wifi"]}]
    path = write_json_lines(tmp_path / "scans.jsonl", scans)
    nobody = f"127.0.0.1:{free_port(0, 'a test')}"
    assert "line 3, is no labelled scan" in refusal("replay", path, "--labels", "--kafka", nobody)


def test_an_unknown_site_is_named_beside_those_that_are_known(env, registry, model, walks_file):
    make_live(registry, "depot", model)
    wayfix("labels", "add", walks_file, "--site", "depot", env=env)
    for command in "versions", "rollback", "prune", "drift", "labels list", "retrain --no-kafka":
        said = refusal(*command.split(), "--site", "depto", env=env)
        assert "'depto'" in said
        assert said.endswith("The known sites are: depot.")
    listed = wayfix("history", "--site", "depto", "--json", env=env)
    assert (json.loads(listed.stdout), "depot" in listed.stderr) == ([], True)
