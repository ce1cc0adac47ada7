"""Webhooks and MQTT, from a real recorder."""

import json
import socket
import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from benchmarks.mosquitto import MqttDevice
from tests.recording import events_on_topic, position, publish, walk, zone_alone
from tests.support import eventually, wayfix

SECRET = f"whsec_{b64encode(b'a key of thirty-two bytes, about').decode()}"


@pytest.fixture
def receiver():
    """It verifies each signature, and answers the statuses in `replies` first."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            event = Webhook(SECRET).verify(body, dict(self.headers))
            status = server.replies.pop(0) if server.replies else 204
            server.taken += [event] * (status == 204)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies, server.taken = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/hunter2"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def test_webhooks_are_signed_and_retried_and_a_dead_one_delays_nothing(
    start_recorder, settings, env, receiver
):
    with socket.create_server(("127.0.0.1", 0)) as never_answers:
        urls = f"http://127.0.0.1:{never_answers.getsockname()[1]}/hunter2, {receiver.url}"
        own = {"WAYFIX_WEBHOOKS": urls, "WAYFIX_WEBHOOK_SECRET": SECRET}
        recorder, receiver.replies = start_recorder(**own), [503, 307]
        publish(settings, walk("Ward", "Hall", "Hall"))
        eventually(lambda: len(receiver.taken) == 3)
        eventually(lambda: receiver.taken == events_on_topic(settings))
        eventually(lambda: recorder.metric("undelivered_events") == 3)
        recorder.stop()

    recorder, receiver.replies = start_recorder(**own), [400] * 3
    publish(settings, walk("Lift", "Lift", start_s=6))
    eventually(lambda: len(receiver.taken) > 3)
    assert [(one["kind"], one["zone"]) for one in receiver.taken[3:]] == [("entered", "Lift")]
    assert recorder.metric("dropped_events_total") == 1
    said = recorder.log.read_text() + wayfix("status", "--json", env=env | own, check=False).stdout
    assert "cannot be reached" in said
    assert "hunter2" not in said
    assert SECRET not in said


@contextmanager
def listening(broker):
    """Gives the messages so far, the retained ones first."""
    messages, subscribed = [], threading.Event()
    with MqttDevice(broker.port) as device:
        device.client.on_message = lambda _, __, one: messages.append(
            (one.topic, one.payload.decode())
        )
        device.client.on_subscribe = lambda *_: subscribed.set()
        device.client.subscribe("#")
        assert subscribed.wait(60)
        device.publish([("end", b"")])
        eventually(lambda: ("end", "") in messages)
        messages.remove(("end", ""))
        yield messages


def test_mqtt_gets_events_positions_and_trackers_and_a_forgotten_tracker_goes(
    start_recorder, start_mosquitto, settings, env
):
    broker, prefix, name = start_mosquitto(), settings.topic_prefix, "a/#+\0 é"
    own = {"WAYFIX_MQTT": broker.url, "WAYFIX_MQTT_PUBLISH": "events,positions,home_assistant"}
    with listening(broker) as messages:
        recorder = start_recorder(**own)
        eventually(lambda: "-recorder-" in broker.child.log.read_text())
        sent = [*map(zone_alone, walk("Ward", "Hall", "Hall", device=name))]
        publish(settings, [*sent, position(0, None)])
        eventually(lambda: {"Hall", "home"} <= {payload for _, payload in messages})
        eventually(lambda: sum("/events/" in topic for topic, _ in messages) == 3)
    for kind, expected in (
        ("positions", sent),
        ("events", eventually(lambda: events_on_topic(settings))),
    ):
        own_topic = f"{prefix}/{kind}/default/a%2F%23%2B%00 é"
        assert [
            json.loads(payload) for topic, payload in messages if topic == own_topic
        ] == expected

    def trackers():
        with listening(broker) as retained:
            states = {topic: payload for topic, payload in dict(retained).items() if payload}
        configs = [json.loads(states.pop(one)) for one in [*states] if one.endswith("/config")]
        return {one["name"]: states.pop(one["state_topic"], None) for one in configs} | states

    broker.stop()
    broker.start()
    broker.wait()
    eventually(lambda: trackers() == {name: "Hall", "cart": "home"})
    recorder.stop()
    wayfix("forget", "cart", env=env)
    start_recorder(**own, WAYFIX_SILENT_AFTER_S="1")
    publish(settings, [position(5, "Hall", name)])
    eventually(lambda: trackers() == {name: "not_home"})
