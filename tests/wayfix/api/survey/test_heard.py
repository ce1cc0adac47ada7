"""Listening to a topic that has sightings and ranges, with no Kafka."""

import json

import pytest

from stream_app.records import Record
from stream_app.settings import Settings
from trainer.surveys.survey import Survey
from wayfix.api.survey import anchors, heard
from wayfix.api.survey.heard import Arrivals, DeviceScans, HeardDevices
from wayfix.api.survey.joining import JoinedWalk
from wayfix.api.survey.walk import Walk

START_MS = 1_800_000_000_000
TAP = {"time_ms": START_MS, "x": 0, "y": 1, "floor": 0}
WALK = Walk(
    device_id="tag-1",
    started_ms=START_MS,
    taps=[TAP, TAP | {"time_ms": START_MS + 20_000, "x": 20, "walked": True}],
)
"""East, at a metre a second."""


def listen(listener, timed_fields, at_once=50):
    records = [
        Record(json.dumps(fields).encode(), str(offset), time_ms=time_ms, offset=offset)
        for offset, (time_ms, fields) in enumerate(timed_fields)
    ]
    for first in range(0, len(records), at_once):
        batch = records[first : first + at_once]
        listener.take(Arrivals(batch, 0, batch[-1].time_ms))
    listener.close_quiet(records[-1].time_ms + 60_000)
    return listener


def sightings(device="tag-1", **wrong_ms):
    """Twice a second. A receiver has no clock unless it is given a wrong one."""
    for step in range(40):
        for receiver, dbm in ("West", -50 - step), ("East", -90 + step), ("Hall", -70):
            time_ms = START_MS + 250 + 500 * step
            fields = {"device_id": device, "receiver": receiver, "rssi": dbm}
            clock = {"time": time_ms + wrong_ms[receiver]} if receiver in wrong_ms else {}
            yield time_ms, fields | clock


@pytest.mark.parametrize(
    "wrong_ms", [{}, {"Hall": -3_600_000}, dict.fromkeys(["West", "East", "Hall"], -60_000)]
)
@pytest.mark.parametrize("at_once", [1, 1000])
def test_sightings_are_labelled_where_their_windows_middle_was(wrong_ms, at_once):
    scans = listen(DeviceScans(Settings(), "tag-1"), sightings(**wrong_ms), at_once).scans
    labelled = JoinedWalk.of(WALK, [*scans]).labelled_scans()
    assert [one.label.x for one in labelled] == pytest.approx(range(1, 20, 2), abs=0.1)
    assert {len(one.receivers) for one in labelled} == {3}


def test_ranges_are_labelled_alone_or_beside_signals():
    readings = [
        {"ranges": {"a": 0, "b": -0.2}},
        {"ranges": {"a": 1, "b": 2}, "wifi": {"a": -50}},
        {"ranges": {"a": 2, "b": 3}, "wifi": {"a": -50}},
        {"ranges": {"a": 2, "b": 3}, "wifi": {"a": -50}},
        {"ranges": {"a": 3, "b": None}, "wifi": {"b": -50}},
    ]
    sent = [(START_MS + 1000 * at, {"device_id": "tag-1"} | one) for at, one in enumerate(readings)]
    joined = JoinedWalk.of(WALK, [*listen(DeviceScans(Settings(), "tag-1"), sent).scans])
    assert [one.state for one in joined.scans] == [*["labelled"] * 3, "repeat", "weak"]
    assert Survey.of(joined.labelled_scans()).readings.ranges.counts.tolist() == [2, 2, 2]


@pytest.mark.parametrize("device", ["tag-1", "Étiquette n°1", "标签", 'a"\t1'])
def test_other_tags_sightings_are_not_even_decoded(device, monkeypatch):
    decoded, decode = [], heard.decode_record
    monkeypatch.setattr(heard, "decode_record", lambda *given: decoded.append(1) or decode(*given))
    sent = sorted([*sightings(device), *sightings("tag-12")], key=lambda one: one[0])
    assert len(listen(DeviceScans(Settings(), device), sent).scans) == 10
    # An id with no letter or digit of ASCII gives nothing to look for.
    assert len(decoded) == (240 if device == "标签" else 120)


def test_anchors_are_listed_the_loudest_first_and_only_so_many_are_kept(monkeypatch):
    monkeypatch.setattr(anchors, "MOST_REMEMBERED", 100)
    hotspots = [(START_MS, {"device_id": "bus", "wifi": {f"h{at}": -80}}) for at in range(500)]
    ranged = {"device_id": "phone", "ranges": {"00-00-5E-00-53-0A": 4}}
    elsewhere = {"device_id": "van", "site": "other", "ble": {"b": -60}}
    sent = [*hotspots, *sightings(), (START_MS + 20_000, ranged), (START_MS + 20_000, elsewhere)]
    devices = listen(HeardDevices(Settings()), sent)
    (tag,) = devices.since(0, "tag")
    assert (tag.access_points, tag.kind) == (3, "receiver")

    last = listen(DeviceScans(Settings(), "tag-1"), sightings()).scans[-1]
    listed = devices.anchors.listed("default", START_MS + 1, [(last.arrived_ms, last.readings())])
    assert [(one.name, one.kind) for one in listed.anchors] == [
        *((name, "receiver") for name in ("east", "hall", "west")),
        ("00:00:5e:00:53:0a", "ranging"),
    ]
    assert len(devices.anchors.listed("default", 0, []).anchors) <= 100


def test_other_sites_devices_do_not_crowd_out_a_sites_own():
    scan = {"device_id": "trolley-1", "wifi": {"a": -50}}
    sent = [(START_MS + number, scan | {"site": f"shop-{number}"}) for number in range(200)]
    devices = listen(HeardDevices(Settings()), sent)
    assert [one.site for one in devices.since(0, "", "shop-3")[:2]] == ["shop-3", "shop-199"]
    assert devices.counts_since(START_MS + 50) == {f"shop-{number}": 1 for number in range(50, 200)}
