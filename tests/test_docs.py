import csv
import json
import math
import os
import re
import shlex
import signal
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import pytest

from schemas import Scan
from schemas.decoding import decode
from stream_app.ports import free_port
from tests.support import ROOT, WAYFIX, eventually, wayfix

API = "http://127.0.0.1:8080"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def write_table(path, scans, names):
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(
            ["x", "y", "floor", *(f"00:00:5e:00:53:{n + 1:02x}" for n in range(len(names)))]
        )
        for scan in scans:
            table.writerow(
                [*map(scan["label"].get, ("x", "y", "floor")), *map(scan["wifi"].get, names)]
            )


@pytest.mark.usefixtures("shorter_training")
def test_the_manual_leads_from_a_survey_file_to_a_position(
    env, start_recorder, start_api, start_worker, survey_scans, tmp_path
):
    names = sorted(survey_scans[0]["wifi"])
    write_table(tmp_path / "survey.csv", survey_scans[:30], names)
    write_table(tmp_path / "test.csv", survey_scans[416:430], names)
    env = os.environ | env | {"PATH": f"{WAYFIX.parent}{os.pathsep}{os.environ['PATH']}"}
    start_worker()
    start_recorder()
    commands = "".join(blocks("from-files.md", "sh")).replace(API, start_api().url)
    commands = commands.replace("sleep 1", "until wayfix where cart-07; do sleep 1; done")
    said = subprocess.check_output(["/bin/sh", "-ec", commands], cwd=tmp_path, env=env, text=True)
    assert '"status":"located"' in said
    assert "cart-07 is on floor 0." in said
    assert (tmp_path / "report/index.html").exists()
    producer, consumer = (
        blocks(page, "python")[0].replace("wayfix.", f"{env['WAYFIX_TOPIC_PREFIX']}.")
        for page in ("devices.md", "from-files.md")
    )
    subprocess.run([sys.executable, "-c", producer], env=env, check=True)
    with subprocess.Popen(
        [sys.executable, "-c", consumer], env=env, stdout=subprocess.PIPE
    ) as reader:
        printed = [reader.stdout.readline().decode() for _ in ("by HTTP", "by Kafka")]
        reader.kill()
    assert all("'device_id': 'cart-07'" in one and "'status': 'located'" in one for one in printed)


def test_the_settings_page_is_current():
    assert wayfix("settings").stdout in (ROOT / "docs/settings.md").read_text()


def test_every_link_between_pages_leads_somewhere():
    for page in ROOT / "README.md", ROOT / "examples/README.md", *ROOT.glob("docs/*.md"):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", one).replace(" ", "-").lower() for one in titles
                ]


@pytest.mark.usefixtures("shorter_training")
def test_the_readmes_commands_work_in_order_as_typed(tmp_path):
    _run_and_test, *steps = blocks("../README.md", "sh")
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/activate").write_text(f"PATH={shlex.quote(str(WAYFIX.parent))}:$PATH")
    # On free ports, since the usual ones may have someone's own servers.
    port = free_port(0, "a test")
    up = f"wayfix up --kafka-port 0 --redis-port 0 --port {port}"
    env = {"XDG_STATE_HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path)}
    script = "".join(steps).replace("wayfix up", up).replace(API, f"http://127.0.0.1:{port}")
    with subprocess.Popen(
        ["/bin/bash", "-ec", script],
        cwd=tmp_path,
        env=os.environ | env,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as shell:
        try:
            position = json.loads(next(line for line in shell.stdout if line.startswith("{")))
            assert " on floor " in next(one for one in shell.stdout if one.startswith("cart-07 "))
            address = f"http://127.0.0.1:{port}"

            def on_the_map():
                with build_opener(ProxyHandler({})).open(f"{address}/map/changes") as reply:
                    return json.load(reply).get("devices", [])

            eventually(lambda: len(on_the_map()) >= 20)
        finally:
            os.killpg(shell.pid, signal.SIGTERM)
    (shown,) = blocks("../README.md", "json")
    shown = json.loads(shown.replace(", ...", ""))
    assert shown.keys() <= position.keys()
    assert all(shown[name] == position[name] for name in ("device_id", "status", "floor"))
    assert math.dist(*((one["x"], one["y"]) for one in (shown, position))) < shown["accuracy_m"]


def test_the_example_scans_are_scans():
    examples = [one for one in blocks("events.md", "json") if "schema_version" not in one]
    scans = [decode(example.encode(), Scan, b"cart-07")[0] for example in examples]
    *scans, sighting = scans
    assert [scan.wifi["00:00:5e:00:53:01"] for scan in scans] == [-48] * 5
    assert sighting.rssi == -71


def test_every_path_that_the_architecture_names_exists():
    paths = [f"/{path.relative_to(ROOT)}{'/' * path.is_dir()}" for path in ROOT.glob("[a-z]*/**/*")]
    paths += [f"/{path.name}/" for path in ROOT.iterdir()]
    named = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text())
    assert len(named) > 100
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []
