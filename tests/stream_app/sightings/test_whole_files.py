from operator import itemgetter
from random import Random

import pytest

from stream_app.sightings import merge_file
from tests.sightings import RECEIVERS, START_MS, contents, decoded, heard

ORDERS = {
    "by receiver": lambda rows: sorted(rows, key=itemgetter("receiver")),
    "newest first": lambda rows: rows[::-1],
    "shuffled": lambda rows: Random(0).sample(rows, len(rows)),  # noqa: S311
    "the second half first": lambda rows: rows[198:] + rows[:198],
}


def merged(events):
    return merge_file(decoded([event | {"arrived": None} for event in events]), 2)


def labelled(label_at, seconds=4):
    return [event | {"label": label_at(at // 6)} for at, event in enumerate(heard(seconds))]


@pytest.mark.parametrize("order", ORDERS)
def test_the_order_of_the_rows_changes_nothing(order):
    rows = heard()
    assert contents(merged(ORDERS[order](rows))) == contents(merged(rows))


@pytest.mark.parametrize("every_ms", [450, 10_000])
@pytest.mark.parametrize("receiver", "af")
@pytest.mark.parametrize("error_ms", [None, -3_600_000, -25_000, 25_000, 3_600_000])
def test_a_receiver_whose_clock_is_wrong_makes_no_scan_of_its_own(error_ms, receiver, every_ms):
    rows = heard(60, every_ms)
    rows.sort(key=lambda row: ((row["time"] - START_MS) // every_ms, row["receiver"]))
    scans = merged(
        row | {"time": error_ms and row["time"] + error_ms} if row["receiver"] == receiver else row
        for row in rows
    )
    assert len(scans) == len(merged(rows))
    assert sum(len(scan.scan.receivers) == 6 for scan in scans) >= len(scans) - 1


@pytest.mark.parametrize("is_by_receiver", [False, True])
def test_with_no_times_each_round_of_receivers_is_a_scan(is_by_receiver):
    rows = [
        {"device_id": "tag", "receiver": name, "rssi": -50 - spot, "label": {"zone": f"{spot}"}}
        for spot in range(2)
        for name in RECEIVERS * 3
    ]
    scans = merged(ORDERS["by receiver"](rows) if is_by_receiver else rows)
    assert [scan.scan.label.zone for scan in scans] == list("000111")
    assert contents(scans) == [
        ("tag", None, dict.fromkeys(RECEIVERS, dbm)) for dbm in [-50] * 3 + [-51] * 3
    ]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"zone": "Hall"}, {"zone": "Kitchen"}),
        ({"x": 0.1, "y": 0, "floor": 0}, {"x": 0.1, "y": 0, "floor": 1}),
        ({"x": 0.1, "y": 0, "floor": 0}, {"x": 0.7, "y": 0, "floor": 0}),
    ],
)
def test_no_scan_has_sightings_from_two_places(first, second):
    scans = merged(labelled(lambda burst: first if burst < 3 else second))
    labels = [scan.scan.label.model_dump(exclude_none=True) for scan in scans]
    assert labels == [first, second, second]


def test_a_walk_is_cut_as_it_would_be_without_labels_and_gets_their_mean():
    scans = merged(labelled(lambda burst: {"x": burst / 2, "y": 0, "floor": 0}))
    assert contents(scans) == contents(merged(heard(4)))
    assert [scan.scan.label.x for scan in scans] == [1, 3.25]
