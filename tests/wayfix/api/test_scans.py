import json
import time
from pathlib import Path

import pytest
from websockets.sync.client import connect

from schemas.scan import Label
from stream_app.kafka.records import from_kafka
from tests.schemas.forms.test_uplinks import HEARD, chirpstack, listed, things_stack
from trainer.labels.gathering import labels_by_site
from wayfix.api.payloads import MAX_PAYLOAD_BYTES

SCAN = {"device_id": "cart", "wifi": HEARD}


def test_scans_are_in_kafka_once_accepted_and_the_rest_are_named(start_api):
    api = start_api(fresh=True)
    body = [SCAN | {"site": "own"}, {"wifi": HEARD}, SCAN | {"wifi": {"ap": 90}}, 7]
    reply = api.post("/v1/scans?site=depot&device_id=tag%201", body)
    assert (reply.status_code, reply.json()["accepted"]) == (202, 2)
    refused = reply.json()["refused"]
    assert [(one["index"], one["reason"]) for one in refused] == [(2, "schema"), (3, "schema")]
    assert "dBm" in refused[0]["detail"]
    assert {one["device_id"]: one["site"] for one in api.scans()} == {
        "cart": "own",
        "tag 1": "depot",
    }
    assert api.metric("wayfix_api_scans_total", outcome="accepted") == 2
    assert api.metric("wayfix_api_request_duration_seconds_count", route="/v1/scans") == 1
    assert "libtorch" not in Path(f"/proc/{api.process.pid}/maps").read_text()

    for status, body, options in [
        (400, b"", {}),
        (400, b"oops", {}),
        (400, [{"wifi": HEARD}], {}),
        (400, SCAN, {"params": {"site": "s" * 257}}),
        (413, [SCAN] * 10_001, {}),
        (413, SCAN | {"note": "n" * 300_000}, {}),
        (413, b" " * (MAX_PAYLOAD_BYTES + 1), {}),
        (415, SCAN, {"headers": {"Content-Encoding": "gzip"}}),
    ]:
        reply = api.post("/v1/scans", body, **options)
        assert reply.headers["Content-Type"] == "application/problem+json"
        assert reply.status_code == reply.json()["status"] == status
    chunks = iter([b" " * 1024 * 1024] * 9)
    assert api.request("POST", "/v1/scans", data=chunks).status_code == 413
    assert [api.get(path).json()["status"] for path in ("/nowhere", "/v1/scans")] == [404, 405]
    assert len(api.scans()) == 2
    api.stop()


def test_webhooks_work_as_their_servers_send_them(start_api):
    api = start_api()
    for form, path in (things_stack, "/v1/scans/"), (chirpstack, "/v1/scans?event=up"):
        reply = api.post(path, form({"wifi": listed(HEARD)}))
        assert (reply.status_code, reply.json()) == (202, {"accepted": 1, "refused": []})
        reply = api.post(path, form({"battery": 90}))
        assert (reply.status_code, reply.json()["refused"][0]["reason"]) == (202, "not_a_scan")
    scans = api.scans()
    assert sorted(scan["device_id"] for scan in scans) == ["tag-1", "tag-1"]
    assert all((scan["wifi"], scan["site"]) == (HEARD, "depot") for scan in scans)


def test_find3s_android_app_is_told_that_its_scan_arrived(start_api):
    api = start_api()
    scan = {"f": "depot", "d": "phone", "l": "", "t": 1, "s": {"bluetooth": {}, "wifi": HEARD}}
    with connect(f"ws://127.0.0.1:{api.port}/ws?family=Depot&device=Phone", proxy=None) as socket:
        socket.send("Hello")
        api.post("/data", scan | {"d": "another"})
        assert api.post("//data", scan).json()["success"] is True
        sensors = json.loads(message := socket.recv(30))["sensors"]
    assert (sensors["d"], len(sensors["s"]["wifi"]), sensors["s"]["bluetooth"]) == ("phone", 2, {})
    assert not any(name in message for name in HEARD)
    assert sensors["t"] / 1000 == pytest.approx(time.time(), abs=60)
    assert int(api.get("/now").text) / 1000 == pytest.approx(time.time(), abs=60)
    assert api.post("/data", {"s": {}}).json()["success"] is False
    assert [one["wifi"] for one in api.scans()] == [HEARD] * 2


def test_find3s_learning_scans_are_labels_only_from_an_admin(start_api, settings, tmp_path):
    send, admin = "send-0123456789abcdef", "admin-0123456789abcdef"
    (tokens := tmp_path / "tokens").write_text(f"send {send}\nadmin {admin}\n")
    api = start_api(WAYFIX_API_TOKENS_FILE=str(tokens))
    scan = {"f": "Home", "d": "phone", "t": 1_799_400_000_000, "s": {"wifi": HEARD}}
    for token, room, words in [
        (send, "Cellar", "needs the scope admin"),
        (admin, "", "accepted"),
        (admin, " Kitchen", "kept as a label"),
    ]:
        assert api.post(f"/t/{token}/data", scan | {"l": room}).json()["message"].endswith(words)
    assert len(api.scans()) == 3
    (record,) = api.records(settings.labels)
    ((site, label),) = labels_by_site(from_kafka(record), "default", ["Home"])
    assert (site, label.time_ms, label.scan.wifi) == ("Home", scan["t"], HEARD)
    assert label.scan.label == Label(zone="kitchen")
