import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.engine.engine import Engine
from tests.support import PLAN, is_alone, later, same_place, survey_of, with_odometry
from trainer.scoring.evaluation import evaluate
from trainer.surveys import simulation
from wayfix import Locator

PARKED = {"motion": {"moving": False}}


@pytest.fixture(scope="module")
def walk(walk_scans):
    return walk_scans[:8]


@pytest.fixture
def standing(monkeypatch):
    monkeypatch.setattr(simulation, "WALKING_SPEED_M_S", 0)
    return list(simulation.SimulatedSite(PLAN).walks(devices=20, scans_each=20))


def every(seconds, scans):
    first = simulation.FIRST_TIME_S
    return [scan | {"time": first + (scan["time"] - first) * seconds / 2} for scan in scans]


def step_m(positions):
    """The mean, among each device's last ten."""
    xy = np.array([(one["x"], one["y"]) for one in positions]).reshape(20, -1, 2)[:, -10:]
    return np.linalg.norm(np.diff(xy, axis=1), axis=2).mean()


def test_tracks_are_nearer_the_truth_flip_floors_less_and_stay_calibrated(paper_model, walks):
    result = evaluate(Engine(paper_model), walks)
    assert result.tracks.mean_error < 0.99 * result.mean_error
    assert result.tracks.false_floor_changes < result.false_floor_changes / 2
    assert result.tracks.radius_coverage == pytest.approx(result.radius_coverage, abs=0.05)


def test_a_device_that_stands_still_is_steady_unless_it_says_that_it_moves(follow, standing):
    def steps(motion):
        positions = follow([scan | {"motion": motion} for scan in standing])
        return step_m(positions) / step_m([one["single"] for one in positions])

    assert steps({"moving": False}) == steps({"distance_m": 0}) < 0.2
    assert steps({"east_m": 0, "north_m": 0}) < 0.2
    assert steps(None) < 0.4 < steps({"moving": True}) < 1


@pytest.mark.parametrize("seconds", [5, 900, 86_400])
def test_a_parked_tag_stays_put_and_gets_surer_however_seldom_it_reports(follow, standing, seconds):
    positions = follow([scan | PARKED for scan in every(seconds, standing)])
    singles = [one["single"] for one in positions]
    assert step_m(positions) < 0.2 * step_m(singles)
    tracked_m, single_m = (
        np.mean([one["accuracy_m"] for one in answers[19::20]]) for answers in (positions, singles)
    )
    assert tracked_m < 0.92 * single_m


def test_a_device_that_reports_several_times_a_second_is_tracked(follow, standing):
    positions = follow(every(0.1, standing))
    assert step_m(positions) < 0.4 * step_m([one["single"] for one in positions])


def test_scans_that_were_uploaded_together_do_not_lag(engine, walk_scans):
    result = evaluate(engine, survey_of(every(0.001, walk_scans)))
    assert result.tracks.mean_error < 1.01 * result.mean_error


@pytest.mark.parametrize(
    ("seconds", "alone"),
    [(2, False), (59, False), (0, False), (61, True), (-5, True), (-600, True)],
)
def test_a_scan_is_tracked_only_if_it_soon_follows_the_last(follow, walk, seconds, alone):
    near = later(walk[1], walk[0], seconds)
    first, second = follow([walk[0], near])
    assert is_alone(first)
    assert is_alone(second) == alone


def test_a_scan_with_no_time_or_of_another_site_has_no_track(follow, walk):
    assert all(map(is_alone, follow([scan | {"time": None} for scan in walk])))
    assert all(map(is_alone, follow([scan | {"site": str(n)} for n, scan in enumerate(walk)])))


@pytest.mark.parametrize("intruder", ["late", "very late", "cached", "no fix"])
def test_what_is_no_new_evidence_leaves_the_track_as_it_was(follow, walk, walk_scans, intruder):
    between = {
        "late": later(walk_scans[500], walk[0], 1),
        "very late": later(walk_scans[500], walk[0], -3600),
        "cached": later(walk[6], walk[6], 1),
        "no fix": later(walk[6], walk[6], 1) | {"wifi": {}},
    }[intruder]
    *_, before, answer, after = follow([*walk[:7], between, walk[7]])
    assert same_place(after, follow(walk)[-1])
    assert intruder != "cached" or same_place(answer, before)


def test_a_device_whose_clock_is_put_back_is_tracked_again(follow, walk_scans):
    afterwards = [later(scan, scan, -3600) for scan in walk_scans[8:16]]
    assert follow([*walk_scans[:8], *afterwards])[-1] == follow(afterwards)[-1] | {"scan_id": "16"}


def test_a_real_jump_shows_at_once(follow, walk, walk_scans):
    elsewhere = [
        scan
        for scan in walk_scans[::10]
        if math.dist(*((one["label"]["x"], one["label"]["y"]) for one in (scan, walk[-1]))) > 12
    ]
    for scan in elsewhere[:30]:
        jumped = follow([*walk, later(scan, walk[-1], 2)])[-1]
        single = jumped["single"]
        assert math.dist((jumped["x"], jumped["y"]), (single["x"], single["y"])) < 1.5
        assert jumped["floor"] == single["floor"] or single["floor_confidence"] < 0.99


def test_a_track_does_not_depend_on_how_batches_were_cut(engine, follow, walk_scans):
    mixed = sorted(
        [*walk_scans[:80], *with_odometry(walk_scans[80:160])], key=lambda scan: scan["time"]
    )
    mixed += [mixed[-1], mixed[-30], later(mixed[-2], mixed[-2], 1)]
    whole = follow(mixed)

    @settings(max_examples=15)
    @given(st.lists(st.integers(0, len(mixed)), max_size=12))
    def holds(cuts):
        locator = Locator(engine)
        parts = np.split(np.array(mixed), sorted(cuts))
        answers = [one.model_dump() for part in parts for one in locator.locate(part)]
        assert all(map(same_place, answers, whole))

    holds()


def test_a_worker_that_takes_over_after_a_crash_is_soon_back_on_track(follow, walk_scans):
    whole, repeated = follow(walk_scans[:30]), follow(walk_scans[10:30])
    assert is_alone(repeated[0])
    assert all(map(same_place, repeated[12:], whole[22:]))


DISTANCES = st.sampled_from([0, 1e-200, 0.01, 2, 99, 1e9])
SIGNED = DISTANCES | DISTANCES.map(lambda metres: -metres)
MOTIONS = st.fixed_dictionaries(
    {},
    optional={
        "moving": st.booleans(),
        "distance_m": DISTANCES,
        "east_m": SIGNED,
        "north_m": SIGNED,
    },
)
INTERVALS_S = st.sampled_from([-100, -1, 0, 0.001, 2, 900, 1e7])


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 12), INTERVALS_S, MOTIONS), min_size=2, max_size=30))
def test_any_motion_at_any_times_keeps_a_position_near_its_site(follow, walk_scans, reports):
    scans = [walk_scans[0]]
    for which, seconds, motion in reports:
        scans.append(later(walk_scans[which**2], scans[-1], seconds) | {"motion": motion})
    for position in follow(scans):
        assert math.hypot(position["x"], position["y"]) < 1000
        assert 0 < position["accuracy_m"] < 1000
        assert 0 <= position["floor_confidence"] <= 1
