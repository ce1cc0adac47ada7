import pytest
from pydantic import ValidationError

from wayfix.api.survey.walk import LONGEST_WALK_MS, Walk


def walk_of(*taps):
    return Walk(device_id="tag", started_ms=0, taps=taps)


def point(time_ms, x, **more):
    return {"time_ms": time_ms, "x": x, "y": 2 * x, "floor": 1} | more


def test_a_scan_is_placed_only_where_the_taps_say():
    walk = walk_of(
        point(1000, 0, until_ms=3000),
        point(7000, 8, walked=True),
        point(9000, 20, until_ms=9500),
        {"time_ms": 12_000, "until_ms": 15_000, "zone": " Ward  4"},
    )

    def place(time_ms):
        tap, label = walk.placing_at(time_ms) or (None, None)
        return label and (tap, label.zone or (label.x, label.y))

    expected = {
        999: None,
        1000: (0, (0, 0)),
        3000: (0, (0, 0)),
        4000: (1, (2, 4)),
        7000: (1, (8, 16)),
        8000: None,
        9400: (2, (20, 40)),
        11_000: None,
        15_000: (3, "Ward 4"),
        15_001: None,
    }
    assert {time_ms: place(time_ms) for time_ms in expected} == expected


@pytest.mark.parametrize(
    ("taps", "cause"),
    [
        ([point(5, 0), point(4, 1)], "must follow"),
        ([point(5, 0, until_ms=9), point(8, 1)], "not overlap"),
        ([point(5, 0, until_ms=4)], "must follow"),
        ([point(5, 0, walked=True)], "tap 0 is walked to"),
        ([point(5, 0), point(6, 1, floor=2, walked=True)], "on its floor"),
        ([{"time_ms": 1, "zone": "A", "floor": 1}, point(6, 1, walked=True)], "from a point"),
        ([point(LONGEST_WALK_MS + 1, 0)], "over the limit of 2 hours"),
        ([{"time_ms": 1, "x": 1, "floor": 0}], "taps.0.y"),
        ([{"time_ms": 1, "zone": " "}], "needs a name"),
    ],
)
def test_taps_that_cannot_be_are_refused(taps, cause):
    with pytest.raises(ValidationError, match=cause):
        walk_of(*taps)


def test_a_site_in_degrees_keeps_its_precision():
    walk = walk_of(point(0, 10.00001), point(4000, 10.00009, walked=True))
    assert walk.placing_at(1000).label.x == pytest.approx(10.00003, abs=1e-9)
