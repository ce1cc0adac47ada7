"""The bridge, on a real Mosquitto with its default settings."""

import json
import subprocess

import pytest

from benchmarks.mosquitto import MqttDevice
from stream_app.errors import InputError
from stream_app.settings import Settings
from tests.schemas.forms.test_uplinks import HEARD, chirpstack, listed
from tests.support import eventually, wayfix
from wayfix.api.mqtt.client import ScansSession
from wayfix.stack.programs import from_conda_forge


@pytest.fixture
def send(settings):
    def publish(broker, *numbers, **options):
        topic = f"{settings.topic_prefix}/scans/depot/cart/7"
        with MqttDevice(broker.port) as device:
            bodies = (json.dumps({"scan_id": number, "wifi": HEARD}) for number in numbers)
            device.publish(((topic, body) for body in bodies), **options)

    return publish


def numbers_once(api, last):
    """Those on the topic, once `last` is."""
    eventually(lambda: str(last) in {scan["scan_id"] for scan in api.scans()})
    return [int(scan["scan_id"]) for scan in api.scans()]


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_the_session_outlasts_the_api_and_a_retained_scan_counts_once(
    version, start_api, start_mosquitto, send
):
    broker = start_mosquitto()
    options = {"WAYFIX_MQTT": broker.url, "WAYFIX_MQTT_VERSION": version}
    send(broker, 0, retain=True)
    api = start_api(**options)
    send(broker, 1, retain=True)
    assert numbers_once(api, 1) == [1]
    assert api.scans()[0].items() >= {"site": "depot", "device_id": "cart/7"}.items()
    api.stop()
    send(broker, *range(2, 100))
    api = start_api(**options)
    send(broker, 100)
    assert numbers_once(api, 100) == [*range(1, 101)]

    broker.stop()  # By default it forgets every session.
    api.wait_for_log("Cannot use the MQTT broker")
    assert api.get("/readyz").ok
    broker.start()
    eventually(lambda: api.metric("wayfix_api_connected", server="mqtt"))
    send(broker, 101)
    assert numbers_once(api, 101) == [*range(1, 102)]


def test_a_message_is_acknowledged_only_once_kafka_has_it(
    start_api, start_mosquitto, send, frozen_kafka
):
    broker = start_mosquitto("log_type all")
    api = start_api(WAYFIX_MQTT=broker.url)
    with frozen_kafka():
        send(broker, *range(1500))  # More than Mosquitto would queue.
        api.wait_for_log("has not answered")
        assert "Received PUBACK" not in broker.child.log.read_text()
    assert numbers_once(api, 1499) == [*range(1500)]
    eventually(lambda: broker.child.log.read_text().count("Received PUBACK") == 1500)


def test_other_systems_topics_are_read_and_bad_messages_become_dead_letters(
    start_api, start_mosquitto, settings, env
):
    broker, own = start_mosquitto(), f"{settings.topic_prefix}/scans/depot/cart"
    api = start_api(WAYFIX_MQTT=broker.url, WAYFIX_MQTT_TOPICS="application/+/event/+, other/#")
    with MqttDevice(broker.port) as device:
        device.publish(
            [
                ("application/1/event/up", json.dumps(chirpstack({"wifi": listed(HEARD)}))),
                ("application/1/event/join", json.dumps(chirpstack(None))),
                (own, b""),
                (own, json.dumps([{"wifi": HEARD}, {"wifi": {"ap": 90}}])),
                (own, b"x" * 2_000_000),
            ]
        )
    eventually(lambda: api.metric("wayfix_api_scans_total", protocol="mqtt") == 5)
    eventually(lambda: len(api.records(settings.dead_letters)) >= 2)  # They are counted first.
    assert sorted(scan["device_id"] for scan in api.scans()) == ["cart", "tag-1"]
    letters = [json.loads(record.value) for record in api.records(settings.dead_letters)]
    assert [(one["topic"], one["reason"]) for one in letters] == [
        (own, "schema"),
        (own, "too_large"),
    ]
    assert "dBm" in wayfix("dead-letters", "list", "--reason", "schema", env=env).stdout


def test_replicas_share_a_subscription_or_else_take_turns(start_api, start_mosquitto, send):
    def accepted(api):
        return api.metric("wayfix_api_scans_total", outcome="accepted")

    broker = start_mosquitto()
    shared = {"WAYFIX_MQTT": broker.url, "WAYFIX_MQTT_SHARE_GROUP": "apis"}
    apis = [start_api(**shared, WAYFIX_MQTT_CLIENT_ID=name) for name in "ab"]
    send(broker, *range(20))
    eventually(lambda: [*map(accepted, apis)] == [10, 10])
    for api in apis:
        api.stop()
    apis = [start_api(WAYFIX_MQTT=broker.url) for _ in "ab"]
    send(broker, *range(20, 40))
    assert sorted(numbers_once(apis[0], 39)) == [*range(40)]
    assert all("Cannot use" not in api.log.read_text() for api in apis)


def test_tls_and_a_login(start_api, start_mosquitto, certificates, settings, tmp_path):
    authority, own = certificates
    passwd = from_conda_forge("mosquitto") / "bin/mosquitto_passwd"
    subprocess.run([passwd, "-c", "-b", tmp_path / "users", "api", "p@ss/hunter2"], check=True)
    broker = start_mosquitto(
        *(f"cafile {authority}", f"certfile {own}", f"keyfile {own}", "require_certificate true"),
        *("allow_anonymous false", f"password_file {tmp_path / 'users'}"),
    )
    url = f"mqtts://api:p%40ss%2Fhunter2@127.0.0.1:{broker.port}"
    right = {"WAYFIX_MQTT": url, "WAYFIX_MQTT_CA_FILE": authority, "WAYFIX_MQTT_CERT_FILE": own}
    for change, words in (
        ({"WAYFIX_MQTT_CA_FILE": ""}, "not trusted"),
        ({"WAYFIX_MQTT": url.replace("%40", "")}, "not authorized"),
    ):
        api = start_api(**right | change)
        assert words in api.log.read_text()
        assert "hunter2" not in api.log.read_text()
        api.stop()
    api, device = start_api(**right), MqttDevice(broker.port)
    device.client.tls_set(authority, own)
    device.client.username_pw_set("api", "p@ss/hunter2")
    with device:
        device.publish([(f"{settings.topic_prefix}/scans/s/d", '{"scan_id": 1, "wifi": {}}')])
    assert numbers_once(api, 1) == [1]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"mqtt": "host:1883"}, "not a URL"),
        ({"mqtt": "mqtt://user:hunter2/x@host"}, "percent-encode"),
        ({"mqtt_password": "hunter2"}, "needs a user"),
        ({"mqtt_share_group": "apis"}, "WAYFIX_MQTT_CLIENT_ID"),
        ({"mqtt_topics": "a/#/b"}, "no plain topic filter"),
        ({"mqtt_ca_file": __file__}, "mqtts://"),
        ({"mqtt": "mqtts://host", "mqtt_ca_file": __file__}, "PEM"),
    ],
)
def test_wrong_settings_are_named(given, words):
    with pytest.raises(InputError, match=words) as raised:
        ScansSession(Settings(**{"mqtt": "mqtt://host"} | given))
    assert "hunter2" not in str(raised.value)
