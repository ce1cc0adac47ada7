import csv
import json
import re
import shutil
import socket
import subprocess
import tomllib

import pytest
import typer

from schemas import Invalid, Position, Scan
from stream_app.ports import free_port
from tests.forks import train_briefly
from tests.support import ROOT, WAYFIX, json_lines, refusal, resealed, same_place, wayfix
from trainer.cli import app as trainer_app
from trainer.commands.help import Section
from trainer.surveys.simulation import write_json_lines
from wayfix import Locator, WayfixError, cli


def test_train_then_evaluate(survey_scans, walks_file, tmp_path):
    halves = [write_json_lines(tmp_path / f"{n}.jsonl", survey_scans[n:400:2]) for n in (0, 1)]
    done = wayfix("train", *halves, "--out", tmp_path / "model", "--recipe", "paper")
    result = json.loads(wayfix("evaluate", tmp_path / "model", walks_file, "--json").stdout)
    assert "Training" in done.stderr
    assert result["model"] in done.stdout
    assert result["scans"] == 1000
    assert result["mean_error"] < 5


def test_locate_prints_a_line_for_each_row_in_order(model_folder, walk_scans):
    good = json.dumps({"device_id": "cart", "wifi": walk_scans[0]["wifi"]})
    lines = [good, "{oops", '{"device_id": "cart", "wifi": {}}', good]
    printed = json_lines(wayfix("locate", model_folder, "-", stdin="\n".join(lines)).stdout)
    assert [(one["status"], one.get("scan_id")) for one in printed] == [
        ("located", "1"),
        ("invalid", None),
        ("no_fix", "3"),
        ("located", "4"),
    ]
    assert (printed[0]["time"], printed[1]["reason"]) == (None, "decode")
    (from_python,) = Locator.load(model_folder).locate([good])
    assert same_place(from_python.model_dump(), printed[0])


def test_the_locator_takes_scans_dicts_and_json(model_folder, walk_scans):
    locator, scan = Locator.load(str(model_folder)), walk_scans[0] | {"scan_id": "a"}
    *positions, invalid = locator.locate(iter([scan, Scan(**scan), json.dumps(scan), {"wifi": 1}]))
    assert isinstance(positions[0], Position)
    assert all(same_place(one.model_dump(), positions[0].model_dump()) for one in positions)
    assert isinstance(invalid, Invalid)
    assert locator.locate([]) == []
    with pytest.raises(TypeError, match="in a list"):
        locator.locate(scan)
    with pytest.raises(WayfixError, match="not a model folder"):
        Locator.load(model_folder / "nothing")


def test_publish_promote_and_roll_back(env, model, model_folder, registry, tmp_path):
    def live():
        listed = json.loads(wayfix("versions", "--site", "depot", "--json", env=env).stdout)
        return [one["version"] for one in listed if one["active"]]

    mercator = resealed(model, frame=model.manifest.frame.model_copy(update={"crs": "EPSG:3857"}))
    registry.publish("depot", mercator)
    published = wayfix("publish", model_folder, "--site", "depot", "--activate", env=env)
    assert published.stdout == f"{model.version}\n"
    assert "EPSG:3857" in refusal("promote", mercator.version, "--site", "depot", env=env)
    assert live() == [model.version]
    wayfix("promote", mercator.version, "--site", "depot", "--force", env=env)
    assert live() == [mercator.version]
    wayfix("rollback", "--site", "depot", env=env)
    assert f"{model.version}  live" in wayfix("versions", "--site", "depot", env=env).stdout
    assert "no version 'abc'" in refusal("promote", "abc", "--site", "depot", "--force", env=env)

    damaged = shutil.copytree(model_folder, tmp_path / "damaged")
    (damaged / "arrays.safetensors").write_bytes(b"")
    assert "damaged" in refusal("publish", damaged, env=env)


def test_only_the_topics_command_creates_topics(env, walks_file):
    assert "wayfix topics --create" in refusal("serve", env=env)
    assert "wayfix topics --create" in refusal("replay", walks_file, env=env)
    assert wayfix("topics", env=env).stdout.count("missing") == 5
    assert "replication factor" in refusal("topics", "--create", "--replicas", 3, env=env).lower()
    for _ in range(2):
        assert wayfix("topics", "--create", env=env).stdout.count("12 partitions") == 5
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in refusal("serve", "--http-port", port, env=env)


