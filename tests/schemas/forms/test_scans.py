import json
import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas import Invalid, LabelledScan, Scan, Skipped
from schemas.decoding import decode, from_fields
from schemas.forms.find3 import site_among
from tests.support import decode_one

A, B = "00:00:5e:00:53:01", "00:00:5e:00:53:02"
LISTED = [{"macAddress": A, "signalStrength": -48}, {"macAddress": B, "signalStrength": -71.0}]


def fields_of(event, key=None):
    value = event if isinstance(event, bytes) else json.dumps(event).encode()
    return decode_one(value, Scan, key).model_dump(exclude_none=True)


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


@pytest.mark.parametrize(
    ("address", "signal"),
    [
        ("BSSID", "level"),
        ("bssid", "signal_dbm"),
        ("MAC", "RSSI"),
        ("apMac", "signalLevel"),
        ("Mac Address", "Signal (dBm)"),
        ("addr", "rss"),
    ],
)
def test_a_reading_may_have_any_key_that_a_header_may(address, signal):
    wifi = [{address: A, signal: -48, "type": "b/g/n"}, {address: B, signal: -71, "type": "beacon"}]
    assert fields_of({"device_id": "c", "wifi": wifi})["wifi"] == {A: -48, B: -71}


def test_dbm_is_preferred_to_a_percentage_and_cell_towers_are_left_out():
    wifi = [{"mac": A, "signal": 80, "rssi": -48}, {"mac": "262_1", "rssi": -90, "type": "LTE"}]
    assert fields_of({"device_id": "c", "wifi": wifi})["wifi"] == {A: -48}


def test_readings_may_be_objects_by_address():
    assert fields_of({"device_id": "c", "wifi": {A: {"rssi": -48, "ch": 6}}})["wifi"] == {A: -48}


@pytest.mark.parametrize(
    ("event", "words"),
    [
        ({"wifi": [{"hw": A, "pwr": -48}]}, "no address or signal.*'hw', 'pwr'"),
        ({"wifi": [{"mac": A, "pwr": -48}]}, "no signal.*'mac', 'pwr'"),
        ({"ble": [{"uuid": A, "rssi": -48}]}, "ble: .*no address.*'uuid', 'rssi'"),
        ({"wifi": [*LISTED, {"hw": A}]}, "'hw'"),
        ({"wifiAccessPoints": [{"macAddress": A, "pwr": -48}]}, "'pwr'"),
        ({"d": "c", "s": {"radio": {A: -48}}}, "'radio'"),
        ({"wifi": [{"mac": A, "signal": "80%"}]}, "percentage"),
    ],
)
def test_readings_that_cannot_be_read_are_refused_with_their_keys(event, words):
    assert re.search(
        words, decode_one(json.dumps({"device_id": "c"} | event).encode(), Scan).detail
    )


@pytest.mark.parametrize("blank", [float("nan"), "NaN", -math.inf, "unknown", "unavailable", "N/A"])
def test_what_is_not_heard_in_a_table_is_not_heard_in_json(blank):
    assert fields_of({"device_id": "c", "wifi": {A: -48, B: blank}})["wifi"] == {A: -48, B: None}


@pytest.mark.parametrize("wifi", [{A: -48}, LISTED[:1]], ids=["object", "list"])
@pytest.mark.parametrize(
    ("extra", "meant"),
    [
        ({"timestamp": 1.8e9}, {"time": 1.8e9}),
        ({"Time": 1.8e9, "scanId": 7}, {"time": 1.8e9, "scan_id": "7"}),
        ({"time": 1.8e9, "timestamp": 5}, {"time": 1.8e9}),
        ({"bluetooth": {B: -60}}, {"ble": {B: -60}}),
        ({"beacons": LISTED[1:]}, {"ble": {B: -71}}),
        ({"timestamp": "at noon", "bluetooth": {"on": True}, "beacons": 3, "scan": "full"}, {}),
        ({"device": "esp32", "Site": ["x"]}, {}),
    ],
)
def test_a_field_may_have_another_name_if_its_value_fits(wifi, extra, meant):
    event, clean = {"device_id": "c", "wifi": wifi} | extra, {"device_id": "c", "wifi": {A: -48}}
    assert fields_of(event) == clean | meant
    assert from_fields(event, Scan)[0].model_dump(exclude_none=True) == clean | meant


