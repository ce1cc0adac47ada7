import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.inputs.sparse_rows import UNKNOWN

MAC = "00:00:5e:00:53:0a"
KNOWN = AccessPoints([MAC, "wap001", "wap002"])
signals = st.one_of(st.none(), st.sampled_from([0, 100, -200]), st.integers(-110, -1))
scans = st.dictionaries(st.sampled_from([MAC, MAC.upper(), "WAP001", "wap002", "new", ""]), signals)


def pairs(readings):
    return [
        list(zip(one.columns.tolist(), one.dbm.tolist(), strict=True)) for one in readings.split(1)
    ]


@pytest.mark.parametrize(
    "spelling",
    ["00:00:5E:00:53:0A", "00-00-5e-00-53-0a", "00005e00530a", "0000.5e00.530a", " 0:0:5e:0:53:a"],
)
def test_an_address_is_one_access_point_however_it_is_spelled(spelling):
    assert pairs(KNOWN.encode([{spelling: -61}])) == [[(0, -61)]]


@pytest.mark.parametrize("signal", [None, 0, 100, 7, -150, -1e300])
def test_a_stand_in_for_not_heard_is_no_reading(signal):
    assert pairs(KNOWN.encode([{MAC: signal, "wap001": -104, "wap002": -8}])) == [
        [(1, -104), (2, -8)]
    ]


def test_placeholders_are_dropped_and_unknown_names_are_counted():
    scan = {"": -1, "00:00:00:00:00:00": -2, "FF:FF:FF:FF:FF:FF": -3, "one": -4, "other": -5}
    assert pairs(KNOWN.encode([scan])) == [[(UNKNOWN, -4), (UNKNOWN, -5)]]


def test_the_strongest_of_one_access_points_readings_is_kept():
    assert pairs(KNOWN.encode([{MAC: -70, MAC.upper(): -50.5, "00005e00530a": -90}])) == [
        [(0, -50.5)]
    ]


@given(st.lists(scans, min_size=1, max_size=6))
def test_neither_the_order_of_readings_nor_the_batch_matters(batch):
    alone = [pairs(KNOWN.encode([dict(reversed(scan.items()))]))[0] for scan in batch]
    assert pairs(KNOWN.encode(batch)) == alone


@given(st.lists(scans, min_size=1, max_size=6), st.lists(st.integers(0, 5), max_size=8))
def test_taking_scans_is_like_indexing_a_list(batch, picks):
    picks = [pick % len(batch) for pick in picks]
    readings = KNOWN.encode(batch)
    assert pairs(readings.take(np.array(picks, dtype=int))) == [pairs(readings)[at] for at in picks]


def test_ages_count_from_the_freshest_and_stay_with_their_readings():
    scans = [{"wap002": -70, "": -50, MAC: -60, "new": -80}, {"wap001": -65}]
    readings = KNOWN.encode(scans, [{"wap002": 500, MAC: 4500, "new": 2500}, None])

    def ages(readings):
        return dict(zip(readings.dbm.tolist(), readings.age_s.tolist(), strict=True))

    assert ages(readings) == {-70: 0, -60: 4, -80: 2, -65: 0}
    assert ages(readings.known().take(np.array([0]))) == {-70: 0, -60: 4}
    assert ages(readings.known().renumbered(np.array([2, 1, 0]))) == {-70: 0, -60: 4, -65: 0}
    ageless = KNOWN.encode([{MAC: -90}])
    assert ageless.age_s is None
    assert ages(Readings.joined([ageless, *readings.split(1)])) == ages(readings) | {-90: 0}


def ranges_of(readings):
    return [
        dict(zip(one.columns.tolist(), one.metres.tolist(), strict=True))
        for one in readings.ranges_or_empty().split(1)
    ]


def test_the_shortest_range_of_an_anchor_is_kept_even_if_it_is_not_positive():
    ranges = {MAC: 4, MAC.upper(): -0.5, "wap001": 0, "wap002": None, "": 2, "new": 1e300}
    assert ranges_of(KNOWN.encode([{}], ranges=[ranges])) == [{0: -0.5, 1: 0}]
    assert KNOWN.encode([{MAC: -50}], ranges=[{MAC: None}]).ranges is None


@given(st.lists(st.tuples(scans, st.none() | scans), min_size=1, max_size=5))
def test_ranges_stay_with_their_scans(batch):
    signals, ranges = zip(*batch, strict=True)
    whole = KNOWN.encode(signals, ranges=ranges)
    alone = [KNOWN.encode([one], ranges=[other]) for one, other in batch]
    expected = [ranges_of(one)[0] for one in alone]
    assert ranges_of(Readings.joined([*whole.split(2)])) == expected
    assert (
        ranges_of(whole.keep(whole.dbm > -50).take(np.arange(len(batch))[::-1])) == expected[::-1]
    )
    keys = np.arange(1, 4, dtype=np.uint64)
    has_ranges = whole.hashes(keys) != KNOWN.encode(signals).hashes(keys)
    assert has_ranges.tolist() == [*map(bool, expected)]
