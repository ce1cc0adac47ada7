import math

import numpy as np
import pytest

from stream_app.engine.tracking.parameters import TrackerParameters
from stream_app.engine.tracking.step import Step
from stream_app.engine.tracking.track import Track, follow_all

GROUND, FIRST, ANNEX = range(3)
BUILDING_OF_CELL = np.array([0, 0, 1])


def followed(chances, seconds, moved_m, other=FIRST):
    """Scans at one spot, each with this chance of the other cell."""
    steps = Step.zeros(len(chances))
    for at, (step, chance) in enumerate(zip(steps, chances, strict=True), 1):
        step.time_ms, step.readings_hash, step.is_located = at * seconds * 1000, at, True
        step.moved_m, step.displacement = moved_m, math.nan
        second, best = sorted([(1 - chance, GROUND), (chance, other)])
        (step.confidence, step.cell), (step.second_chance, step.second_cell) = best, second
        step.xy, step.radius_m = 80j * (step.cell == ANNEX), 4
    follow_all(Track.zeros(2), steps, BUILDING_OF_CELL, TrackerParameters())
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
