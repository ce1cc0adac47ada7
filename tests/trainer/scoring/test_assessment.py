from dataclasses import replace

import numpy as np
import pytest

from stream_app.engine.engine import Engine
from stream_app.engine.model.files import SURVEY_ARRAYS, array_file
from stream_app.registry.site_plan import PlanImage, SitePlan
from trainer.scoring.assessment import MOST_SUGGESTIONS, Assessment
from trainer.scoring.evaluation import evaluate
from trainer.training.held_out_results import HeldOutResults

IMAGE = PlanImage(id="0" * 32, media_type="image/png", width=1, height=1)


def with_survey_arrays(model, arrays):
    return replace(model, files={**model.files, SURVEY_ARRAYS: array_file(arrays)})


def square(name, x, y, floor=0):
    outline = [(x, y), (x + 4, y), (x + 4, y + 4), (x, y + 4)]
    return {"name": name, "building": "A", "floor": floor, "outline": outline}


def test_with_no_scans_it_gives_the_models_own_estimate_and_says_so(model):
    found = Assessment.of(model)
    assert found.mean_error_m == pytest.approx(model.manifest.scores["mean_error_m"], abs=1e-3)
    assert found.mean_error_m < found.p90_error_m
    assert (found.scans, found.zone_accuracy) == (model.manifest.scores["scans"], None)
    assert "took part in tuning" in found.measured_on
    assert "later days" in found.measured_on


def test_only_enough_unseen_scans_take_the_estimates_place(model, survey, walks):
    found = Assessment.of(model, walks)
    assert found.mean_error_m == pytest.approx(evaluate(Engine(model), walks).mean_error_m)
    assert (found.scans, "took no part" in found.measured_on) == (1000, True)
    for scans in survey, walks.take(np.arange(10)):
        assert Assessment.of(model, scans) == Assessment.of(model)


def test_it_sends_the_surveyor_where_held_out_scans_were_far_off(model):
    held_out, frame = HeldOutResults.of(model), model.manifest.frame
    is_weak = (held_out.cell == 1) & (frame.from_metres(held_out.metres) < 8).all(axis=1)
    worse = held_out._replace(error_m=held_out.error_m + 9 * is_weak)
    changed = with_survey_arrays(model, model.survey_arrays() | worse.arrays())
    first = Assessment.of(changed).survey_next[0]
    assert (first.building, first.floor, first.x < 9, first.y < 9) == ("A", 1, True, True)
    assert "m off on average" in first.why


def test_it_lists_the_plans_floors_and_zones_that_have_no_scans(model):
    floors = [{"building": "A", "floor": floor, "image": IMAGE} for floor in (0, 7)]
    zones = [square("Surveyed", 4, 4), square("Yard", 4, -20), {"name": "Only named"}]
    found = Assessment.of(model, plan=SitePlan(floors=floors, zones=zones)).survey_next
    floor, yard, named = found[:3]
    assert (floor.floor, floor.x, floor.why) == (7, None, "It has no scans yet: survey it.")
    assert (yard.zone, yard.x, yard.y, yard.radius_m) == ("Yard", 6, -18, 2.3)
    assert (named.zone, "draw it" in named.why) == ("Only named", True)
    assert "Surveyed" not in [one.zone for one in found]
    many = SitePlan(zones=[square(f"Shed {at}", 5 * at, -20) for at in range(30)])
    assert len(Assessment.of(model, plan=many).survey_next) == MOST_SUGGESTIONS


def test_a_model_that_kept_no_held_out_results_gives_its_manifests_figure(model):
    kept = {name: one for name, one in model.survey_arrays().items() if "held_out" not in name}
    found = Assessment.of(with_survey_arrays(model, kept))
    assert (found.mean_error_m, found.survey_next) == (model.manifest.scores["mean_error_m"], [])
