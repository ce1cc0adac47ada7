import cmath
import math

import numpy as np
import pytest

from stream_app.engine.engine import Engine
from tests.support import later, point_of, resealed, same_place, survey_of, with_odometry
from trainer.scoring.evaluation import evaluate
from wayfix import Locator


@pytest.fixture(scope="module")
def engine(model):
    """Of a site whose x runs east."""
    parameters = model.manifest.parameters | {"east_x": 1.0}
    return Engine(resealed(model, parameters=parameters), "cpu")


def error_ratio(engine, scans):
    result = evaluate(engine, survey_of(scans))
    assert result.tracks.radius_coverage > 0.9
    return result.tracks.mean_error / result.mean_error


@pytest.mark.parametrize(
    ("scale", "degrees", "most"), [(1, 0, 0.75), (1.3, 30, 0.85), (0.7, -30, 0.92), (1, 180, 0.9)]
)
def test_a_device_s_errors_of_scale_and_heading_are_learned(
    engine, walk_scans, scale, degrees, most
):
    gain = cmath.rect(scale, math.radians(degrees))
    assert error_ratio(engine, with_odometry(walk_scans, lambda step: gain * step)) < most


def test_odometry_helps_where_north_is_not_known(model, walk_scans):
    assert error_ratio(Engine(model), with_odometry(walk_scans, lambda step: 1j * step)) < 0.8


def test_a_site_may_be_a_mirror_image(model, walk_scans):
    mirrored = resealed(model, parameters=model.manifest.parameters | {"handedness": -1.0})
    assert error_ratio(Engine(mirrored), with_odometry(walk_scans, complex.conjugate)) < 0.8


@pytest.mark.parametrize("fault", ["random", "stuck", "huge"])
def test_odometry_that_contradicts_the_scans_is_outvoted(engine, walk_scans, fault):
    rng = np.random.default_rng(0)
    reported = {
        "random": lambda step: cmath.rect(abs(step), rng.uniform(0, math.tau)),
        "stuck": lambda _: 0j,
        "huge": lambda _: 40 + 0j,
    }[fault]
    assert error_ratio(engine, with_odometry(walk_scans, reported)) < 1.1


@pytest.mark.parametrize("between", ["cached", "no fix"])
@pytest.mark.parametrize("says", ["displacement", "distance", "moving"])
def test_motion_counts_whatever_scan_it_comes_with(follow, walk_scans, between, says):
    def sent(at, scan):
        """Of each 20 scans, three before the last have no fresh readings."""
        step = complex(*scan.get("motion", {}).values())
        motion = {"distance": {"distance_m": abs(step)}, "moving": {"moving": True}}.get(says)
        scan = scan | ({"motion": motion} if motion else {})
        if not 16 <= at % 20 < 19:
            return scan
        return scan | {"wifi": walk_scans[at - at % 20 + 15]["wifi"] if between == "cached" else {}}

    scans = [sent(*numbered) for numbered in enumerate(with_odometry(walk_scans))]
    positions = follow(scans)

    def errors_m(answers, first):
        pairs = zip(answers[first::20], scans[first::20], strict=True)
        return np.array([abs(point_of(one) - point_of(scan["label"])) for one, scan in pairs])

    singles = [one.get("single") for one in positions]
    assert errors_m(positions, 19).mean() < 1.05 * errors_m(singles, 19).mean()
    for first in (18, 19) if between == "cached" else (19,):
        radii = [one["accuracy_m"] for one in positions[first::20]]
        assert (errors_m(positions, first) <= radii).mean() > 0.9
    if (between, says) == ("cached", "displacement"):
        assert errors_m(positions, 18).mean() < 0.4 * errors_m(singles, 18).mean()


def test_a_device_may_say_that_it_has_stopped_in_any_way(follow, walk_scans):
    def ends(motion):
        stopped = later(walk_scans[19], walk_scans[19], 2) | {"motion": motion}
        stopped["wifi"] = {name: dbm - 1 for name, dbm in stopped["wifi"].items()}
        return follow([*with_odometry(walk_scans[:20]), stopped])[-2:]

    before, after = ends({"moving": False})
    assert [before, after] == ends({"distance_m": 0}) == ends({"east_m": 0})
    assert abs(point_of(after) - point_of(before)) < 0.2


def test_a_record_that_is_sent_twice_moves_its_device_once(engine, walk_scans):
    walk = [*with_odometry(walk_scans[:10])]
    cached = later(walk[-1], walk[-1], 2)
    *_, fresh, moved, again = map(dict, Locator(engine).locate([*walk, cached, cached]))
    assert not same_place(fresh, moved)
    assert same_place(moved, again)
