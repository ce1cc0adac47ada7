import math

import pytest

from stream_app.engine.model.manifest import Cell
from stream_app.engine.tracking.parameters import TrackerParameters
from stream_app.engine.tracking.track import Step, Track

GROUND, FIRST, ANNEX = Cell("A", 0), Cell("A", 1), Cell("B", 0)


def followed(chances, seconds, moved_m, other=FIRST):
    """Scans at one spot, each with this chance of the other cell."""
    steps = []
    for at, chance in enumerate(chances, 1):
        (best, cell), (least, second) = sorted([(1 - chance, GROUND), (chance, other)])[::-1]
        xy = 80j if cell == ANNEX else 0j
        scan = at * seconds * 1000, at, moved_m, complex(math.nan)
        steps.append(Step(*scan, True, xy, 4, cell, best, second, least))  # noqa: FBT003
    track = Track(steps[0])
    for step in steps[1:]:
        track.follow(step, TrackerParameters())
    return steps


@pytest.mark.parametrize(("seconds", "moved_m"), [(5, math.nan), (5, 0), (900, 0)])
def test_doubtful_scans_do_not_move_a_device_to_another_floor(seconds, moved_m):
    steps = followed([0.01, 0.05, 0.9, 0.02, 0.3, 0.01, 0.95, 0.1] * 4, seconds, moved_m)
    assert {step.cell for step in steps} == {GROUND}


@pytest.mark.parametrize("seconds", [0.2, 5, 30, 900])
def test_a_lift_ride_shows_at_the_first_sure_scan(seconds):
    steps = followed([0.001] * 30 + [0.99], seconds, moved_m=0)
    assert [step.cell for step in steps[-2:]] == [GROUND, FIRST]


def test_a_parked_tag_needs_more_evidence_where_scans_have_been_in_doubt():
    steps = followed([0.01, 0.3] * 10 + [0.99] * 4, 900, moved_m=0)
    assert (steps[-4].cell, steps[-1].cell) == (GROUND, FIRST)


def test_a_scan_that_is_outvoted_from_another_building_does_not_move_the_position():
    *_, outvoted, moved = followed([0.001] * 5 + [0.6, 0.9999], 5, math.nan, ANNEX)
    assert (outvoted.cell, outvoted.xy) == (GROUND, 0)
    assert (moved.cell, moved.xy) == (ANNEX, 80j)
