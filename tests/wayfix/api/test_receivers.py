"""Receivers' forms by every door, on a real Kafka and Mosquitto."""

import json
import time
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from benchmarks.mosquitto import MqttDevice
from schemas.times import now_ms
from stream_app.registry import ApiStatus, Fleet
from tests.schemas.forms.test_receivers import (
    HEARD,
    PHONE,
    TAG,
    UUID,
    meraki,
    meraki_client,
    raddec,
)
from tests.support import eventually, refusal, wayfix

KEY = "5ec2e7" * 5
BARE_TAG, BARE_PHONE = TAG.replace(":", ""), PHONE.replace(":", "")
TOPICS = "espresense/#, home/#, homeassistant/#, paretoanywhere/#"


def espresense(own_id, mac, receiver="hall", rssi=-61.25):
    body = {"mac": mac, "id": own_id, "irk": KEY, "rssi@1m": -59, "rssi": rssi, "distance": 1.2}
    return f"espresense/devices/{own_id}/{receiver}", json.dumps(body)


def gateway(mac, **more):
    body = {"id": mac.upper(), "mac_type": 0, "rssi": -74} | more
    return f"home/ward/BTtoMQTT/{mac.replace(':', '').upper()}", json.dumps(body)


def passive(**signals):
    return {"f": "Depot", "d": "Pi-1", "l": "", "t": 0, "s": signals, "gps": {}}


def assert_nothing_leaks(api, *replies):
    letters = [json.loads(one.value) for one in api.records(api.settings.dead_letters)]
    kept = [*api.records(), *letters, *(b64decode(one["value_base64"] or "") for one in letters)]
    text = f"{kept} {api.log.read_text()} {api.get('/metrics').text} {replies}".lower()
    assert [secret for secret in (PHONE, BARE_PHONE, KEY, "hunter2") if secret in text] == []


def test_over_http_only_named_tags_get_past(start_api, settings, tmp_path):
    (tags := tmp_path / "tags").touch()
    api = start_api(
        WAYFIX_TAGS_FILE=str(tags), WAYFIX_MERAKI_VALIDATOR="c0ffee", WAYFIX_LOG_LEVEL="DEBUG"
    )
    post = meraki(meraki_client(PHONE, 1), meraki_client(TAG, 1), meraki_client(TAG))
    escaped = json.dumps(raddec(PHONE)).replace("transmitterId", "\\u0074ransmitterId").encode()
    doors = [
        ("/v1/scans", [raddec(PHONE), raddec()]),
        ("/v1/scans", post),
        ("/v1/meraki", post),
        ("/data", [raddec(), raddec(PHONE)]),
        ("/passive", passive(wifi={PHONE: -50}, bluetooth={TAG.upper(): -61})),
    ]
    replies = [api.post(*door) for door in [*doors, ("/v1/locate", post), ("/v1/scans", escaped)]]
    assert all(one.ok and "Name yours in WAYFIX_TAGS" in one.text for one in replies)
    assert api.log.read_text().count("WAYFIX_TAGS") == 1
    assert api.metric("wayfix_api_scans_total", outcome="not_named") == 13
    eventually(lambda: "WAYFIX_TAGS" in str(Fleet(settings).running(ApiStatus)))

    tags.write_text(f"trolley-12 = {BARE_TAG}")
    eventually(lambda: api.metric("wayfix_api_named_tags"))
    replies += [api.post(f"{path}?site=depot", body) for path, body in doors]
    own = {"device_id": TAG.upper(), "receiver": "gw", "rssi": -70, "age_ms": 60_000}
    assert api.post("/v1/scans?site=depot", own).json() == {"accepted": 1, "refused": []}
    *scans, found3, found_own = on_topic = api.scans()
    assert {(one["device_id"], one["site"]) for one in on_topic} == {("trolley-12", "depot")}
    assert [one["receivers"] for one in scans] == [HEARD] * 4
    assert (found3["receiver"], found3["rssi"], found3["find3_family"]) == ("pi-1", -61, "Depot")
    assert 0 <= now_ms() - found3["time"] < 59_000 < found3["time"] - found_own["time"] + 5000

    crowd = meraki(*[meraki_client(PHONE, 1, 2, 3)] * 1000, meraki_client(TAG, *[1] * 1001))
    assert api.post("/v1/meraki", crowd).json()["accepted"] == 1001
    assert api.post("/passive", passive(wifi={})).json()["success"] is True
    for path, body in ("/passive", passive(**{PHONE: -50})), ("/passive", own), ("/v1/meraki", own):
        replies.append(api.post(path, body))
        assert replies[-1].status_code == 400
    assert api.get("/v1/meraki").text == "c0ffee"
    assert_nothing_leaks(api, *(one.text for one in replies))


