"""Sightings of one tag, as receivers with all kinds of clocks would send them."""

import json
from operator import itemgetter
from random import Random

from schemas import LabelledScan, Scan
from stream_app.records import Record, decode_record

START_MS = 1_700_000_000_000
RECEIVERS = tuple("abcdef")


def heard(seconds=30, every_ms=450, start_ms=START_MS, tag="tag", seed=0, lost=0.0):
    """In the order of their times. `arrived` stands for the record's time."""
    rng = Random(seed)  # noqa: S311
    events = [
        {"device_id": tag, "receiver": receiver, "rssi": -rng.randint(50, 90)}
        | {"time": (time_ms := start_ms + burst_ms + rng.randint(0, 40)), "arrived": time_ms + 20}
        for burst_ms in range(0, seconds * 1000, every_ms)
        for receiver in RECEIVERS
        if rng.random() >= lost
    ]
    return sorted(events, key=itemgetter("time"))


def by_arrival(events):
    return sorted(events, key=itemgetter("arrived"))


def records_of(events):
    return [
        Record(json.dumps(event).encode(), str(at), time_ms=event.get("arrived"), offset=at)
        for at, event in enumerate(events)
    ]


def decoded(events):
    kind = LabelledScan if "label" in events[0] else Scan
    return [decode_record(record, "default", kind)[0] for record in records_of(events)]


def contents(scans):
    return [(scan.scan.device_id, scan.time_ms, scan.scan.signals()) for scan in scans]
