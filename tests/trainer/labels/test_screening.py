from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from stream_app.engine.engine import Engine
from tests.support import (
    quick_model,
    relabelled,
    survey_of,
)
from trainer.labels.imports import Import
from trainer.labels.outliers import outliers
from trainer.labels.screening import ScreenedLabels, ids_of
from trainer.scoring.predictions import Predictions


def screened_labels(live, *imports, accepted=()):
    now = datetime.now(UTC)
    batches = [Import(f"import-{at}", "", now, one) for at, one in enumerate(imports)]
    return ScreenedLabels.of(batches, Engine(live), accepted)


@pytest.mark.parametrize(
    ("label", "words"),
    [
        ({"x": 4e6}, "4,000 km from the site"),
        ({"x": 400}, "from the live version's answer"),
        ({"floor": 10}, "new floor or building"),
    ],
)
def test_single_wrong_labels_are_held_back_and_named(model, walk_scans, label, words):
    scans = [
        relabelled(one, **label) if at in {7, 500} else one for at, one in enumerate(walk_scans)
    ]
    screened = screened_labels(model, survey_of(scans))
    assert len(screened.newer[0].survey) == 998
    (held,) = map(str, screened.held_back)
    assert "2 scans of import import-0: scans 8, 501 are" in held
    assert words in held
    accepted = screened_labels(model, survey_of(scans), accepted={"import-0"})
    assert bool(accepted.held_back) == ("km" in words)


def test_a_new_wing_is_no_outlier(survey_scans):
    in_a = [one for one in survey_scans if one["label"]["building"] == "A"]
    west = [one for one in in_a if one["label"]["x"] < 10]
    live, east = quick_model(west), survey_of(one for one in in_a if one not in west)
    assert (Predictions.of(Engine(live), east).error_m > 15).sum() > 100
    assert not any(found.any() for found, _ in outliers(east, Engine(live)))


def test_labels_in_degrees_do_not_stop_a_site_in_metres(model, walks):
    screened = screened_labels(model, replace(walks.take(np.arange(9)), crs="EPSG:4326"))
    assert (len(ids_of(screened.held_back)), screened.newer) == (9, [])
