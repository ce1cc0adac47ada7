from datetime import UTC, datetime

import numpy as np
import pytest

from stream_app.engine.engine import Engine
from tests.support import (
    quick_model,
    relabelled,
    spoiled,
    survey_of,
)
from trainer.labels.contradictions import contradicting_parts
from trainer.labels.imports import Import
from trainer.labels.novelty import OlderScans
from trainer.labels.screening import ids_of


def held_back(scans, model, older):
    """Which are trusted, and the findings."""
    batch = Import("new", "", datetime.now(UTC), survey_of(scans))
    found = contradicting_parts(
        batch, Engine(model), older and OlderScans(older, model.manifest.frame)
    )
    return ~np.isin(batch.survey.ids, ids_of(found)), found


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("shuffled", "scattered"),
        ("shifted", "to one side"),
        ("other floor", "on another floor"),
        ("unknown floor", "sound just like"),
    ],
)
def test_bad_labels_are_held_back_and_named(model, survey, walk_scans, how, words):
    trusted, found = held_back(spoiled(walk_scans, how), model, survey)
    assert not trusted.any()
    assert words in str(found[0])


def test_one_bad_device_is_held_back_alone(model, survey, walk_scans):
    trusted, (found,) = held_back(
        spoiled(walk_scans[:40], "shifted") + walk_scans[40:], model, survey
    )
    assert trusted.tolist() == [False] * 40 + [True] * 960
    assert "from one device" in found.why
    assert "cart-00" not in str(found)


def test_the_live_versions_own_answers_are_held_back(model, survey, walks, walk_scans):
    engine = Engine(model)
    answers = engine.locate(walks.readings_for(engine.access_points)).xy.tolist()
    copies = [relabelled(scan, x=x, y=y) for scan, (x, y) in zip(walk_scans, answers, strict=True)]
    assert "own answers" in held_back(copies, model, survey)[1][0].why


def test_a_changed_site_and_a_new_floor_are_trusted(model, survey, survey_scans, changed_site):
    assert held_back(changed_site[0], model, survey)[0].all()
    lower, upper = (
        [one for one in survey_scans if one["label"]["floor"] == floor] for floor in (0, 1)
    )
    assert held_back(upper, quick_model(lower), survey_of(lower))[0].all()
