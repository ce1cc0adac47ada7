import json
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import crossings
from schemas import Event
from schemas.forms.output import OutputFormat
from stream_app.recorder.history.changes import History, new_device
from stream_app.recorder.history.reports import read_report
from stream_app.recorder.history.silence import EVERY_SITE, Outage, Outages
from tests.recording import NO_FIX, START_MS, position, walk, zone_alone


def report_of(fields, arrived_s=None):
    value = json.dumps(fields).encode()
    time_ms = read_report(value, START_MS + 10**10).time_ms
    return read_report(value, time_ms if arrived_s is None else START_MS + 1000 * arrived_s)


def follow(positions, history=None):
    """Each arrives when it was taken, unless it is a report already."""
    reports = [report_of(one) if isinstance(one, dict) else one for one in positions]
    history, device = history or History(), new_device(reports[0])
    for report in reports:
        history.observe(device, report)
    return history, device


def events_of(history):
    events = [Event.model_validate_json(one.json) for one in history.events]
    return [(one.kind, one.zone, one.time.timestamp() - START_MS / 1000) for one in events]


def test_a_move_is_dated_by_its_first_scan_and_says_how_long_the_stay_was():
    history, _ = follow(walk("Ward", "Ward", "Ward", "Hall", "Hall"))
    assert events_of(history) == [
        ("entered", "Ward", 0),
        ("left", "Ward", 6),
        ("entered", "Hall", 6),
    ]
    assert json.loads(history.events[1].json)["stayed_s"] == 6
    assert [until_ms - START_MS for until_ms in history.closed.values()] == [6000]


@pytest.mark.parametrize(
    "positions",
    [
        walk("Ward", "Hall", "Ward", "Hall", "Ward", "Lift", "Hall", "Ward"),
        walk("Ward", *["Hall"] * 10, "Ward", every_s=0.1),
        walk("Ward", NO_FIX, NO_FIX, NO_FIX, "Ward"),
        walk("Ward", "Hall", "Hall", "Ward", zone_confidence=0.5),
        walk("Ward", "Hall", "Ward", every_s=600, zone_confidence=0.7),
    ],
)
def test_a_flicker_is_no_move(positions):
    history, _ = follow(positions)
    assert (events_of(history), len(history.opened)) == ([("entered", "Ward", 0)], 1)


@pytest.mark.parametrize("kept", [(), ("building",), ("building", "floor")])
def test_zones_alone_give_the_same_stays_and_events(kept):
    positions = [
        *walk("Ward", "Hall", "Ward", "Hall", "Hall"),
        *walk("Lift", "Lift", "Hall", start_s=10, zone_confidence=0.5),
        *walk("Ward", *[NO_FIX] * 4, start_s=500, every_s=20),
    ]
    placed, alone = follow(positions)[0], follow([zone_alone(one, *kept) for one in positions])[0]
    assert (alone.events, alone.closed) == (placed.events, placed.closed)
    assert [f"{kind} {zone}" for kind, zone, _ in events_of(alone)] == [
        *("entered Ward", "left Ward", "entered Hall", "silent Hall"),
        *("back Ward", "left Hall", "entered Ward", "left Ward"),
    ]


def test_a_zone_on_the_way_to_another_counts_with_one_scan():
    entered = [
        zone
        for kind, zone, _ in events_of(follow(walk("A", "B", "C", "C"))[0])
        if kind == "entered"
    ]
    assert entered == ["A", "B", "C"]


def test_a_tag_that_reports_seldom_is_believed_at_once():
    assert events_of(follow(walk("Ward", "Hall", every_s=600))[0])[-1] == ("entered", "Hall", 600)


def test_a_minute_without_a_fix_is_leaving_and_keeps_the_last_position():
    history, device = follow(walk("Ward", *[NO_FIX] * 4, every_s=20))
    assert events_of(history) == [("entered", "Ward", 0), ("left", "Ward", 20)]
    assert json.loads(device.position)["scan_id"] == "0"


@pytest.mark.parametrize(
    "at",
    [
        lambda x, y: {"x": x, "y": y},
        lambda x, y: {"x": 40 * x, "y": 40 * y, "metres_per_unit": 1 / 40},
        lambda x, y: {"lon": 170 + x / 55_600, "lat": 60 + y / 111_200},
    ],
)
def test_outside_zones_a_still_device_has_one_stay_in_any_unit_and_a_moved_one_two(at):
    noise = np.random.default_rng(0).normal(0, 0.9, (2000, 2)).tolist()
    still = [position(2 * turn, None, **at(*xy)) for turn, xy in enumerate(noise)]
    assert len(follow(still)[0].opened) == 1
    history, _ = follow([*still, *walk(None, None, start_s=4000, **at(8, 0))])
    assert (len(history.opened), history.events) == (2, [])


def test_a_late_scan_replaces_only_an_older_position():
    _, device = follow([position(10), position(10, x=6)])
    assert json.loads(device.position)["x"] == 6
    _, device = follow([position(10), position(30, NO_FIX), position(5, "Hall")])
    assert json.loads(device.position)["scan_id"] == "10"
    _, device = follow([position(10), position(30, NO_FIX), position(20, "Hall")])
    assert (json.loads(device.position)["scan_id"], device.state.zone) == ("20", "Ward")


