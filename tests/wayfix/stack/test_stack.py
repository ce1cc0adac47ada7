import signal
import socket
import subprocess

import psutil
import pytest

from stream_app.registry import Registry
from stream_app.settings import Settings
from tests.support import WAYFIX, eventually, refusal, wayfix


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
    assert wayfix("topics", env=env).stdout.count("12 partitions") == 4
    process.send_signal(signal.SIGKILL)
    eventually(lambda: not any(map(alive, children)))


@pytest.mark.parametrize(("busy", "other"), [("kafka", "redis"), ("redis", "kafka")])
def test_a_busy_port_is_named(busy, other):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = refusal("stack", f"--{busy}-port={port}", f"--{other}-port=0")
    assert f"port {port} on 127.0.0.1 for {busy.title()}: address already in use" in said
