import json
from functools import reduce

import pytest

from schemas import Scan, Skipped
from schemas.decoding import decode
from schemas.times import scan_time_ms

A, B, C, D = (f"00:00:5e:00:53:0{number}" for number in range(1, 5))
HEARD, OTHERS = {A: -48, B: -71}, {C: -55, D: -60}
RECEIVED, RECEIVED_MS, HOUR_MS = "2027-01-15T08:00:00.000000001Z", 1_800_000_000_000, 3_600_000


def listed(signals, address="mac", **more):
    return [{address: name, "rssi": dbm, **more} for name, dbm in signals.items()]


def chirpstack(payload):
    device = {"devEui": "tag-1", "deviceProfileName": "badge", "tags": {"site": "depot"}}
    return {"deduplicationId": "as:up:1", "time": RECEIVED, "deviceInfo": device, "object": payload}


def things_stack(payload):
    return {
        "end_device_ids": {"device_id": "tag-1", "dev_eui": "00005EEF10000001"},
        "correlation_ids": ["gs:conn:7", "as:up:1"],
        "received_at": RECEIVED,
        "uplink_message": {
            "decoded_payload": payload,
            "rx_metadata": [{"gateway_ids": {"eui": "00005EEF1000"}, "rssi": -99}],
            "version_ids": {"model_id": "badge"},
            "attributes": {"site": "depot"},
        },
    }


@pytest.fixture(params=[chirpstack, things_stack])
def scans_of(request):
    return lambda payload: decode(json.dumps(request.param(payload)).encode(), Scan)


def age_ms(scan):
    return RECEIVED_MS - scan_time_ms(scan, RECEIVED_MS)


def measurement(kind, value, hours_ago=0):
    return {"type": kind, "timestamp": RECEIVED_MS - hours_ago * HOUR_MS, "measurementValue": value}


@pytest.mark.parametrize(
    "payload",
    [
        {"wifi": listed(HEARD, "macAddress"), "mac": D, "rssi": -110, "temperature": -20},
        [{"mac": D, "rssi": -110, "aps": listed(HEARD, flags=["ESS"])}],
        {"table": {"whatever": [listed(HEARD)]}},
        {"aps": listed(HEARD, type="b/g/n"), "device_type": "BLE tracker"},
        {"wifiBssids": listed(HEARD, "bssid", type="beacon"), "type": "BLE"},
        {"scan": HEARD, "cellTowers": [{"mac": "1", "rssi": -90}]},
        {"scan": {name: {"rssi": dbm} for name, dbm in HEARD.items()}},
        {"mac1": A, "rssi1": -48, "mac2": B, "rssi2": "-71", "rssi": -110},
        {"wifi_0_bssid": A, "wifi_0_rssi": -48, "wifi_1_bssid": B, "wifi_1_rssi": -71},
        {"AP1": A, "RSSI1": -48, "ap2_mac": B, "ap2_rssi": -71},
        {"wifi1": {"mac": A, "rssi": -48}, "wifi2": {"mac": B, "rssi": -71}},
        {"mac": [A, B], "rssi": [-48, -71]},
        {"2.4": listed({A: -48}), "5": listed({B: -71})},
        {"messages": [[measurement("Wi-Fi Scan", listed(HEARD)), measurement("Battery", 80)]]},
    ],
)
def test_an_uplinks_readings_are_found_however_its_decoder_lays_them_out(scans_of, payload):
    (scan,) = scans_of(payload)
    assert (scan.wifi, scan.ble, age_ms(scan)) == (HEARD, None, 0)
    assert (scan.device_id, scan.device_type) == ("tag-1", "badge")
    assert (scan.site, scan.scan_id) == ("depot", "as:up:1")