@given(
    st.lists(
        st.tuples(st.sampled_from(["A", "B", None, NO_FIX]), st.sampled_from([1, 2, 70, 9000]))
    ),
    st.randoms(),
)
def test_repeats_change_nothing_and_events_and_stays_alternate(steps, rng):
    times = np.cumsum([0, *(gap for _, gap in steps)]).tolist()
    clean = [*map(position, times, ["A", *(zone for zone, _ in steps)])]
    repeated = [one for at in range(len(clean)) for one in clean[rng.randint(0, at) : at + 1]]
    (history, device), (other, other_device) = follow(clean), follow(repeated)
    assert (history, device) == (other, other_device)
    for pair in ("entered", "left"), ("silent", "back"):
        kinds = [kind for kind, *_ in events_of(history) if kind in pair]
        assert kinds == [pair[turn % 2] for turn in range(len(kinds))]
    assert len({json.loads(one.json)["event_id"] for one in history.events}) == len(history.events)
    for key, following in pairwise(history.opened):
        assert key.since_ms <= history.closed[key] <= following.since_ms


def silent_after_s(positions):
    history, device = follow(positions)
    return (history.due_ms(device) - device.state.last_sign_ms) / 1000


def test_each_device_is_silent_by_its_own_rhythm():
    assert silent_after_s(walk(*"AAAA")) == 60
    assert silent_after_s(walk(*"AAAA", every_s=600)) == 2100
    assert silent_after_s(walk("A")) == 7200
    in_bursts = [one for hour in range(4) for one in walk(*"AAA", start_s=3600 * hour)]
    assert silent_after_s(in_bursts) == pytest.approx(3.5 * 3600, rel=0.01)
    in_batches = [report_of(position(10 * turn), 600 * (turn // 60 + 1)) for turn in range(240)]
    assert silent_after_s(in_batches) == 2100
    off_nightly = [
        one for day in range(3) for one in walk(*"A" * 900, every_s=10, start_s=86_400 * day)
    ]
    assert silent_after_s(off_nightly) == 60


def test_a_silence_is_the_same_whether_it_is_noticed_in_time_or_afterwards():
    before, after = walk("Ward", "Ward", "Ward", "Hall"), position(500, "Lift")
    in_time, device = follow(before)
    in_time.notice_silence(device, START_MS + 65_000)
    assert not device.state.is_silent
    in_time.notice_silence(device, START_MS + 67_000)
    assert events_of(in_time)[-1] == ("silent", "Hall", 6)
    in_time.observe(device, report_of(after))
    assert in_time == follow([*before, after])[0]
    assert events_of(in_time)[-3:] == [
        ("back", "Lift", 500),
        ("left", "Hall", 500),
        ("entered", "Lift", 500),
    ]


@pytest.mark.parametrize(("site", "silences"), [(EVERY_SITE, 0), ("default", 0), ("other", 1)])
def test_an_outage_is_no_silence(site, silences):
    outages = Outages([Outage(site, START_MS + 5000, START_MS + 3600_000)])
    history, device = follow([*walk(*"AAA"), position(3640, "A")], History(outages))
    assert Counter(kind for kind, *_ in events_of(history))["silent"] == silences
    history.notice_silence(device, START_MS + 3800_000)
    assert device.state.is_silent


@pytest.mark.parametrize("form", OutputFormat)
def test_each_form_gives_the_whole_position(form):
    fields = position(0, lat=50.0, lon=4.0)
    assert json.loads(read_report(json.dumps(form.of(fields)).encode(), START_MS).json) == fields


@pytest.mark.parametrize("form", OutputFormat)
def test_a_form_says_a_zone_alone_or_objects_to_the_model(form):
    fields = zone_alone(position(0))
    if objection := form.objection(None, 1, has_coordinates=False):
        assert (form, "zones alone" in objection) == (OutputFormat.OMLOX, True)
    else:
        assert (event := form.of(fields)).get("geometry") is None
        assert json.loads(read_report(json.dumps(event).encode(), START_MS).json) == fields


@pytest.mark.parametrize(
    "value",
    [
        *(None, b"{", b"[]", b'{"properties": 1}', b"[" * 5000),
        json.dumps(position(0, floor=10**30)).encode(),
        json.dumps(position(0, model="?")).encode().replace(b"?", b"\xff"),
    ],
)
def test_what_is_no_position_is_passed_over(value):
    assert read_report(value, START_MS) is None


def test_a_time_from_the_future_is_the_records():
    assert read_report(json.dumps(position(86_400)).encode(), START_MS).time_ms == START_MS


@pytest.mark.usefixtures("shorter_training")
def test_events_match_the_true_crossings_of_walks():
    walks = crossings.simulated(
        0, replace(crossings.LAYOUT, width_m=24, depth_m=16, access_points_per_floor=6)
    )
    for truth, positions in walks.values():
        counts = crossings.matched(truth, crossings.recorded_crossings(positions))
        # With room for training, which differs a little from one processor to another.
        assert counts["found"] >= 0.87 * counts["crossings"] > 300
        assert counts["lasting_found"] >= 0.92 * counts["lasting"]
        assert counts["false"] < 0.12 * counts["events"]
