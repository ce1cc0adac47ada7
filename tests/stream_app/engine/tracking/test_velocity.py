import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.engine.tracking.parameters import TrackerParameters
from stream_app.engine.tracking.step import Step
from stream_app.engine.tracking.track import TRACKS_PER_DEVICE, Track, follow_all
from trainer.training.tracking import NOISE_SHARE

RADIUS_IN_ERRORS = 1.52
"""Of a normal error's root mean square."""


def tracked(xy, time_s, radius_m, moved_m=np.nan):
    steps = Step.zeros(len(xy))
    steps["xy"], steps["radius_m"], steps["moved_m"] = xy, radius_m, moved_m
    steps["time_ms"], steps["readings_hash"] = 1e12 + 1000 * time_s, np.arange(len(xy))
    steps["is_located"], steps["confidence"], steps["displacement"] = True, 1, np.nan
    parameters = TrackerParameters(noise_share=NOISE_SHARE)
    follow_all(Track.zeros(TRACKS_PER_DEVICE), steps, np.zeros(1, np.int64), parameters)
    return steps


def noisy(xy, error_m):
    return xy + np.random.default_rng(0).normal(0, error_m / 2**0.5, (len(xy), 2)) @ [1, 1j]


@pytest.mark.parametrize("moved_m", [np.nan, np.inf])
@pytest.mark.parametrize("speed_m_s", [0.3, 1.3])
@pytest.mark.parametrize(("error_m", "interval_s"), [(2, 2), (0.5, 1), (0.5, 0.2), (0.1, 0.1)])
def test_a_walker_is_nearer_the_truth_and_within_its_radius(
    error_m, interval_s, speed_m_s, moved_m
):
    time_s, corners = np.arange(600) * interval_s, np.tile([0, 15, 15 + 10j, 10j], 40)
    along_m = np.cumsum([0, *np.abs(np.diff(corners))])
    truth = np.interp(speed_m_s * time_s, along_m, corners)
    single = noisy(truth, error_m)
    steps = tracked(single, time_s, RADIUS_IN_ERRORS * error_m, moved_m)
    errors = np.abs(steps["xy"] - truth)
    assert errors.mean() < 0.93 * np.abs(single - truth).mean()
    assert (errors < steps["radius_m"]).mean() > 0.85


@pytest.mark.parametrize("interval_s", [0.001, 0.2, 1])
def test_sharp_answers_that_jump_from_spot_to_spot_are_not_spoiled(interval_s):
    truth = np.repeat(np.cumsum([0, 0.6, 1.2j, 0.6, -9, 3j, 1.2]), 30)
    single = noisy(truth, 0.15)
    errors = np.abs(tracked(single, np.arange(len(truth)) * interval_s, 0.6)["xy"] - truth)
    assert errors.mean() < np.abs(single - truth).mean()
    assert errors.max() < 0.7


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 0.01, 3j, 90_000]),
            st.sampled_from([0, 0.02, 2, 59, 1e7]),
            st.sampled_from([0.01, 1, 500]),
            st.sampled_from([np.nan, 0, 2, np.inf]),
        ),
        min_size=2,
        max_size=30,
    )
)
def test_any_answers_at_any_times_give_a_position_and_a_radius(reports):
    xy, intervals_s, radius_m, moved_m = map(np.array, zip(*reports, strict=True))
    steps = tracked(xy, intervals_s.cumsum(), radius_m, moved_m)
    assert (np.abs(steps["xy"]) < 200_000).all()
    assert ((steps["radius_m"] > 0) & (steps["radius_m"] < 501)).all()
