"""The radius and `floor_confidence`, for scans that are unlike those that they were fitted on."""

from dataclasses import replace

import numpy as np
import pytest

from stream_app.engine.engine import Engine
from tests.forks import train_for_less
from tests.support import survey_of
from trainer.commands.summaries import describe_tuning
from trainer.scoring.predictions import Predictions
from trainer.surveys.loading import read_survey
from trainer.surveys.simulation import SimulatedSite, SiteLayout
from trainer.training.pipeline import train
from trainer.training.recipes.default.augmentation import faded, faintest_only, strongest_only

WING_FROM_M = 30
MISSING_FLOOR = 1
STAGES = "single", "tracked"


@pytest.fixture(scope="module")
def engine(model):
    return Engine(model)


@pytest.fixture(scope="module")
def partly_surveyed():
    """Single and tracked answers all over a building whose survey lacks a wing and a floor."""
    site = SimulatedSite(SiteLayout(width_m=55, depth_m=20))
    survey, walks = survey_of(site.survey(scans_per_place=3)), survey_of(site.walks(90, 20))
    is_surveyed = (survey.xy[:, 0] < WING_FROM_M) & (survey.floor != MISSING_FLOOR)
    with pytest.MonkeyPatch.context() as patch:
        train_for_less(patch.setattr)
        engine = Engine(train([survey.take(np.flatnonzero(is_surveyed))]))
    return dict(zip(STAGES, Predictions.single_and_tracked(engine, walks), strict=True))


def coverage(answers):
    return answers.within_radius[answers.located].mean()


def with_only(keep, most, engine, survey):
    readings = keep(survey.readings, np.full(len(survey), most))
    return Predictions.of(engine, replace(survey, readings=readings))


@pytest.mark.parametrize("stage", STAGES)
def test_beyond_the_survey_there_is_no_fix_or_a_radius_that_holds(partly_surveyed, stage):
    answers, truth = partly_surveyed[stage], partly_surveyed[stage].survey
    east_m, on_a_surveyed_floor = truth.xy[:, 0] - WING_FROM_M, truth.floor != MISSING_FLOOR
    far, inside = on_a_surveyed_floor & (east_m > 10), on_a_surveyed_floor & (east_m < 0)
    # It is 73% to 77%, by the processor: this wing reaches further than so small a site's radius.
    assert (~answers.located | answers.within_radius)[far].mean() > 2 / 3
    assert answers.located[inside].mean() > 0.98
    assert np.median(answers.radius_m[inside]) < 2.5 * answers.error_m[inside].mean()


@pytest.mark.parametrize("stage", STAGES)
def test_a_floor_that_was_not_surveyed_gets_no_high_confidence(partly_surveyed, stage):
    answers, truth = partly_surveyed[stage], partly_surveyed[stage].survey
    is_sure, inside = answers.cell_confidence > 0.9, truth.xy[:, 0] < WING_FROM_M
    assert (is_sure & answers.located)[inside & (truth.floor == MISSING_FLOOR)].mean() < 0.25
    assert is_sure[inside & (truth.floor != MISSING_FLOOR)].mean() > 0.85


def test_the_faintest_readings_get_an_honest_radius_and_confidence(engine, walks):
    answers = with_only(faintest_only, 2, engine, walks)
    assert coverage(answers) > 0.85
    confidence, right = answers.cell_confidence[answers.located], answers.right_cell
    assert confidence.mean() == pytest.approx(right[answers.located].mean(), abs=0.1)


def test_the_radius_grows_on_a_poor_radio(engine, walks):
    poor = replace(walks, readings=faded(walks.readings, np.random.default_rng(0)))
    answers, usual = Predictions.of(engine, poor), Predictions.of(engine, walks)
    assert np.median(answers.radius_m) > 1.2 * np.median(usual.radius_m)
    assert coverage(answers) > 0.85


def test_a_tags_four_readings_are_not_refused(engine, walks):
    answers = with_only(strongest_only, 4, engine, walks)
    assert answers.located.mean() > 0.99
    assert coverage(answers) > 0.85


@pytest.mark.usefixtures("shorter_training")
def test_one_pass_over_a_dense_grid_foretells_another_day(data_dir):
    survey, later = (read_survey(data_dir / f"cetc331/{name}.csv.gz") for name in ("train", "test"))
    engine = Engine(train([survey]))
    answers, expected_m = Predictions.of(engine, later), engine.manifest.scores["mean_error_m"]
    assert 0.85 <= coverage(answers) <= 0.97
    assert expected_m == pytest.approx(answers.error_m.mean(), rel=0.2)
    assert f"expect a mean error of about {expected_m:.1f} m" in describe_tuning(engine.manifest)