@pytest.mark.parametrize(
    "payload",
    [
        {"bleScan": listed(HEARD)},
        {"messages": [[measurement("BLE Scan", listed(HEARD))]]},
        {"rawPositionType": "BLE_BEACON_SCAN", "bleBeaconIds": listed(HEARD, "beaconId")},
        {"position_type": "Bluetooth positioning", "pos": {"stations": listed(HEARD)}},
        {"found": listed(HEARD, type="iBeacon")},
        {"ble_mac_1": A, "ble_rssi_1": -48, "beacon2_mac": B, "rssi2": -71},
    ],
)
def test_beacons_are_told_by_a_key_or_by_a_value_beside_them(scans_of, payload):
    (scan,) = scans_of(payload)
    assert (scan.wifi, scan.ble) == ({}, HEARD)


@pytest.mark.parametrize(
    ("more", "expected_ms"),
    [
        ({"age": 90}, 90_000),
        ({"age_ms": 90}, 90),
        ({"wifi": listed(HEARD, age=HOUR_MS)}, HOUR_MS),
        ({"timestamp": (RECEIVED_MS - HOUR_MS) // 1000}, HOUR_MS),
        ({"time": "2027-01-15T08:00:00+01:00", "age": 5}, HOUR_MS),
        ({"timestamp": 86_400}, 0),
        ({"timestamp": RECEIVED_MS + HOUR_MS}, 0),
        ({"gps": {"timestamp": RECEIVED_MS - HOUR_MS}}, 0),
    ],
)
def test_a_scan_has_its_own_time_if_that_is_believable(scans_of, more, expected_ms):
    (scan,) = scans_of({"wifi": listed(HEARD)} | more)
    assert age_ms(scan) == expected_ms


@pytest.mark.parametrize(
    "payload",
    [
        [[measurement("WiFi", listed(OTHERS), 1)], [measurement("WiFi", listed(HEARD), 2)]],
        {"history": [{"age": 7200, "aps": HEARD}, {"age": 3600, "aps": OTHERS}]},
        listed(HEARD, ts=RECEIVED_MS - 2 * HOUR_MS) + listed(OTHERS, ts=RECEIVED_MS - HOUR_MS),
    ],
)
def test_several_scans_in_an_uplink_each_have_their_time_and_id(scans_of, payload):
    assert [(one.scan_id, age_ms(one), one.wifi) for one in scans_of(payload)] == [
        ("as:up:1:1", 2 * HOUR_MS, HEARD),
        ("as:up:1:2", HOUR_MS, OTHERS),
    ]


def test_scans_with_no_times_stay_apart_and_two_radios_at_one_time_are_one_scan(scans_of):
    untimed = scans_of({"scans": [{"aps": listed(HEARD)}, {"aps": listed(OTHERS)}]})
    assert [scan.wifi for scan in untimed] == [HEARD, OTHERS]
    (both,) = scans_of([measurement("WiFi", listed(HEARD)), measurement("BLE", listed(OTHERS))])
    assert (both.wifi, both.ble) == (HEARD, OTHERS)


@pytest.mark.parametrize("payload", [None, {"temperature": -20, "bleMac": A}, {"wifi": 3}])
def test_an_event_with_no_readings_is_skipped(scans_of, payload):
    assert isinstance(*scans_of(payload), Skipped)


@pytest.mark.parametrize(
    ("payload", "reason", "words"),
    [
        ({"aps": [{"hw": A, "pwr": -48}]}, "schema", "'hw', 'pwr'"),
        ({"aps": [{"mac": A, "pwr": -48}]}, "schema", "'mac', 'pwr'"),
        (reduce(lambda inner, _: [inner], range(40), HEARD), "too_large", "32 levels"),
        ([{"a": 1}] * 3000, "too_large", "3,000 values"),
    ],
)
def test_a_payload_that_cannot_be_read_is_refused(scans_of, payload, reason, words):
    (why,) = scans_of(payload)
    assert why.reason == reason
    assert words in why.detail


def test_the_largest_scan_fits_in_an_uplink(scans_of):
    signals = {f"{number:012x}": -50 for number in range(1, 2001)}
    assert scans_of({"wifi": listed(signals)})[0].wifi == signals
