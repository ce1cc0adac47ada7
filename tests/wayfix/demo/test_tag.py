"""The demo's tag is where a visitor's taps will label its scans."""

import json
from itertools import pairwise

import pytest
import shapely

from stream_app.registry.walks import Tap
from wayfix.demo.building import DemoBuilding
from wayfix.demo.tag import DELAY_MS, LONGEST_LEG_MS, PERIOD_MS, PracticeTag


@pytest.fixture
def tag(monkeypatch):
    """Its scans say where they were taken, in place of what they heard."""
    building = DemoBuilding()
    monkeypatch.setattr(building._radio, "wifi_at", lambda *where: where)  # noqa: SLF001
    return PracticeTag(building, now_ms=0)


def sent(tag, now_ms):
    """By the time that the server gives each."""
    scans = [json.loads(value) for _, value in tag.scans_due(now_ms)]
    return {now_ms - scan["age_ms"]: tuple(scan["wifi"]) for scan in scans}


def test_it_is_at_a_spot_from_the_moment_of_a_tap_that_arrives_late(tag):
    tag.note(Tap(time_ms=0, until_ms=400, x=3, y=4, floor=0))
    assert sent(tag, 900 + DELAY_MS) == {0: (3, 4, 0), 500: (3, 4, 0)}
    tag.note(Tap(time_ms=1100, until_ms=1100, x=50, y=20, floor=2))
    assert sent(tag, 1500 + DELAY_MS) == {1000: (3, 4, 0), 1500: (50, 20, 2)}


def test_it_sends_a_leg_once_the_next_waypoint_is_known_but_does_not_wait_for_ever(tag):
    tag.note(Tap(time_ms=0, x=10, y=12, floor=0))
    assert sent(tag, 9000) == {0: (10, 12, 0)}
    tag.note(Tap(time_ms=10_000, x=30, y=12, floor=0, walked=True))
    leg = sent(tag, 20_000)
    assert leg == {time: (10 + time / 500, 12, 0) for time in range(500, 10_001, PERIOD_MS)}
    assert {*sent(tag, 10_000 + LONGEST_LEG_MS).values()} == {(30, 12, 0)}


def test_it_moves_about_in_a_room_and_gives_each_new_name_a_room_of_its_own(tag):
    visited = []
    for turn, name in enumerate(["Kitchen 2", "Den", "Attic", "Den"]):
        tag.note(Tap(time_ms=turn * 10_000, until_ms=turn * 10_000, zone=name))
        spots = {*sent(tag, turn * 10_000 + 9999 + DELAY_MS).values()}
        assert len(spots) == 20
        points, (floor,) = shapely.MultiPoint([one[:2] for one in spots]), {one[2] for one in spots}
        visited += [
            zone.name
            for zone in tag.plan.zones
            if zone.floor == floor and shapely.Polygon(zone.outline).covers(points)
        ]
    kitchen, den, attic, den_again = visited
    assert kitchen == "Kitchen 2"
    assert den == den_again != attic


def test_it_follows_the_picture_of_a_plan_that_was_given_another_scale(tag):
    tag.plan = tag.plan.model_copy(deep=True)
    tag.plan.floors[0].edges = 0, 0, 128, 68
    tag.note(Tap(time_ms=0, until_ms=0, x=64, y=34, floor=0))
    assert sent(tag, DELAY_MS) == {0: (30, 15, 0)}


def test_with_a_model_it_goes_between_the_surveyed_spots_until_the_next_tap(tag):
    for time_ms, x in (0, 4), (100, 12), (200, 40), (100, 12):  # The third is undone.
        tag.note(Tap(time_ms=time_ms, until_ms=time_ms, x=x, y=12, floor=1))
    assert [*sent(tag, 50_000).values()][-1] == (12, 12, 1)
    tag.has_model = True
    xs = [x for turn in range(2, 10) for x, _, _ in sent(tag, 50_000 * turn).values()]
    assert (min(xs), max(xs)) == (4, 12)
    assert max(abs(one - other) for one, other in pairwise(xs)) < 0.6
    tag.note(Tap(time_ms=449_000, until_ms=449_000, x=30, y=5, floor=0))
    assert [*sent(tag, 452_000).values()][-1] == (30, 5, 0)
