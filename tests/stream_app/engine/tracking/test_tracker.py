import math
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.engine.engine import Engine
from stream_app.engine.tracking import history
from stream_app.engine.tracking.history import ENTRY, History
from tests.support import PLAN, same_place, survey_of
from trainer.scoring.evaluation import evaluate
from trainer.surveys import simulation
from wayfix import Locator


@pytest.fixture(scope="module")
def engine(model):
    return Engine(model, "cpu")


@pytest.fixture(scope="module")
def follow(engine):
    return lambda scans: [one.model_dump() for one in Locator(engine).locate(scans)]


@pytest.fixture(scope="module")
def walk(walk_scans):
    return walk_scans[:8]


@pytest.fixture
def standing(monkeypatch):
    monkeypatch.setattr(simulation, "WALKING_SPEED_M_S", 0)
    return list(simulation.SimulatedSite(PLAN).walks(devices=20, scans_each=10))


def is_alone(position):
    return position["single"].items() <= position.items()


def later(scan, than, seconds):
    return scan | {"device_id": than["device_id"], "time": than["time"] + seconds}


def test_tracks_are_nearer_the_truth_flip_floors_less_and_stay_calibrated(paper_model, walks):
    result = evaluate(Engine(paper_model), walks)
    assert result.tracks.mean_error < 0.95 * result.mean_error
    assert result.tracks.false_floor_changes < result.false_floor_changes / 2
    assert result.tracks.radius_coverage == pytest.approx(result.radius_coverage, abs=0.05)


def test_a_device_that_stands_still_is_steady_unless_it_says_that_it_moves(engine, standing):
    def steps(motion):
        result = evaluate(engine, survey_of(scan | {"motion": motion} for scan in standing))
        return result.tracks.still_step_m / result.still_step_m

    assert steps({"moving": False}) == steps({"distance_m": 0}) < 0.4
    assert steps(None) < 0.5 < steps({"moving": True})


@pytest.mark.parametrize(
    ("seconds", "alone"), [(2, False), (59, False), (61, True), (0, True), (-5, True), (-600, True)]
)
def test_a_scan_is_tracked_only_if_it_soon_follows_the_last(follow, walk, seconds, alone):
    near = later(walk[1], walk[0], seconds)
    first, second = follow([walk[0], near])
    assert is_alone(first)
    assert is_alone(second) == alone


def test_a_scan_with_no_time_or_of_another_site_has_no_track(follow, walk):
    assert all(map(is_alone, follow([scan | {"time": None} for scan in walk])))
    assert all(map(is_alone, follow([scan | {"site": str(n)} for n, scan in enumerate(walk)])))


@pytest.mark.parametrize("intruder", ["late", "cached", "no fix"])
def test_what_is_no_new_evidence_leaves_the_track_as_it_was(follow, walk, walk_scans, intruder):
    between = {
        "late": later(walk_scans[500], walk[0], 1),
        "cached": later(walk[6], walk[6], 1),
        "no fix": later(walk[6], walk[6], 1) | {"wifi": {}},
    }[intruder]
    *_, before, answer, after = follow([*walk[:7], between, walk[7]])
    assert same_place(after, follow(walk)[-1])
    assert intruder != "cached" or same_place(answer, before)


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
    mixed = sorted(walk_scans[:160], key=lambda scan: scan["time"])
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


def test_a_worker_that_takes_over_after_a_crash_is_back_on_track_within_seven_scans(
    follow, walk_scans
):
    whole, repeated = follow(walk_scans[:30]), follow(walk_scans[10:30])
    assert is_alone(repeated[0])
    assert all(map(same_place, repeated[6:], whole[16:]))


def test_state_is_bounded_and_expires(monkeypatch):
    monkeypatch.setattr(history, "MAX_DEVICES", 100)
    remembered = History()
    for first in range(0, 1000, 10):
        remembered.extend(range(first, first + 10), np.ones(10, ENTRY))
        assert len(remembered) <= 110
    assert len(remembered) >= 50
    remembered.expire(time.monotonic() + 2 * history.GENERATION_S)
    assert len(remembered) == 0
