"""Receivers' forms and listed ranges, as the topic and files take them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas import Scan, Skipped
from schemas.decoding import decode
from schemas.forms.output import OutputFormat, unwrap_position
from schemas.forms.tags import tag_id

TAG, PHONE = "00:00:5e:00:53:0a", "02:00:5e:00:53:ee"
HEARD = {"hall": -61, "ward": -74}
UUID = "1de4b189-115e-45f6-b44e-509352269977"


def raddec(tag=TAG, heard=HEARD, **more):
    signature = [{"receiverId": name, "receiverIdType": 2, "rssi": heard[name]} for name in heard]
    event = {"transmitterId": tag.replace(":", ""), "transmitterIdType": 2}
    return event | {"rssiSignature": signature, "packets": ["c0ffee"]} | more


def meraki_client(tag, *seconds, heard=HEARD):
    records = [{"apMac": name, "rssi": dbm} for name, dbm in heard.items()]
    locations = [{"time": f"2026-01-15T08:00:0{one}Z", "rssiRecords": records} for one in seconds]
    latest = {"nearestApMac": "hall", "nearestApRssi": -61}
    return {"clientMac": tag, "locations": locations, "latestRecord": latest}


def meraki(*clients, secret="hunter2"):  # noqa: S107
    return {"version": "3.0", "secret": secret, "type": "BLE", "data": {"observations": clients}}


def decoded(event):
    return decode(json.dumps(event).encode(), Scan, record_id="r")


@given(
    st.binary(min_size=6, max_size=6).filter(lambda address: 0 < sum(address) < 6 * 255),
    st.sampled_from([str.lower, str.upper]),
)
def test_each_spelling_of_an_address_is_one_tag(address, case):
    spellings = [address.hex(), address.hex("-"), address.hex(".", 2), f"tile:{address.hex()}"]
    spellings.append(":".join(f"{octet:x}" for octet in address))
    assert {tag_id(case(one)) for one in spellings} == {address.hex(":")}


@given(st.text() | st.sampled_from([f"irk:{'ab' * 16}", f"IBEACON:{UUID.upper()}_1_2"]))
def test_a_tags_id_is_its_own_id(text):
    assert tag_id(tag_id(text)) == tag_id(text)


def test_other_ids_stay_text_but_for_a_phones_key():
    for text in "Trolley 12", "apple:1005:9-26", "asset:000000000123", "00:00:00:00:00:00":
        assert tag_id(text) == text
    assert tag_id(f"ibeacon:{UUID.replace('-', '').upper()}-1-2") == f"iBeacon:{UUID}-1-2"
    assert "abab" not in tag_id(f"irk:{'ab' * 16}") != tag_id(f"irk:{'ab' * 15}ac")


def test_a_raddec_is_a_whole_scan_unless_its_tag_has_gone():
    event = raddec(timestamp=1_800_000_000_123, events=[3])
    event["rssiSignature"].append({"receiverId": "hall", "receiverAntenna": 2, "rssi": -80})
    (scan,) = decoded(event)
    assert (scan.device_id, scan.receivers, scan.wifi) == (TAG, HEARD, {})
    assert scan.time == event["timestamp"]
    for unheard in raddec(events=[4]), raddec(heard={}):
        assert isinstance(*decoded(unheard), Skipped)


def test_meraki_gives_a_scan_for_each_location_of_each_client_in_order():
    clients = meraki_client(TAG.upper(), 2, 1), meraki_client(PHONE)
    *scans, refused = decoded(meraki(*clients, meraki_client("b", 3, heard={"hall": 40})))
    assert [(one.device_id, one.scan_id, one.time.second, one.receivers) for one in scans] == [
        (TAG, "r:1", 1, HEARD),
        (TAG, "r:2", 2, HEARD),
    ]
    assert "percentage" in refused.detail
    assert isinstance(*decoded(meraki(meraki_client(PHONE))), Skipped)
    assert "1,000 scans" in decoded(meraki(meraki_client(TAG, *[1] * 1001)))[0].detail


@pytest.mark.parametrize(
    "ranges",
    [
        {"a": "4.25", "b": -0.3, "c": "n/a"},
        {"a": {"distance_cm": 425}, "b": {"range": -0.3}, "c": {"range": float("nan")}},
        [
            {"macAddress": "a", "distanceMm": 9000, "distanceStdDevMm": 300, "status": 0},
            {"macAddress": "a", "distanceMm": 4250, "rssi": -60, "status": 0},
            {"anchor": "b", "distance_mm": "-300"},
            {"bssid": "c", "distance_m": None},
            {"macAddress": "d", "distanceMm": 0, "status": 1},
        ],
    ],
)
def test_ranges_come_in_metres_however_they_are_written(ranges):
    (scan,) = decoded({"device_id": "cart", "wifi": None, "ranges": ranges})
    assert scan.ranges == {"a": 4.25, "b": -0.3, "c": None}


def test_a_status_of_true_is_not_androids_failure():
    (scan,) = decoded({"device_id": "cart", "ranges": [{"id": "a", "range": 3, "status": True}]})
    assert scan.ranges == {"a": 3}


@pytest.mark.parametrize(
    "event",
    [
        lambda name: {"device_id": "cart", "ranges": [{"id": name, "distance": 3}]},
        lambda name: {"device_id": "cart", "receivers": [{"id": name, "rssi": -61}]},
        lambda name: {"device_id": "cart", "wifi": [{"ap": name, "rssi": -61}]},
        lambda name: {"deviceId": name, "scanId": name, "wifi": HEARD},
        lambda name: raddec(heard={name: -61}),
    ],
)
def test_the_number_0_is_a_name(event):
    (scan,) = decoded(event(0))
    assert isinstance(scan, Scan)
    assert [scan] == decoded(event("0"))


@pytest.mark.parametrize(
    "receivers",
    [
        {"hall": "-61 dBm", "ward": -74.0},
        [
            {"gateway": "hall", "RSSI": -61},
            {"id": "ward", "rssi": "-74"},
            {"id": "hall", "rssi": -90},
        ],
    ],
)
def test_receivers_may_be_written_as_loosely_as_wifi(receivers):
    assert decoded({"device_id": "tag", "receivers": receivers})[0].receivers == HEARD


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"ranges": [{"mac": "a", "tof": 3}]}, "no distance under a key that Wayfix knows"),
        ({"ranges": [{"mac": "a", "distance": 4250}]}, "like millimetres"),
        ({"ranges": {"a": "far"}}, "ranges.a"),
        ({"receivers": [{"rssi": -61}]}, "no receiver"),
    ],
)
def test_readings_that_cannot_be_read_are_named(fields, words):
    assert words in decoded({"device_id": "cart"} | fields)[0].detail


def test_a_scan_keeps_working_whose_sender_has_other_uses_for_those_keys():
    (scan,) = decoded({"device_id": "cart", "wifi": HEARD, "ranges": [1, 6], "receivers": 2})
    assert (scan.wifi, scan.ranges, scan.receivers) == (HEARD, None, None)


@pytest.mark.parametrize("form", OutputFormat)
def test_every_form_of_a_position_says_that_it_is_unsurveyed(form):
    position = {"device_id": TAG, "site": "depot", "time": None, "status": "located", "floor": 0}
    position |= {"lon": 13.4, "lat": 52.5, "accuracy_m": 4.0, "unsurveyed": True}
    assert unwrap_position(form.of(position)) == position
