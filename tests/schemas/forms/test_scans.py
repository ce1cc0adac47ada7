import json

import pytest

from schemas import LabelledScan, Scan, Skipped
from schemas.decoding import decode

A, B = "00:00:5e:00:53:01", "00:00:5e:00:53:02"
LISTED = [{"macAddress": A, "signalStrength": -48}, {"macAddress": B, "signalStrength": -71.0}]
DEVICE = {"devEui": "0101010101010101", "deviceProfileName": "tag", "tags": {"site": "depot"}}


def fields_of(event, key=None):
    value = event if isinstance(event, bytes) else json.dumps(event).encode()
    return decode(value, Scan, key).model_dump(exclude_none=True)


@pytest.mark.parametrize(
    "value",
    [
        b'{"device_id": "c", "wifi": {"a": -48, "b": -71, "a": -90}}',
        b'{"device_id": "c", "wifi": {"a": "-48", "b": -71, "a": 0, "a": null, "a": 100}}',
        b'{"o": {"wifi": 1}, "device_id": "c", "wifi": {"a": -48, "b": -71, "b": -72}}',
        '{"device_id": "c", "wifi": {"a": "-48 dBm", "b": "\u221271"}, "site": ""}'.encode(),
        b'\xef\xbb\xbf{"device_id": "c", "wifi": {"a": -48, "b": -71}}',
        b'{"device_id": "c", "wifi": [{"bssid": "a", "rssi": -48}, {"mac": "b", "rssi": -71}]}',
    ],
)
def test_a_loosely_written_scan_is_the_clean_one(value):
    assert fields_of(value) == {"device_id": "c", "wifi": {"a": -48, "b": -71}}


def test_find3():
    event = {"f": "depot", "d": "cart", "t": 1800000000123, "l": "dock", "s": {"wifi": {A: -48}}}
    assert fields_of(event) == {
        "device_id": "cart",
        "site": "depot",
        "time": 1800000000123,
        "wifi": {A: -48},
    }
    assert fields_of({"d": "cart", "s": {"bluetooth": {B: -60}}})["ble"] == {B: -60}
    labelled = json.dumps(event | {"label": {"x": 1, "y": 2, "floor": 0}}).encode()
    assert decode(labelled, LabelledScan).label.zone == "dock"


def test_google_and_ichnaea():
    event = {
        "wifiAccessPoints": [
            LISTED[0] | {"age": 800},
            {"macAddress": A, "signalStrength": -80},
            {"macAddress": B, "age": 900},
            {"macAddress": "00:00:5e:00:53:03", "signalStrength": -30, "ssid": "home_nomap"},
            {"macAddress": "00:00:5e:00:53:04", "signalStrength": -30, "age": 600_000},
        ],
        "bluetoothBeacons": [LISTED[1]],
        "considerIp": False,
    }
    assert fields_of(event, b"cart") == {
        "device_id": "cart",
        "age_ms": 800,
        "reading_ages_ms": {A: 800, B: 900, f"ble:{B}": 800},
        "wifi": {A: -48, B: None},
        "ble": {B: -71},
    }


@pytest.mark.parametrize(
    "decoded",
    [
        {"wifi": LISTED},
        {"battery": 3.1, "table": {"whatever": [LISTED]}},
        {"aps": [{"mac": A, "rssi": "-48"}, {"mac": B, "rssi": "-71"}]},
        {"scan": {A: -48, B: -71}},
    ],
)
def test_a_chirpstack_uplink(decoded):
    event = {"deduplicationId": "u1", "time": "2027-01-15T08:00:00.123456789+00:00"}
    fields = fields_of(event | {"deviceInfo": DEVICE, "object": decoded | {"bleScan": LISTED[:1]}})
    assert fields.pop("time").timestamp() == pytest.approx(1_800_000_000.123, abs=1e-3)
    assert fields == {
        "device_id": DEVICE["devEui"],
        "device_type": "tag",
        "site": "depot",
        "scan_id": "u1",
        "wifi": {A: -48, B: -71},
        "ble": {A: -48},
    }


@pytest.mark.parametrize(
    "rest", [{"devAddr": "00189440"}, {"level": "ERROR"}, {"object": {"temperature": -20}}]
)
def test_chirpstacks_other_events_are_skipped(rest):
    assert isinstance(decode(json.dumps({"deviceInfo": DEVICE} | rest).encode(), Scan), Skipped)


def test_a_position_is_never_a_label():
    position = {"x": 1, "y": 2, "floor": 0, "accuracy_m": 3, "floor_confidence": 0.9}
    value = json.dumps({"device_id": "c", "wifi": {}, "label": position}).encode()
    assert "own estimates" in decode(value, LabelledScan).detail


@pytest.mark.parametrize("age", [2500, 2500.0, "2500"])
def test_listed_readings_keep_their_ages_and_the_scan_its_time(age):
    wifi = [LISTED[0] | {"age_ms": 400}, LISTED[1] | {"age_ms": age}]
    assert fields_of({"device_id": "cart", "wifi": wifi}) == {
        "device_id": "cart",
        "wifi": {A: -48, B: -71},
        "reading_ages_ms": {A: 400, B: 2500},
    }


@pytest.mark.parametrize("age", [None, "", "old", [], "nan"])
def test_a_reading_with_no_usable_age_counts_as_the_freshest(age):
    wifi = [LISTED[0] | {"age_ms": 400}, LISTED[1] | {"age_ms": age}]
    assert fields_of({"device_id": "cart", "wifi": wifi})["reading_ages_ms"] == {A: 400, B: 400}


@pytest.mark.parametrize("age", [31_000, 1e300])
def test_a_reading_that_is_far_older_than_the_rest_is_left_out(age):
    wifi = [LISTED[0] | {"age_ms": 400}, LISTED[1] | {"age_ms": age}]
    assert fields_of({"device_id": "cart", "wifi": wifi})["wifi"] == {A: -48}


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_readings_of_one_address_the_fresher_is_kept(order):
    wifi = [
        {"mac": A, "rssi": -40, "age_ms": 9000},
        {"mac": A, "rssi": -70, "age_ms": 100},
        {"mac": A, "rssi": None, "age_ms": 0},
    ]
    fields = fields_of({"device_id": "cart", "wifi": wifi[::order]})
    assert (fields["wifi"], fields["reading_ages_ms"]) == ({A: -70}, {A: 100})
