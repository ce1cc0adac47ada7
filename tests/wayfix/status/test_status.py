import json

import pytest

from stream_app.engine.drift.summary import MOST_DRIFT
from stream_app.ports import free_port
from stream_app.registry import Shadow
from stream_app.settings.variables import mistyped_variables
from tests.support import eventually, half_replaced, wayfix


def status(env):
    done = wayfix("status", "--json", env=env, check=False)
    found = json.loads(done.stdout)
    assert done.returncode == (0 if found["ok"] else 1)
    return found


def problems(env):
    return " ".join(status(env)["problems"])


def test_a_missing_server_or_topic_is_named_with_its_cure_and_no_secret(env):
    assert "wayfix topics --create" in problems(env)
    nowhere = f"127.0.0.1:{free_port(0, 'a test')}"
    env |= {
        "WAYFIX_KAFKA": nowhere,
        "WAYFIX_REDIS": f"redis://u:hunter2@{nowhere}?password=hunter2",
    }
    env |= {"WAYFIX_MQTT": "mqtt://u:hunter2?@host", "WAYFIX_MQTT_PASSWORD": "a://hunter2"}
    found = status(env)
    assert [one.count("wayfix up") for one in found["problems"]] == [1, 1]
    assert found["settings"]["WAYFIX_REDIS"] == f"redis://{nowhere}"
    assert "hunter2" not in json.dumps(found) + wayfix("status", env=env, check=False).stdout


async def test_it_follows_an_installation_from_empty_to_well(
    stream,
    env,
    registry,
    start_worker,
    start_api,
    start_recorder,
    go_live,
    model,
    paper_model,
    scan,
):
    assert "wayfix publish" in problems(env)
    go_live(model)
    go_live(model, "depot")
    registry.publish("default", paper_model)
    registry.set_shadow("default", Shadow(paper_model.version, 1))
    await stream.send(*map(scan, range(150)), timestamp_ms=1_700_000_000_000)
    found = status(env)
    assert (found["kafka"]["lag"], found["kafka"]["waited_s"] > 1e6) == (150, True)
    assert "No worker is running" in found["problems"][0]
    assert "No recorder is running" in found["warnings"][0]

    start_recorder()
    worker = start_worker(WAYFIX_SITES="default")
    await stream.expect(positions=150)
    eventually(
        lambda: problems(env).startswith("No worker serves the live version of site 'depot'")
    )
    registry.retire("depot")
    found = eventually(lambda: (now := status(env))["sites"][0]["shadow"]["scans"] == 150 and now)
    assert (found["problems"], found["warnings"]) == ([], [])
    assert found["sites"][0]["advice"]["action"] == "nothing"
    assert 0 < found["sites"][0]["shadow"]["mean_distance_m"] < 10
    text = wayfix("status", env=env).stdout
    assert all(
        words in text for words in ("retired", "Of 150 scans", "All is well.", model.version)
    )

    await stream.send(*(half_replaced(scan(number)) for number in range(1000)))
    (warning,) = eventually(lambda: status(env)["warnings"])
    assert all(words in warning for words in ("have vanished", "labels add", "wayfix drift"))
    assert worker.metric("wayfix_drift_ratio", change="vanished") > MOST_DRIFT.vanished
    start_api(WAYFIX_MQTT=f"mqtt://127.0.0.1:{free_port(0, 'a test')}")
    eventually(lambda: "MQTT broker" in problems(env))


@pytest.mark.parametrize("command", ["settings", "status", "api --host 192.0.2.1"])
def test_every_command_names_a_mistyped_variable_once(command, env):
    done = wayfix(*command.split(), env=env | {"WAYFIX_TOPIC_PREFX": "hunter2"}, check=False)
    said = done.stdout + done.stderr
    assert said.count("WAYFIX_TOPIC_PREFX is no setting") == 1
    assert "Did you mean WAYFIX_TOPIC_PREFIX?" in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    ("name", "is_mistyped"),
    [
        ("WAYFX_KAFKA", True),
        ("WAYFIX_NOTHING_LIKE_IT", True),
        ("wayfix_kafka", False),
        ("WAYFIX_REDIS_PASSWORD_FILE", False),
        ("WAYLAND_DISPLAY", False),
    ],
)
def test_only_variables_that_are_meant_for_wayfix_are_named(name, is_mistyped, monkeypatch):
    monkeypatch.setenv(name, "1")
    assert len(mistyped_variables()) == is_mistyped
