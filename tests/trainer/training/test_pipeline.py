from dataclasses import replace

import numpy as np
import pytest

from stream_app.engine.engine import Engine
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.recipe import Recipe
from stream_app.errors import InputError
from tests.support import relabelled, survey_of
from trainer.commands.summaries import describe_evaluation
from trainer.scoring.evaluation import evaluate
from trainer.surveys.facts import SiteFacts
from trainer.surveys.survey import Survey
from trainer.training.pipeline import train


@pytest.fixture(scope="module")
def tiny(survey):
    """Thirty scans on one floor."""
    return survey.take(np.flatnonzero(survey.cell == 0)[:90:3])


@pytest.mark.usefixtures("brief_training")
@pytest.mark.parametrize("recipe", Recipe)
def test_a_seed_fixes_the_version(tiny, recipe):
    first, again, other = (train([tiny], recipe, seed=seed) for seed in (5, 5, 6))
    assert first.version == again.version
    assert first.files["arrays.safetensors"] != other.files["arrays.safetensors"]


@pytest.mark.usefixtures("brief_training")
@pytest.mark.parametrize("recipe", Recipe)
def test_a_model_says_which_scans_flatter_it(tiny, walks, recipe):
    model = train([tiny], recipe, validation=walks)
    assert model.manifest.tuned_on == "the validation file"
    assert "validation scans, which flatters it" in describe_evaluation(
        evaluate(Engine(model), walks)
    )
    assert evaluate(Engine(model), tiny).used_for == "training"


def test_a_survey_in_degrees_is_as_accurate_as_one_in_metres(survey, walks, paper_model):
    origin = np.array([[10.0, 60.0]])
    scale = Frame.around(origin, "EPSG:4326").metres_per_unit
    assert scale == pytest.approx((55_800, 111_412), rel=1e-3)
    survey_deg, walks_deg = (replace(one, xy=origin + one.xy / scale) for one in (survey, walks))
    with pytest.raises(InputError, match="--crs EPSG:4326"):
        train([survey_deg], Recipe.PAPER)
    model = train([survey_deg], Recipe.PAPER, seed=2, facts=SiteFacts(crs="epsg:4326"))
    expected = evaluate(Engine(paper_model), walks).mean_error_m
    assert evaluate(Engine(model), walks_deg).mean_error_m == pytest.approx(expected, rel=0.15)


def test_unusable_surveys_are_refused(tiny):
    with pytest.raises(InputError, match="needs 5 scans"):
        train([tiny.take(np.arange(3))], Recipe.PAPER)
    with pytest.raises(InputError, match="too few places"):
        train([replace(tiny, xy=tiny.xy * 0)], Recipe.PAPER)
    with pytest.raises(InputError, match="farthest scan is at x=4000000, y=0, in scan"):
        train([replace(tiny, xy=np.vstack([tiny.xy[1:], [4e6, 0]]))], Recipe.PAPER)
    with pytest.raises(InputError, match="no coordinate system"):
        train([tiny], Recipe.PAPER, facts=SiteFacts(crs="EPSG:1"))


@pytest.mark.parametrize("recipe", Recipe)
def test_placeholders_for_coordinates_are_refused(survey, survey_scans, recipe):
    with pytest.raises(InputError, match="every scan has the same x and y"):
        train([replace(survey, xy=survey.xy * 0)], recipe)
    rooms = [
        relabelled(one, x=0, y=0, zone=f"Room {at % 3}") if at < 30 else one
        for at, one in enumerate(survey_scans)
    ]
    with pytest.raises(InputError, match="building A, 30 scans from 3 zones have x and y of 0"):
        train([survey_of(rooms)], recipe)
    with pytest.raises(InputError, match="floor 1 of building A, 312 scans have x and y of 0"):
        train([replace(survey, xy=survey.xy * (survey.cell != 1)[:, None])], recipe)


def test_a_model_knows_any_part_of_its_survey_however_it_is_saved(paper_model, survey_scans, walks):
    engine, part = Engine(paper_model), survey_of(survey_scans[::3])
    held_out_m = paper_model.manifest.scores["mean_error_m"]
    assert f"training put its mean error at {held_out_m:.2f} m" in describe_evaluation(
        evaluate(engine, part)
    )
    rounded = survey_of(relabelled(one, x=round(one["label"]["x"])) for one in survey_scans)
    assert evaluate(engine, rounded).seen > 0.95 * len(rounded)
    mixed, honest = evaluate(engine, Survey.joined([part, walks])), evaluate(engine, walks)
    assert (mixed.used_for, mixed.seen, honest.seen) == ("training", len(part), 0)
    assert mixed.unseen_mean_error_m == pytest.approx(honest.mean_error_m, abs=0.01)


def test_no_model_is_tuned_on_scans_that_it_learns(tiny, walks, caplog):
    with pytest.raises(InputError, match="Every validation scan is in the survey"):
        train([tiny], Recipe.PAPER, validation=tiny.take(np.arange(9)))
    train([tiny], Recipe.PAPER, validation=Survey.joined([tiny, walks]))
    assert "Leaving out 30 validation scans" in caplog.text
