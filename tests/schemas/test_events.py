import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

import schemas
from schemas import Invalid, Label, LabelledScan, Scan, Sighting
from schemas.decoding import from_fields
from schemas.export import write_json_schemas
from schemas.times import DAY_MS, YEAR_2200_MS, datetime_of, rfc3339, scan_time_ms
from tests.support import decode_one

EXPORTED = Path(schemas.__file__).with_name("json")
RECORD_MS = 1_800_000_000_000


def scan_bytes(**fields):
    return json.dumps({"device_id": "cart", "wifi": {"a": -50}} | fields).encode()


@pytest.mark.parametrize(
    ("value", "reason", "words"),
    [
        (None, "decode", "null"),
        (b"", "decode", "JSON"),
        (b"\xff\xfe", "decode", "JSON"),
        (b"[" * 10_000, "too_large", "200 levels"),
        (b"[1]", "schema", "object"),
        (b'{"wifi": {}}', "schema", "device_id"),
        (b'{"device_id": "cart"}', "schema", "wifi"),
        (scan_bytes(device_id=""), "schema", "device_id"),
        (scan_bytes(wifi={"a": float("inf")}), "schema", "finite"),
        (scan_bytes(extra=[[]] * 10_000), "too_large", "10,000 objects and arrays"),
        (scan_bytes(wifi={"a": "loud"}), "schema", "wifi.a"),
        (scan_bytes(wifi={"a": 92, "b": 40, "c": None}), "schema", "percentage"),
        (scan_bytes(time="yesterday"), "schema", "time"),
        (scan_bytes(time="2027-01-15T08:00:00"), "schema", "timezone"),
        (scan_bytes(ble={"a": 92}), "schema", "ble: every signal is positive"),
        (scan_bytes(ble=dict.fromkeys(map(str, range(2000)), -50)), "too_large", "2000"),
        (b'{"wifiAccessPoints": []}', "schema", "device_id"),
        (scan_bytes(motion={"distance_m": -1}), "schema", "motion.distance_m"),
        (scan_bytes(age_ms=-1), "schema", "age_ms"),
        (scan_bytes(meta={"a": float("inf")}), "schema", "meta"),
        (scan_bytes(meta={"a": "x" * 1024}), "schema", "1024 bytes"),
        (scan_bytes(device_id="x" * 257), "too_large", "256"),
        (scan_bytes(wifi={str(n): -50 for n in range(2001)}), "too_large", "2000"),
        (scan_bytes(padding="x" * 300_000), "too_large", "256 KiB"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_what_is_no_scan_is_refused_with_its_cause(value, reason, words):
    refusal = decode_one(value, Scan)
    assert refusal.reason == reason
    assert words in refusal.detail


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (b'{"device_id": "tag", "receiver": "gw"}', "rssi: Field required"),
        (b'{"device_id": "tag", "receiver": "", "rssi": -60}', "receiver: Field required"),
        (b'{"device_id": "tag", "receiver": "gw", "rssi": "loud"}', "rssi"),
        (b'{"receiver": "gw", "rssi": -60}', "device_id"),
        (scan_bytes(receivers={"gw": 70}), "receivers: every signal is positive"),
        (scan_bytes(ranges={"a": 2200, "b": 6100}), "send metres"),
        (scan_bytes(ranges={"a": "far"}), "ranges.a"),
        (scan_bytes(ranges=dict.fromkeys(map(str, range(2001)), 1)), "2000"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_sighting_or_range_is_refused_with_its_cause(value, words):
    assert words in decode_one(value, Scan).detail


@pytest.mark.parametrize(
    "fields",
    [{}, {"rssi": "-71 dBm"}, {"battery": 80}, {"about": {"note": "x" * 400}}, {"wifi": None}],
)
def test_a_sighting_may_be_as_loosely_written_as_a_scan(fields):
    clean = {"device_id": "tag", "receiver": "3", "rssi": -71}
    for time_key in "time", "timestamp":
        value = json.dumps(clean | {"receiver": 3, time_key: 1.8e9} | fields).encode()
        sighting = decode_one(value, Scan)
        assert isinstance(sighting, Sighting)
        assert sighting.model_dump(include={*clean, "time"}) == clean | {"time": 1.8e9}
        assert "label" in decode_one(value, LabelledScan).detail
        assert from_fields(json.loads(value), Scan)[0].model_dump() == sighting.model_dump()


@pytest.mark.parametrize("readings", ["wifi", "networks"])
def test_a_scan_with_a_stray_receiver_is_still_a_scan(readings):
    fields = {"device_id": "cart", readings: {"a": -50}, "receiver": "gw", "rssi": -60}
    assert decode_one(json.dumps(fields).encode(), Scan).wifi == {"a": -50}
    assert from_fields(fields, Scan)[0].wifi == {"a": -50}


@pytest.mark.parametrize("name", [b"a", b"a,b", b"a\\u002cb"])
def test_a_repeated_key_in_a_listed_reading_keeps_the_strongest_signal(name):
    value = b'{"device_id": "cart", "wifi": [{"mac": "%s", "rssi": -50, "rssi": -70}]}' % name
    assert [*decode_one(value, Scan).wifi.values()] == [-50]


@given(st.integers(-DAY_MS, YEAR_2200_MS))
def test_a_time_is_written_as_the_standard_library_writes_it(time_ms):
    expected = datetime_of(time_ms).isoformat(timespec="milliseconds")
    assert rfc3339(time_ms) == expected.replace("+00:00", "Z")


def test_a_repeated_key_keeps_the_strongest_signal_and_the_shortest_range():
    scan = decode_one(
        b'{"device_id": "cart", "receivers": {"a": -50, "a": -70},'
        b' "ranges": {"a": 2, "a": 9, "a": null, "b": -0.3, "b": -0.1, "c": 0}}',
        Scan,
    )
    assert (scan.signals(), scan.ranges) == ({"a": -50}, {"a": 2, "b": -0.3, "c": 0})


def test_numbers_may_be_text_and_unknown_fields_are_ignored():
    scan = decode_one(scan_bytes(device_id=7, wifi={"a": "-61", "b": None}, battery=80), Scan)
    assert (scan.device_id, scan.wifi) == ("7", {"a": -61, "b": None})


def test_a_buildings_name_is_the_same_however_it_was_typed():
    assert Label(x=0, y=0, floor=0, building=" Cafe\u0301\u00a0 hall").building == "Caf\u00e9 hall"


@given(st.binary(max_size=60), st.integers(0, 50))
def test_any_bytes_are_a_scan_or_a_refusal(noise, at):
    clean = scan_bytes(time=5, meta={"k": [1]})
    assert isinstance(decode_one(clean[:at] + noise + clean[at:], Scan), Scan | Invalid)


@pytest.mark.parametrize(
    ("fields", "expected_ms"),
    [
        ({"time": 1_799_999_990}, RECORD_MS - 10_000),
        ({"time": 1_799_999_990.123}, RECORD_MS - 9877),
        ({"time": 1_799_999_990_123}, RECORD_MS - 9877),
        ({"time": "2027-01-15T09:59:50.123+02:00"}, RECORD_MS - 9877),
        ({"time": RECORD_MS + 300_000}, RECORD_MS + 300_000),
        ({"time": RECORD_MS + 300_001}, RECORD_MS),
        ({"time": 1_799_999_990_123_000}, RECORD_MS - 9877),
        ({"time": 1_799_999_990_123_000_000}, RECORD_MS - 9877),
        ({"time": "1799999990"}, RECORD_MS - 10_000),
        ({"time": ""}, RECORD_MS),
        ({"time": 1e30}, RECORD_MS),
        ({"time": 0}, RECORD_MS),
        ({"time": 86_400}, RECORD_MS),
        ({"age_ms": 1500}, RECORD_MS - 1500),
        ({}, RECORD_MS),
    ],
)
def test_a_scan_takes_its_records_time_unless_its_own_is_believable(fields, expected_ms):
    assert scan_time_ms(decode_one(scan_bytes(**fields), Scan), RECORD_MS) == expected_ms


def test_without_a_record_a_missing_time_stays_missing():
    assert scan_time_ms(decode_one(scan_bytes(age_ms=5), Scan), None) is None


def test_the_exported_schemas_are_current(tmp_path):
    for path in write_json_schemas(tmp_path):
        assert json.loads(path.read_text()) == json.loads((EXPORTED / path.name).read_text())


def test_the_exported_scan_schema_tells_good_from_bad():
    schema = json.loads((EXPORTED / "scan.schema.json").read_text())
    jsonschema.validate(json.loads(scan_bytes(time="2027-01-15T08:00:00Z")), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"device_id": "cart", "wifi": [-50]}, schema)
