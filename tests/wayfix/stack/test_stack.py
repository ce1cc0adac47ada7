import json
import os
import re
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress

import psutil
import pytest
import requests

from schemas.times import DAY_MS, now_ms
from stream_app.registry import Registry
from stream_app.registry.retrainings import Retrainings
from stream_app.settings import Settings
from tests.support import WAYFIX, eventually, refusal, wayfix
from wayfix.stack.installation import Installation


@pytest.fixture
def start_stack(tmp_path):
    started = []

    def start():
        command = [
            WAYFIX,
            "stack",
            "--dir",
            tmp_path / "my stack",
            "--kafka-port=0",
            "--redis-port=0",
        ]
        started.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        word, *assignments = process.stdout.readline().split()
        assert word == "ready:"
        env = dict(assignment.split("=") for assignment in assignments)
        return process, env, psutil.Process(process.pid).children(recursive=True)

    yield start
    for process in started:
        process.kill()
        process.communicate()


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_stack_stays_on_loopback_keeps_its_data_and_leaves_no_orphans(
    start_stack, model, tmp_path
):
    process, env, children = start_stack()
    sockets = [socket for child in children for socket in child.net_connections()]
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
    Registry(Settings(redis=env["WAYFIX_REDIS"])).publish("default", model)
    ports = "--kafka-port=0", "--redis-port=0"
    assert "Another stack" in refusal("stack", "--dir", tmp_path / "my stack", *ports)
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 0
    assert not any(map(alive, children))

    process, env, children = start_stack()
    assert model.version in wayfix("versions", env=env).stdout
    assert wayfix("topics", env=env).stdout.count("12 partitions") == 5
    process.send_signal(signal.SIGKILL)
    eventually(lambda: not any(map(alive, children)))


@pytest.mark.parametrize(("busy", "other"), [("kafka", "redis"), ("redis", "kafka")])
def test_a_busy_port_is_named(busy, other):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = refusal("stack", f"--{busy}-port={port}", f"--{other}-port=0")
    assert f"port {port} on 127.0.0.1 for {busy.title()}: address already in use" in said


def test_up_restarts_what_dies_keeps_its_data_retrains_and_needs_no_settings(
    model_folder, model, walk_scans, tmp_path, monkeypatch
):
    def start(*options):
        ports = "--kafka-port=0", "--redis-port=0", "--port=0"
        command = [WAYFIX, "up", "--dir", tmp_path / "my data", *ports, *options]
        own = os.environ | {"WAYFIX_TOPIC_PREFIX": "ward"}
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=own)
        cleanup.callback(lambda: (process.kill(), process.communicate()))
        word, address = process.stdout.readline().split()
        assert word == "ready:"
        return process, address

    def status():
        return json.loads(wayfix("status", "--json", check=False).stdout)

    def is_answered():
        with suppress(requests.ConnectionError):
            return requests.post(f"{address}/v1/scans", json=walk_scans[0], timeout=30).ok

    def has_located(log):
        url = re.search(r"http://[\d.]+:\d+", (tmp_path / "my data" / log).read_text())[0]
        scans = [walk_scans[0] | {"device_id": str(number)} for number in range(30)]
        requests.post(f"{address}/v1/scans", json=scans, timeout=30).raise_for_status()
        return re.search(r'"located".*} [1-9]', requests.get(f"{url}/metrics", timeout=30).text)

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with ExitStack() as cleanup:
        process, address = start()
        wayfix("publish", model_folder, "--activate")
        assert is_answered()
        assert (
            eventually(lambda: (found := status())["ok"] and found)["apis"][0]["address"] == address
        )
        assert 0.9 < (status()["sites"][0]["next_run"]["at_ms"] - now_ms()) / DAY_MS <= 1

        killed = psutil.Process(process.pid).children()
        programs = [one.children()[0] for one in killed]
        for one in killed[0], *programs[1:]:  # A supervisor's death must not strand its program.
            one.kill()
        eventually(lambda: not any(map(alive, programs)))
        eventually(is_answered)
        eventually(lambda: (found := status())["ok"] and found["kafka"]["lag"] == 0)

        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert not any(map(alive, children))
        assert Settings.load().topic_prefix == "wayfix"
        _, address = start("--retrain-every=4s", "--workers=2")
        assert len(status()["workers"]) == 2
        eventually(lambda: has_located("worker.log") and has_located("worker-2.log"))
        assert status()["sites"][0]["live"] == model.version
        assert Settings.load().topic_prefix == "ward"
        assert Settings.load().labels_dir == tmp_path / "my data/labels"
        assert Settings.load(kafka="other:9092").topic_prefix == "wayfix"
        runs = eventually(lambda: Retrainings(Settings.load()).runs("default"), 180)
        assert "wayfix labels add" in runs[0].detail


def test_up_makes_tokens_once_for_an_address_that_others_reach(tmp_path):
    Installation(tmp_path, "127.0.0.1", 0)
    assert not (tmp_path / "tokens").exists()
    made = set()
    for _ in range(2):
        Installation(tmp_path, "0.0.0.0", 0)  # noqa: S104
        made.add((tmp_path / "tokens").read_text())
    assert len(made) == 1
