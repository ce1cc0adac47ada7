import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT
from wayfix.stack.programs import from_conda_forge

TOKEN = "0123456789abcdef"  # noqa: S105
A, B = "00:00:5e:00:53:01", "00:00:5e:00:53:02"


@pytest.fixture
def api(start_api, tmp_path):
    (tmp_path / "tokens").write_text(f"send {TOKEN}")
    return start_api(WAYFIX_API_TOKENS_FILE=str(tmp_path / "tokens"))


def test_the_esp32_keeps_its_scans_until_it_can_send_them(api, tmp_path):
    shutil.copytree(ROOT / "examples/esp32", tmp_path, dirs_exist_ok=True)
    shutil.copy(Path(__file__).parent / "radio/network.py", tmp_path)
    with (tmp_path / "config.py").open("a") as config:
        config.write(f"HOST, PORT, TOKEN, EVERY_S = '127.0.0.1', {api.port}, '{TOKEN}', 0.2\n")
    micropython = from_conda_forge("micropython") / "bin/micropython"
    subprocess.run([micropython, "main.py"], cwd=tmp_path, check=True, timeout=60)
    scans = api.scans()
    assert [scan["wifi"] for scan in scans] == [{A: -41}, {A: -42}, {A: -43}]
    assert {scan["device_id"] for scan in scans} == {"00:00:5e:00:53:ff"}
    assert scans[0]["age_ms"] >= scans[1]["age_ms"] + 199


def test_the_one_line_senders_work_as_typed(api):
    heard = [
        {"bssid": bssid, "frequency_mhz": 2412, "rssi": rssi, "ssid": "ward", "timestamp": 81234567}
        for bssid, rssi in ((A, -48), (B, -71))
    ]
    stand_ins = f"termux-wifi-scaninfo() {{ echo '{json.dumps(heard, indent=2)}'; }}\n"
    stand_ins += "sleep() { exit; }\n"
    lines = re.findall(r"```sh\n(.*)\n```", (ROOT / "examples/README.md").read_text())
    env = {"URL": api.url, "TOKEN": TOKEN, "PATH": os.environ["PATH"]}
    subprocess.run(["/bin/bash", "-ec", stand_ins + "\n".join(lines)], env=env, check=True)
    assert {scan["device_id"]: scan["wifi"] for scan in api.scans()} == {
        "cart-07": {A: -48, B: -71},
        "my-phone": {A: -48, B: -71},
    }
