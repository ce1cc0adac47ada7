import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas import Scan
from schemas.decoding import decode
from schemas.times import now_ms
from stream_app.settings import Settings
from wayfix.api.intake import Intake
from wayfix.api.payloads import MAX_SCANS, PayloadError, items_in
from wayfix.api.receivers.named import NamedTags

NO_TAGS = NamedTags(Settings())
SCANS = [{"device_id": name, "wifi": {"ap": -50}} for name in ("a", "Wägen }{", "c")]
LINES = [json.dumps(scan, ensure_ascii=False) for scan in SCANS]


def outcomes(payload, device_id=None):
    items = asyncio.run(items_in(payload, device_id, NO_TAGS))
    return [getattr(item.scan, "device_id", None) or item.scan.reason for item in items]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(SCANS),
        json.dumps(SCANS, indent=2),
        "\n".join(LINES),
        "\r\n\r\n".join(["", *LINES, ""]),
        "".join(LINES),  # As `curl -d @file` sends lines.
        "\n".join(json.dumps(scan, indent=2) for scan in SCANS),
    ],
)
def test_scans_are_found_however_they_are_laid_out(text, encoding):
    assert outcomes(text.encode(encoding)) == [scan["device_id"] for scan in SCANS]


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (b'{"device_id": "a", "wifi": {\n{"device_id": "b", "wifi": {}}', ["decode", "b"]),
        (b'[null, [], {"device_id": "b", "wifi": {"ap": NaN}}]', ["schema", "schema", "b"]),
        (b'[{"device_id": "\xff", "wifi": {}}, {"device_id": "b", "wifi": {}}]', ["decode", "b"]),
        (b'{"a":' * 5000, ["too_large"]),
        (b" [] ", []),
    ],
)
def test_a_bad_record_spoils_no_other(payload, expected):
    assert outcomes(payload) == expected


@pytest.mark.parametrize(
    ("payload", "words"),
    [
        (b'[{"wifi": {}},', "no end"),
        (b'{\n "wifi": {\n "a": -1,,}}', "line 3"),
        (b"[" * 100_000, "nested too deeply"),
        (b"{}" * (MAX_SCANS + 1), "10,000 scans"),
        (b"x\n" * (MAX_SCANS + 1), "10,000 scans"),
    ],
    ids=range(5),
)
def test_a_payload_that_cannot_be_split_says_why(payload, words):
    with pytest.raises(PayloadError) as raised:
        outcomes(payload)
    assert words in raised.value.why.detail


@pytest.mark.parametrize(
    ("fields", "device"),
    [
        ({"wifi": {}}, 'the "given" one'),
        ({"wifi": {}, "device_id": None}, 'the "given" one'),
        ({"wifi": {}, "battery": 3}, 'the "given" one'),
        ({"wifiAccessPoints": []}, 'the "given" one'),
        ({"wifi": {}, "device_id": "own"}, "own"),
        ({"wifi": {}, "deviceId": "own"}, "own"),
        ({"s": {"wifi": {}}, "d": "own"}, "own"),
    ],
)
def test_a_given_device_fills_in_only_what_a_scan_lacks(fields, device):
    assert outcomes(json.dumps(fields).encode(), 'the "given" one') == [device]


@given(
    st.fixed_dictionaries(
        {"device_id": st.text(min_size=1), "wifi": st.dictionaries(st.text(), st.floats(-120, 0))},
        optional={
            "time": st.floats(0, 2e12) | st.just("2027-01-15T08:00:00.123+02:00"),
            "ble": st.dictionaries(st.text(), st.none() | st.integers(-100, -1)),
            "motion": st.fixed_dictionaries({}, optional={"moving": st.booleans()}),
            "meta": st.dictionaries(st.text(max_size=3), st.none() | st.integers(), max_size=3),
            "site": st.text(min_size=1),
            "secret": st.just("hunter2"),
        },
    )
)
def test_a_worker_gets_the_scan_that_was_sent(fields):
    payload = json.dumps(fields).encode()
    items = asyncio.run(items_in(payload, None, NO_TAGS))
    ((key, value),) = Intake.of(items, None, now_ms(), "http").messages
    assert key.decode() == fields["device_id"]
    assert decode(value, Scan)[0].model_dump() == decode(payload, Scan)[0].model_dump()
    assert b"hunter2" not in value


@pytest.mark.parametrize(
    ("given", "time"),
    [
        ({}, 1.8e12),
        ({"age_ms": 500}, 1.8e12 - 500),
        ({"time": 77}, 1.8e12),
        ({"time": 1.7e9}, 1.7e9),
    ],
)
def test_a_sighting_is_keyed_by_its_tag_and_dated_by_its_arrival_if_need_be(given, time):
    fields = {"device_id": "00005E00530A", "receiver": "hall", "rssi": -61, "irk": "hunter2"}
    items = asyncio.run(items_in(json.dumps(fields | given).encode(), None, NO_TAGS))
    ((key, value),) = Intake.of(items, None, 1_800_000_000_000, "http").messages
    assert key.decode() == json.loads(value)["device_id"] == "00:00:5e:00:53:0a"
    assert json.loads(value)["time"] == time
    assert b"hunter2" not in value
