import math
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.scan import MAX_RECORD_BYTES
from stream_app.sightings import MergedScan, Merger, merger, tag
from tests.sightings import RECEIVERS, START_MS, by_arrival, contents, decoded, heard

CLOCKS = {
    "absent": lambda _: None,
    "1970": lambda _: 0,
    "from boot": lambda ms: (ms - START_MS + 77_000) / 1000,
    "whole seconds": lambda ms: ms // 1000,
    "an hour fast": lambda ms: ms + 3_600_000,
    "an hour slow": lambda ms: ms - 3_600_000,
    "20 s fast": lambda ms: ms + 20_000,
    "20 s slow": lambda ms: ms - 20_000,
    "3 s fast": lambda ms: ms + 3000,
    "3 s slow": lambda ms: ms - 3000,
    "drifting": lambda ms: ms + (ms - START_MS) // 3,
    "jumping": lambda ms: ms + 90_000 * ((ms - START_MS) // 17_000 % 3 - 1),
}


def live(events, merging=None):
    """As a worker takes them that is never behind."""
    merging, scans = merging or Merger(2), []
    for event, one in zip(events, decoded(events), strict=True):
        now_s = event["arrived"] / 1000
        scans += merging.close_quiet(now_s) + merging.merge([one], now_s)
    return scans + merging.close_quiet(math.inf)


def backlog(events, merging=None):
    merging = merging or Merger(2)
    return merging.merge(decoded(events), 0) + merging.close_quiet(math.inf)


def sighting(receiver, at_ms, rssi=-60, **fields):
    times = {"time": START_MS + at_ms, "arrived": START_MS + at_ms}
    return {"device_id": "tag", "receiver": receiver, "rssi": rssi} | times | fields


def test_repeats_are_averaged_in_milliwatts_and_glitches_left_out():
    merging = Merger(2)
    readings = [("a", -60), ("a", -70), ("b", -80), ("b", 42), ("c", None), ("d", -1e300)]
    (scan,) = backlog([sighting(name, 10, rssi) for name, rssi in readings], merging)
    assert (scan.scan.receivers, scan.scan_id) == ({"a": -62.6, "b": -80}, "0")
    assert merging.counts == {"merged": 3, "no_signal": 3}


@pytest.mark.parametrize("every_ms", [100, 450, 1000])
@pytest.mark.parametrize("phase_ms", [0, 970, 1990])
def test_a_steady_tag_is_answered_at_least_every_window(every_ms, phase_ms):
    times = [scan.time_ms for scan in live(heard(20, every_ms, START_MS + phase_ms))]
    assert 10 <= len(times) <= 11
    assert all(0 < later - earlier <= 2050 for earlier, later in pairwise(times))


@settings(max_examples=40)
@given(st.integers(0, 1999), st.sampled_from([300, 1000, 2000, 3100]), st.integers(0, 99))
def test_the_scans_depend_on_the_times_and_not_on_the_pace(phase_ms, every_ms, seed):
    events = heard(15, every_ms, START_MS + phase_ms, seed=seed, lost=0.3)
    years_later = [event | {"arrived": 2 * START_MS + at} for at, event in enumerate(events)]
    scans = live(events)
    assert contents(scans) == contents(backlog(events)) == contents(live(years_later))
    assert sum(len(scan.sightings) for scan in scans) == len(events)


@pytest.mark.parametrize("every_ms", [2000, 10_000])
def test_a_burst_across_a_windows_edge_stays_whole(every_ms):
    scans = live(heard(40, every_ms, START_MS + 1980))
    assert [len(scan.sightings) for scan in scans] == [6] * (40_000 // every_ms)


@pytest.mark.parametrize("run", [live, backlog])
@pytest.mark.parametrize("every_ms", [450, 10_000])
@pytest.mark.parametrize("clock", CLOCKS)
def test_one_wrong_clock_changes_no_window_and_loses_no_reading(clock, every_ms, run):
    events = heard(60, every_ms, START_MS + 300)
    wrong = [
        event | {"time": CLOCKS[clock](event["time"])} if event["receiver"] == "a" else event
        for event in events
    ]
    scans, expected = run(wrong), run(events)
    assert len(scans) == len(expected)
    assert all(
        abs(one.time_ms - other.time_ms) < 1000 for one, other in zip(scans, expected, strict=True)
    )
    assert sum(len(scan.sightings) for scan in scans) == len(events)
    assert sum("a" in scan.scan.receivers for scan in scans) >= len(scans) - 2


def test_a_receiver_with_no_clock_spoils_no_replay_of_old_times():
    old = [event | {"arrived": 2 * START_MS} for event in heard()]
    scans = live([event | {"time": None} if event["receiver"] == "a" else event for event in old])
    assert [scan.time_ms for scan in scans] == [scan.time_ms for scan in live(old)]


@pytest.mark.parametrize("error_ms", [-3_600_000, -20_000, 20_000, 3_600_000])
def test_a_receiver_may_stamp_its_records_by_its_wrong_clock(error_ms):
    events = [
        event | {"time": None, "arrived": event["arrived"] + error_ms * (event["receiver"] == "a")}
        for event in heard()
    ]
    scans = backlog(events)
    assert [scan.time_ms for scan in scans] == [*range(START_MS + 1000, START_MS + 30_000, 2000)]
    assert {len(scan.scan.receivers) for scan in scans} == {6}


def test_two_wrong_clocks_that_agree_are_outvoted():
    events = [
        event | {"time": event["time"] + 20_000} if event["receiver"] in "ab" else event
        for event in heard()
    ]
    assert [scan.time_ms for scan in live(events)] == [scan.time_ms for scan in live(heard())]


def test_a_lone_clock_puts_no_position_in_the_future():
    (scan,) = live([sighting("a", 0, time=START_MS + 20_000)])
    assert scan.time_ms == START_MS


@pytest.mark.parametrize(("batch_ms", "settled_from"), [(1000, 0), (5000, 6)])
def test_gateways_that_upload_in_batches_give_the_same_scans(batch_ms, settled_from):
    def uploaded(event):
        phase_ms = batch_ms * RECEIVERS.index(event["receiver"]) // len(RECEIVERS)
        return event | {"arrived": event["time"] + (phase_ms - event["time"]) % batch_ms + 200}

    events = heard(40)
    scans = live(by_arrival(map(uploaded, events)))
    assert contents(scans)[-20 + settled_from :] == contents(live(events))[settled_from:]


def test_a_late_sighting_joins_the_next_window_or_is_counted_and_never_stands_alone():
    merging, events = Merger(2), heard(20)
    late = [sighting("z", 500, arrived=START_MS + ms) for ms in (15_000, 50_000)]
    scans = live(by_arrival(events + late), merging)
    assert [scan.time_ms for scan in scans] == [scan.time_ms for scan in live(events)]
    assert (merging.counts["retimed"], merging.counts["too_late"]) == (1, 1)


@pytest.mark.parametrize("run", [live, backlog])
def test_a_file_that_is_replayed_twice_is_answered_twice(run):
    once = [event | {"arrived": 2 * START_MS} for event in heard()]
    assert contents(run(once + once)) == contents(run(once)) * 2
    merging = Merger(2)
    assert contents(run(once, merging)) == contents(run(once, merging))


def test_receivers_that_report_in_turn_are_all_in_each_scan():
    events = [
        sighting(receiver, round_ms + 1200 * at)
        for round_ms in range(0, 60_000, 5000)
        for at, receiver in enumerate("abcd")
    ]
    scans = live(events)
    assert contents(scans) == contents(backlog(events))
    assert {len(scan.scan.receivers) for scan in scans[6:]} == {4}


def test_a_tags_own_scans_keep_their_place_among_its_windows():
    scans = [
        {"device_id": "tag", "wifi": {"ap": -50}, "time": at_ms, "arrived": at_ms}
        for at_ms in range(START_MS + 250, START_MS + 20_000, 700)
    ]
    answered = live(by_arrival(heard(20) + scans))
    assert [one.time_ms for one in answered] == sorted(one.time_ms for one in answered)
    merged = [one for one in answered if isinstance(one, MergedScan)]
    assert (contents(merged), len(answered)) == (contents(live(heard(20))), 10 + len(scans))


def test_a_flood_of_tags_closes_the_oldest_windows(monkeypatch):
    monkeypatch.setattr(merger, "MAX_TAGS", 10)
    merging = Merger(2)
    flood = decoded([sighting("a", 0, device_id=str(number)) for number in range(25)])
    assert merging.merge(flood, 0) == []
    assert [scan.scan_id for scan in merging.keep_to_limits(25)] == [*map(str, range(15))]
    assert (merging.held, merging.first_offset(0), merging.counts["over_limit"]) == (10, 15, 15)


def test_a_flood_in_one_partition_closes_no_window_in_another(monkeypatch):
    monkeypatch.setattr(merger, "MAX_TAGS", 10)
    merging = Merger(2)
    sightings = decoded([sighting("a", 0, device_id=str(number)) for number in range(25)])
    sightings[0].partition = 1
    merging.merge(sightings, 0)
    assert (merging.keep_to_limits(25, 1), len(merging.keep_to_limits(25, 0))) == ([], 15)


def test_a_flood_over_all_partitions_is_bounded(monkeypatch):
    monkeypatch.setattr(merger, "MAX_HELD", 100)
    merging = Merger(2)
    sightings = decoded([sighting("a", 0, device_id=str(number)) for number in range(400)])
    for start in range(0, 400, 20):
        for one in sightings[start : start + 20]:
            one.partition = one.offset % 4
            merging.merge([one], 0)
        for partition in range(4):
            merging.keep_to_limits(400, partition)
        assert merging.held <= 100


def test_a_flood_of_receivers_leaves_the_strongest_in_a_scan_that_fits_a_record(monkeypatch):
    monkeypatch.setattr(tag, "MAX_PENDING", 400)
    merging = Merger(2)
    flood = [sighting(f"{number:\x01<256}", 0, -90) for number in range(400)]
    (scan,) = merging.merge(decoded([sighting("near", 0, -40), *flood]), 0)
    assert (scan.scan.receivers["near"], merging.held) == (-40, 1)
    assert len(scan.record.value) < MAX_RECORD_BYTES


def test_a_window_is_not_held_for_ever_behind_a_backlog():
    merging = Merger(2)
    merging.merge(decoded([sighting("a", 0)]), 0)
    assert merging.keep_to_limits(merger.MAX_OFFSETS_HELD) == []
    assert len(merging.keep_to_limits(merger.MAX_OFFSETS_HELD + 1)) == 1


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.integers(-30, 30), st.integers(0, 3000)),
        min_size=1,
        max_size=60,
    )
)
def test_every_sighting_is_accounted_for_whatever_the_clocks_say(steps):
    events, now_ms, merging = [], 0, Merger(2)
    for receiver, error_s, gap_ms in steps:
        now_ms += gap_ms
        events.append(sighting(receiver, now_ms, time=START_MS + now_ms + 1000 * error_s))
    offsets = [one.offset for scan in live(events, merging) for one in scan.sightings]
    assert len(set(offsets)) == len(offsets) == len(events) - merging.counts["too_late"]
    assert (merging.held, merging.first_offset(0)) == (0, math.inf)