def test_over_mqtt_only_named_tags_get_past_and_other_topics_are_passed_over(
    start_api, start_mosquitto, settings, env
):
    broker, own = start_mosquitto(), f"{settings.topic_prefix}/scans/depot"
    with MqttDevice(broker.port) as device:
        device.publish([espresense(BARE_TAG, BARE_TAG, "retained")], retain=True)
    tags = f"{TAG}, irk:*, badge=iBeacon:{UUID}-1-2"
    options = {"WAYFIX_MQTT": broker.url, "WAYFIX_TAGS": tags}
    api = start_api(**options, WAYFIX_MQTT_TOPICS=TOPICS, WAYFIX_LOG_LEVEL="DEBUG")
    topic, body = espresense(f"tile:{BARE_TAG}", BARE_TAG)
    named = [
        (topic, body),
        gateway(TAG),
        (f"paretoanywhere/devices/{BARE_TAG}/2/raddec", json.dumps(raddec())),
        (f"{own}/{topic}", body),
        (f"{own}/{TAG.upper()}", '{"receiver": "gw", "rssi": -70}'),
        gateway(PHONE, uuid=UUID.replace("-", ""), major=1, minor=2, unixtime=1_700_000_000),
        espresense(f"irk:{KEY}", BARE_PHONE),
    ]
    passers_by = [
        espresense("apple:1005:9-26", BARE_PHONE),
        gateway(PHONE),
        (f"{own}/gateway", json.dumps(raddec(PHONE))),
    ]
    others = [
        ("espresense/rooms/hall/status", "online"),
        ("espresense/rooms/hall/known_irks", KEY),
        ("espresense/rooms/hall/telemetry", '{"ip": "192.0.2.7", "rssi": -40}'),
        (f"espresense/settings/irk:{KEY}/config", '{"id": "phone"}'),
        (f"{topic}/battery", '{"rssi": -1}'),
        ("home/ward/BTtoMQTT", '{"interval": 100, "minrssi": -100}'),
        (gateway(TAG)[0], json.dumps({"id": TAG, "presence": "absent"})),
        ("home/ward/LWT", "online"),
        (f"{own}/paretoanywhere/devices/{BARE_PHONE}/2/dynamb", '{"batteryPercentage": 9}'),
        ("home/ward/SYStoMQTT", '{"uptime": 9, "rssi": -40, "modules": ["BT"]}'),
        ("home/presence/ward", gateway(PHONE)[1]),
        (f"homeassistant/sensor/{BARE_PHONE}/config", json.dumps({"device": {"ids": [PHONE]}})),
        (f"paretoanywhere/devices/{BARE_PHONE}/2/dynamb", json.dumps({"deviceId": BARE_PHONE})),
    ]
    invalid = [
        espresense(f"irk:{KEY}", BARE_PHONE, rssi="loud"),
        (f"paretoanywhere/devices/{BARE_PHONE}/2/raddec", json.dumps(raddec(PHONE))[:-9]),
        (f"{own}/meraki", json.dumps(meraki(meraki_client(PHONE, 1)), indent=1)[:-9]),
        (f"{own}/{BARE_PHONE}", gateway(PHONE)[1]),
    ]
    with MqttDevice(broker.port) as device:
        device.publish([*named, *passers_by, *others, *invalid])
        eventually(lambda: len(api.records(settings.dead_letters)) >= len(invalid))
        for outcome, sent in ("not_named", passers_by), ("skipped", others), ("invalid", invalid):
            assert api.metric("wayfix_api_scans_total", outcome=outcome) == len(sent)
        *of_tag, badge, phone = sorted(api.scans(), key=lambda one: one["device_id"])
        assert [(one.get("receiver"), one.get("rssi"), one.get("site")) for one in of_tag] == [
            ("hall", -61.25, None),
            ("ward", -74, None),
            (None, None, None),
            ("hall", -61.25, "depot"),
            ("gw", -70, "depot"),
        ]
        assert (badge["device_id"], badge["time"], phone["receiver"]) == ("badge", 1.7e9, "hall")
        assert_nothing_leaks(api)
        assert "WARNING" not in api.log.read_text()

        with ThreadPoolExecutor(1) as thread:
            listing = thread.submit(wayfix, "tags", "--seconds=0.5", env=env | options)
            while not listing.done():
                device.publish(
                    [espresense(f"irk:{KEY}", "", rssi=-30), gateway(PHONE), gateway(TAG)]
                )
                time.sleep(0.05)
    said = listing.result().stdout
    rows = [line.split() for line in said.splitlines()]
    assert rows[1] == [phone["device_id"], "-30", "hall", "1", phone["device_id"]]
    assert sorted(rows[2:4]) == [[TAG, "-74", "ward", "1", TAG], [PHONE, "-74", "ward", "1"]]
    assert rows[-1] == ["Receivers:", "hall,", "ward"]
    broker.stop()
    assert "Cannot use the MQTT broker" in refusal("tags", env=env | options)


def test_sightings_keep_their_times_while_kafka_or_the_api_is_away(
    start_api, start_mosquitto, frozen_kafka
):
    def times_once(count):
        eventually(lambda: api.metric("wayfix_api_scans_total", outcome="accepted") == count)
        return [one["time"] for one in api.scans()]

    broker = start_mosquitto()
    options = {"WAYFIX_MQTT": broker.url, "WAYFIX_MQTT_TOPICS": TOPICS, "WAYFIX_TAGS": TAG}
    api = start_api(**options)
    with MqttDevice(broker.port) as device:
        with frozen_kafka():
            started_ms = now_ms()
            for count in 1, 2, 3:
                device.publish([gateway(TAG), gateway(PHONE)])
                eventually(lambda n=count: api.metric("wayfix_api_scans_total") == n)
                time.sleep(0.01)
            resumed_ms = now_ms()
        first, second, third = times_once(3)
        assert started_ms <= first < second < third < resumed_ms
        api.stop()
        device.publish([gateway(TAG)] * 4)
    api = start_api(**options)
    kept = times_once(4)[3:]
    steps = [later - earlier for earlier, later in pairwise(kept)]
    assert min(steps) > 10
    assert max(steps) - min(steps) <= 2
    assert third < kept[0] < kept[-1] < now_ms()