def test_a_scan_may_be_wholly_in_other_names():
    assert fields_of({"deviceId": "c", "APs": LISTED}) == {
        "device_id": "c",
        "wifi": {A: -48, B: -71},
    }


def test_find3():
    event = {"f": " Depot", "d": "Cart ", "t": 1800000000123, "l": "Dock", "s": {"wifi": {A: -48}}}
    assert fields_of(event) == {
        "device_id": "cart",
        "site": "depot",
        "find3_family": " Depot",
        "time": 1800000000123,
        "wifi": {A: -48},
    }
    assert fields_of({"d": "cart", "s": {"bluetooth": {B: -60}}})["ble"] == {B: -60}
    labelled = json.dumps(event | {"label": {"x": 1, "y": 2, "floor": 0}}).encode()
    assert decode_one(labelled, LabelledScan).label.zone == "dock"


@pytest.mark.parametrize(
    ("family", "sites", "site"),
    [
        ("Depot", ["depot"], "depot"),
        ("Depot", ["Depot", "depot"], "Depot"),
        ("DEPOT ", ["Depot", "depot"], "depot"),
        ("depot", ["Depot", "Dock"], "Depot"),
        ("Depot", ["Dock"], "depot"),
    ],
)
def test_a_find3_family_is_the_site_as_written_or_else_in_any_case(family, sites, site):
    scan = decode_one(json.dumps({"f": family, "d": "c", "s": {"wifi": {}}}).encode(), Scan)
    assert site_among(scan, sites) == site
    assert site_among(Scan(device_id="c", wifi={}, site=family), sites) == family


def test_geosubmits_reports_are_labelled_in_degrees():
    position = {"latitude": 52.5, "longitude": 13.4, "accuracy": 5}
    report = {"timestamp": 1.8e12, "position": position, "wifiAccessPoints": LISTED}
    items = [report, {"position": position, "cellTowers": [{"signalStrength": -90}]}, report]
    first, second = decode(json.dumps({"items": items}).encode(), LabelledScan, b"phone", "r")
    assert (first.device_id, first.time, first.wifi) == ("phone", 1.8e12, {A: -48, B: -71})
    assert (first.label.x, first.label.y, first.label.is_in_degrees) == (13.4, 52.5, True)
    assert (first.scan_id, second.scan_id) == ("r:1", "r:2")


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


def test_a_position_is_never_a_label():
    position = {"x": 1, "y": 2, "floor": 0, "accuracy_m": 3, "floor_confidence": 0.9}
    value = json.dumps({"device_id": "c", "wifi": {}, "label": position}).encode()
    assert "own estimates" in decode_one(value, LabelledScan).detail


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


KEYS = st.sampled_from(
    "device_id wifi ble mac rssi age type timestamp bluetooth label s d f l t deviceInfo devEui"
    " object end_device_ids uplink_message decoded_payload result correlation_ids data observations"
    f" locations rssiRecords items position longitude wifiAccessPoints mac1 rssi1 {A}".split()
)
VALUES = st.recursive(
    st.sampled_from([None, True, 0, -50, 1.8e9, 1e308, 10**400, math.nan, "", "BLE", A]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=400)
@given(
    VALUES,
    st.sampled_from(
        [
            lambda part: part,
            lambda part: {"device_id": "c", "wifi": [{"mac": A, "rssi": part, "age": part}, part]},
            lambda part: {"device_id": "c", "wifi": {A: -50}, "bluetooth": part, "ts": part},
            lambda part: {"deviceInfo": {"devEui": "1"}, "time": part, "object": part},
            lambda part: {"end_device_ids": {"device_id": "c"}, "uplink_message": part},
            lambda part: {"data": {"observations": [{"locations": [part]}, part]}, "type": part},
            lambda part: {"items": [{"position": part, "wifiAccessPoints": part}, part]},
            lambda part: {"d": part, "f": part, "l": part, "label": part, "s": {"wifi": part}},
        ]
    ),
)
def test_anything_in_any_form_is_a_scan_or_says_why_not(part, event):
    found = decode(json.dumps(event(part)).encode(), Scan, b"key", "id")
    assert {type(one) for one in found} in ({Scan}, {Invalid}, {Skipped}, {Scan, Invalid})
