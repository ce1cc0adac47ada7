import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wayfix.api.survey.clocks import clock_errors_ms

HOUR_MS = 3_600_000
TRUE_MS = 1_800_000_000_000 + 2000 * np.arange(30)


def misplaced_ms(own_ms, arrived_ms):
    order = np.argsort(arrived_ms, kind="stable")
    own_ms, arrived_ms = own_ms[order], arrived_ms[order]
    return np.abs(own_ms + clock_errors_ms(own_ms, arrived_ms) - TRUE_MS[order])


@given(
    wrong_ms=st.integers(-9000 * HOUR_MS, 9000 * HOUR_MS),
    delays_ms=st.lists(st.integers(20, 1900), min_size=29, max_size=29),
)
def test_a_clock_may_be_wrong_by_any_amount(wrong_ms, delays_ms):
    assert misplaced_ms(TRUE_MS + wrong_ms, TRUE_MS + np.array([20, *delays_ms])).max() == 20


@pytest.mark.parametrize("step_ms", [-HOUR_MS, -5000, 5000, HOUR_MS])
def test_a_clock_that_is_set_during_a_walk_moves_no_scan(step_ms):
    assert misplaced_ms(TRUE_MS + step_ms * (np.arange(30) > 12), TRUE_MS + 20).max() == 20


@pytest.mark.parametrize("wrong_ms", [0, -HOUR_MS, 4000])
def test_scans_that_were_held_up_keep_their_times(wrong_ms):
    def worst_ms(arrived_ms):
        return misplaced_ms(TRUE_MS + wrong_ms, arrived_ms).max()

    in_batches = TRUE_MS[9::10].repeat(10) + 20
    assert worst_ms(in_batches) == 20
    after_an_outage = TRUE_MS + 20
    after_an_outage[5:20] = TRUE_MS[19] + 900 + 60 * np.arange(15)
    assert worst_ms(after_an_outage) == 20
    newest_first = TRUE_MS + 20
    newest_first[5:20] = TRUE_MS[20] + 100 + 60 * np.arange(15)
    assert worst_ms(newest_first) == 20


def test_later_scans_move_no_earlier_one():
    arrived_ms = TRUE_MS + np.random.default_rng(0).integers(0, 900, 30)
    whole = clock_errors_ms(TRUE_MS, arrived_ms)
    for count in range(30):
        assert (clock_errors_ms(TRUE_MS[:count], arrived_ms[:count]) == whole[:count]).all()
