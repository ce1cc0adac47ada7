"""Which scans a sample keeps."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.registry.sample.selection import (
    BYTES_PER_SCAN,
    ENTRY,
    KEPT_DAYS,
    groups_of,
    room_of,
    selected,
)

TODAY = 20_000


def sent(count, group, day=TODAY, places=50, seed=0, **fields):
    rng = np.random.default_rng([seed, group, day])
    entries = np.zeros(count, ENTRY)
    usual = {"group": group, "day": day, "arrival_day": TODAY, "bytes": 200}
    usual |= {"place": rng.integers(places, size=count), "draw": rng.random(count)}
    for name, value in (usual | {"checksum": rng.integers(2**32, size=count)} | fields).items():
        entries[name] = value
    return entries


def kept_of(parts, most=600, today=TODAY):
    entries = np.concatenate(parts, dtype=ENTRY)
    return entries[selected(entries, most, today)]


def count_by(field, entries):
    return Counter(entries[field].tolist())


@pytest.mark.parametrize(
    "flood",
    [
        sent(5000, 99),
        sent(5000, 99, places=60_000),
        sent(5000, 99, draw=0),
        sent(5000, 99, bytes=16_000),
        np.concatenate([sent(20, 99, TODAY - ago) for ago in range(250)], dtype=ENTRY),
    ],
    ids=["plain", "new places", "low draws", "large scans", "many days"],
)
def test_a_flood_takes_about_one_devices_share(flood):
    honest = [sent(100, group) for group in range(19)]
    kept = kept_of([flood, *honest])
    assert room_of(kept[kept["group"] == 99]).sum() <= 35
    assert min(count_by("group", kept)[group] for group in range(19)) >= 29


def test_a_flood_leaves_most_of_an_empty_sample_free():
    kept = kept_of([sent(5000, 99, places=60_000), sent(7, 1)])
    assert count_by("group", kept)[1] == 7
    assert 190 < count_by("group", kept)[99] <= 200


def test_parked_devices_leave_most_room_to_those_that_move():
    parked = [sent(300, group, place=7000) for group in range(40)]
    kept = kept_of([*parked, *(sent(300, group, places=200) for group in range(40, 50))])
    assert len(count_by("group", kept)) == 50
    assert count_by("place", kept)[7000] < len(kept) * 0.4


def test_a_place_that_is_seldom_visited_is_kept():
    busy = [sent(200, group, places=3) for group in range(100)]
    rare = [sent(1, group, place=100 + group % 20, seed=1) for group in range(100)]
    assert len(count_by("place", kept_of([*busy, *rare], most=100))) == 23


def test_days_share_the_room_however_busy_and_the_latest_to_arrive_have_most():
    replayed = [sent(30 + 300 * ago, group, TODAY - ago) for ago in range(5) for group in range(5)]
    assert {*count_by("day", kept_of(replayed)).values()} <= {*range(110, 131)}
    days = range(TODAY - 20, TODAY + 1)
    live = [sent(100, group, day, arrival_day=day) for day in days for group in range(5)]
    counts = count_by("day", kept_of(live))
    assert sorted(counts) == [*days[-KEPT_DAYS - 1 :]]
    assert counts[TODAY] > 1.5 * counts[TODAY - 3] > 3 * counts[TODAY - KEPT_DAYS]


def test_a_scan_that_comes_again_is_kept_once_and_does_not_stay_longer():
    first = sent(50, 1, arrival_day=TODAY - 2)
    kept = kept_of([first, sent(50, 1)])
    assert count_by("arrival_day", kept) == {TODAY - 2: 50}


def test_devices_that_are_numbered_in_turn_are_in_different_groups():
    assert len({*groups_of(f"tag-{number}" for number in range(10))}) == 10


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(*(st.integers(0, most) for most in (80, 5, 20, 9, 16_000))),
        min_size=1,
        max_size=12,
    ),
    st.integers(1, 200),
)
def test_the_bounds_hold_and_choosing_again_keeps_nearly_all(parts, most):
    entries = [
        sent(count, group, TODAY - ago, places + 1, arrival_day=TODAY - ago, bytes=size)
        for count, group, ago, places, size in parts
    ]
    kept = kept_of(entries, most)
    assert len(kept) <= most
    assert kept["bytes"].sum() <= most * BYTES_PER_SCAN
    assert (kept["arrival_day"] >= TODAY - KEPT_DAYS).all()
    assert len(kept_of([kept], most)) >= 0.9 * len(kept) - 1
    assert not len(kept_of([kept], most, TODAY + KEPT_DAYS + 1))
