from dataclasses import replace

import numpy as np
import pytest

from stream_app.engine.engine import Engine
from trainer.scoring.evaluation import evaluate


def test_evaluation_measures_the_distance_to_the_labels(model, walks):
    engine = Engine(model)
    fixes = engine.locate(walks.readings_for(engine.access_points))
    result = evaluate(engine, replace(walks, xy=fixes.xy + np.array([300, 400])))
    assert (result.mean_error, result.rmse_m) == pytest.approx((500, 500))
    assert result.radius_coverage == 0
