"""A batch's logic, on records as the consumer hands them over."""

import json
import math
from dataclasses import replace
from itertools import count

import pytest
from aiokafka import ConsumerRecord, TopicPartition
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from stream_app.engine.recipes.default.estimator import DefaultEstimator
from stream_app.errors import ModelError
from stream_app.service.worker.handler import BatchHandler
from stream_app.settings import Settings
from tests.support import same_place

PARTITION = TopicPartition(Settings().scans, 0)


def committed(outputs):
    return {partition: bookmark.committed for partition, bookmark in outputs.bookmarks.items()}


@pytest.fixture
def record():
    offsets = count()

    def make(scan, timestamp=1_800_000_000_000):
        value = json.dumps(scan).encode()
        return ConsumerRecord(*PARTITION, next(offsets), timestamp, 0, None, value, None, 0, 0, ())

    return make


def test_a_scan_that_breaks_inference_fails_alone(site, record, scan, monkeypatch):
    def brittle(readings, locate=site.engine.locate, **options):
        if (readings.dbm == -1).any():
            raise MemoryError
        return locate(readings, **options)

    monkeypatch.setattr(site.engine, "locate", brittle)
    scans = [scan(number) for number in range(9)]
    scans[6]["wifi"] = {"poison": -1}
    batch = {PARTITION: [*map(record, scans)]}
    outputs = BatchHandler(Settings()).handle(batch, {"default": site})
    assert [json.loads(value)["scan_id"] for _, value in outputs.positions] == list("01234578")
    (letter,) = (json.loads(value) for _, value in outputs.dead_letters)
    assert (letter["offset"], letter["reason"]) == (6, "inference")
    assert committed(outputs) == {PARTITION: 9}


@pytest.mark.parametrize("timestamp", [-1, 2**63 - 1])
def test_a_record_with_an_absurd_time_is_still_answered(site, record, scan, timestamp):
    batch = {PARTITION: [record(scan(0), timestamp), record({}, timestamp)]}
    outputs = BatchHandler(Settings()).handle(batch, {"default": site})
    events = [json.loads(value) for _, value in outputs.positions + outputs.dead_letters]
    assert [event["time"] for event in events] == [None, None]


def test_an_engine_that_fails_on_everything_stops_the_worker(site, record, scan, monkeypatch):
    monkeypatch.setattr(DefaultEstimator, "estimate", None)
    with pytest.raises(ModelError, match="does not work"):
        BatchHandler(Settings()).handle({PARTITION: [record(scan(0))]}, {"default": site})


KEYS = st.sampled_from(
    "device_id wifi ble time age_ms site meta motion moving distance_m label s d f t l bluetooth"  # noqa: SIM905
    " wifiAccessPoints bluetoothBeacons macAddress signalStrength age ssid deviceInfo devEui tags"
    " receiver rssi receivers ranges"
    " east_m north_m reading_ages_ms object 02:00:00:00:00:01 02:00:00:00:00:02".split()
)
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | KEYS
VALUES = st.recursive(
    LEAVES | st.sampled_from([-60, 10**400, -(10**400), 1.8e9]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
SHAPES = st.sampled_from(
    [
        {},
        {"device_id": "other", "wifi": {"02:00:00:00:00:01": -50, "02:00:00:00:00:02": -60}},
        {"wifiAccessPoints": [{"macAddress": "02:00:00:00:00:01", "signalStrength": -50}]},
        {"device_id": "other", "receiver": "gateway", "rssi": -60},
        {"d": "other", "s": {}},
        {"deviceInfo": {"devEui": "other"}},
    ]
)
EVENTS = st.builds(
    lambda shape, more: json.dumps(shape | more).encode(),
    SHAPES,
    st.dictionaries(KEYS, VALUES, max_size=3),
)


def test_no_bytes_stop_a_worker_or_change_another_records_answer(site, walk_scans):
    def answers(*values):
        site.tracker.tracks.keep_to_partitions(())
        records = [
            ConsumerRecord(*PARTITION, at, 1_800_000_000_000, 0, b"\xff", value, None, 0, 0, ())
            for at, value in enumerate(values)
        ]
        outputs = BatchHandler(Settings(site_wait_s=0)).handle(
            {PARTITION: records}, {"default": site}, {0: math.inf}
        )
        assert committed(outputs) == {PARTITION: len(values)}
        assert b'"reason":"inference"' not in b"".join(value for _, value in outputs.dead_letters)
        return [json.loads(value) for key, value in outputs.positions if key == b"cart-00"]

    first, second = (json.dumps(scan).encode() for scan in walk_scans[:2])
    clean = answers(first, second)

    @settings(max_examples=150)
    @given(st.lists(EVENTS | st.binary(max_size=30) | st.none(), max_size=8))
    def holds(noise):
        assert [*map(same_place, answers(first, *noise, second), clean)] == [True, True]

    holds()


def test_unkeyed_records_are_counted_and_warned_of_once(site, record, walk_scans, caplog):
    def counted():
        return REGISTRY.get_sample_value("wayfix_unkeyed_records_total")

    handler, sites, before = BatchHandler(Settings()), {"default": site}, counted()
    handler.handle({PARTITION: [replace(record(walk_scans[0]), key=b"cart")]}, sites)
    assert (caplog.text, counted()) == ("", before)
    for scan in walk_scans[1:4]:
        handler.handle({PARTITION: [record(scan)]}, sites)
    assert (caplog.text.count("have no key"), counted()) == (1, before + 3)