def test_a_mistake_gets_one_sentence(model_folder, walks_file, tmp_path):
    nobody = f"127.0.0.1:{free_port(0, 'a test')}"
    assert "No such file" in refusal("train", tmp_path / "no.csv", "--out", tmp_path / "model")
    assert "already exists" in refusal("train", walks_file, "--out", model_folder)
    assert "not a model folder" in refusal("locate", tmp_path, walks_file)
    assert f"Cannot reach Kafka at {nobody}" in refusal("serve", "--kafka", nobody)
    assert "host:port" in refusal("topics", "--kafka", "kafka://localhost")
    assert f"Redis at {nobody}" in refusal("versions", "--redis", f"redis://{nobody}")
    assert "WAYFIX_REDIS" in refusal("versions", "--redis", nobody)
    assert "WAYFIX_SEARCH" in refusal("versions", env={"WAYFIX_SEARCH": "fast"})
    assert "both" in refusal("demo", "--survey", walks_file)


def test_the_demo_shows_positions_from_a_simulated_building():
    done = wayfix("demo", prepare=train_briefly)
    assert "simulated building" in done.stderr
    assert "2,000 positions came back through Kafka" in done.stdout
    assert "The live map is at http://127.0.0.1:" in done.stdout


def test_the_demo_streams_ujiindoorloc_as_locate_prints_it(data_dir):
    survey, scans = (
        data_dir / f"ujiindoorloc/{name}Data.csv.gz" for name in ("training", "validation")
    )
    done = wayfix(
        "demo", "--survey", survey, "--scans", scans, "--recipe", "paper", prepare=train_briefly
    )
    assert "1,111 positions came back through Kafka" in done.stdout


def test_two_sites_never_merge_into_one_model(survey_scans, model_folder, tmp_path):
    def table(name, *sites):
        names = sorted(survey_scans[0]["wifi"])
        rows = [["Site", "x", "y", "floor", *names]] + [
            [site, one["label"]["x"], one["label"]["y"], floor, *map(one["wifi"].get, names)]
            for floor, site in enumerate(sites)
            for one in survey_scans[:30]
        ]
        with (tmp_path / name).open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        return tmp_path / name

    both, north, south = (
        table("both.csv", "north", "south"),
        table("n.csv", "north"),
        table("s.csv", "south"),
    )
    train = "train", "--recipe", "paper", "--out", tmp_path / "model"
    for command in (*train, both), (*train, north, south), ("evaluate", model_folder, both):
        assert "2 sites (north, south)" in refusal(*command)
    assert "no scan of site 'west'" in refusal("check", both, "--site", "west")
    assert (
        json.loads(wayfix("check", both, "--column", "ignore=site", "--json").stdout)["scans"] == 60
    )
    drift = wayfix("drift", both, "--model", model_folder, "--site", "north", "--json")
    assert json.loads(drift.stdout)["periods"][0]["scans"] == 30
    wayfix(*train, both, "--site", "south")
    assert json.loads((tmp_path / "model/manifest.json").read_text())["cells"] == [["", 1]]


@pytest.mark.parametrize(("command", "app"), [("wayfix", cli.app), ("wayfix-trainer", trainer_app)])
def test_help_lists_every_command_in_a_section_and_version_names_the_release(command, app):
    def printed(option):
        return subprocess.check_output([WAYFIX.with_name(command), option], text=True)

    sections = dict(re.findall(r"^(\w.*):\n((?:  .*\n)+)", printed("--help"), re.MULTILINE))
    assert set(sections) - {"Options"} <= set(Section)
    assert "  train " in sections[Section.SURVEYS]
    listed = re.findall(r"^  (\w[\w-]*) ", "".join(sections.values()), re.MULTILINE)
    assert sorted(listed) == sorted(typer.main.get_command(app).commands)
    release = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert printed("--version") == f"wayfix {release}\n"


def test_simulate_overwrites_no_survey(tmp_path):
    (tmp_path / "survey.jsonl").write_text("a real one")
    assert "already exists" in refusal("simulate", "--out", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a real one"]


def test_drift_does_not_call_an_access_point_new_that_training_left_out(survey_scans, tmp_path):
    scans = [scan | {"wifi": scan["wifi"] | {"Printer": -70}} for scan in survey_scans[:120]]
    survey = write_json_lines(tmp_path / "survey.jsonl", scans)
    wayfix("train", survey, "--deny", "PRINTER", "--recipe", "paper", "--out", tmp_path / "model")
    later = [scan | {"wifi": scan["wifi"] | {"new": -60}} for scan in scans]
    file = write_json_lines(tmp_path / "later.jsonl", later)
    drift = json.loads(wayfix("drift", file, "--model", tmp_path / "model", "--json").stdout)
    assert drift["appeared"] == ["new"]
