import cmath
import math

import numpy as np
import pytest

from stream_app.engine.engine import Engine
from stream_app.engine.model.frame import Frame
from stream_app.engine.tracking.parameters import TrackerParameters
from tests.support import quick_model, survey_of, with_odometry
from trainer.scoring.evaluation import evaluate
from trainer.training.north import oriented
from trainer.training.preparation import prepare


def north_of(scans, frame=None):
    job = prepare(survey_of(scans), seed=0)
    parameters = oriented(job.samples, frame or job.frame)
    return complex(parameters.east_x, parameters.east_y), parameters.handedness


@pytest.mark.parametrize("handedness", [1, -1])
def test_walks_show_where_east_lies_though_some_steps_are_missing(walk_scans, handedness):
    east = cmath.rect(0.8, math.radians(110))

    def reported(step):
        return step / east if handedness == 1 else (step / east).conjugate()

    scans = [scan for at, scan in enumerate(with_odometry(walk_scans, reported)) if at % 10]
    assert north_of(scans) == (pytest.approx(east, abs=0.02), handedness)


def test_too_few_steps_or_random_ones_show_nothing(walk_scans):
    rng = np.random.default_rng(0)
    random = with_odometry(walk_scans, lambda _: complex(*rng.normal(size=2)))
    assert north_of(random) == north_of(with_odometry(walk_scans[:15])) == (0, 1)


@pytest.mark.parametrize(
    ("crs", "origin", "degrees"),
    [
        ("EPSG:4326", (10, 60), 0),
        ("EPSG:32632", (667_000, 6_655_000), 2.6),
        ("EPSG:3413", (2e6, 0), 90),
    ],
)
def test_a_reference_system_has_its_own_north(walk_scans, crs, origin, degrees):
    frame = Frame.around(np.array([origin], float), crs)
    east = cmath.rect(1, math.radians(degrees))
    assert north_of(walk_scans[:15], frame) == (pytest.approx(east, abs=0.01), 1)


def test_a_model_keeps_the_north_of_its_survey_s_walks(walk_scans):
    scans = [*with_odometry(walk_scans, lambda step: step / 1j)]
    model = quick_model(scans[:600])
    fitted = TrackerParameters.of(model.manifest)
    assert cmath.phase(complex(fitted.east_x, fitted.east_y)) == pytest.approx(math.pi / 2)
    result = evaluate(Engine(model), survey_of(scans[600:]))
    assert result.tracks.mean_error < 0.9 * result.mean_error
