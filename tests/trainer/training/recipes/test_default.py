from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.engine.engine import Engine
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.model.manifest import Cell
from stream_app.engine.recipes.default.estimator import DefaultEstimator
from stream_app.engine.recipes.default.radio_map import RadioMap
from stream_app.engine.recipes.default.signal import ReadScans
from stream_app.engine.recipes.estimator import Learned
from stream_app.engine.runtime.devices import CPU
from stream_app.engine.runtime.kernels import Runner
from tests.support import same_place, survey_of
from trainer.scoring.evaluation import evaluate
from trainer.training.held_out_fixes import HeldOutFixes
from trainer.training.pipeline import train
from trainer.training.places import PlaceClusters
from trainer.training.preparation import prepare
from trainer.training.recipes.default import Options, fit
from trainer.training.recipes.default.augmentation import strongest_only
from trainer.training.recipes.default.radio_map import radio_map_arrays
from trainer.training.recipes.default.tiles import Tiles
from trainer.training.samples import Samples
from wayfix import Locator


@pytest.fixture(scope="module")
def engine(model):
    return Engine(model)


def test_it_beats_the_papers_recipe_and_its_radius_holds(engine, paper_model, walks):
    result = evaluate(engine, walks)
    assert result.mean_error < 0.9 * evaluate(Engine(paper_model), walks).mean_error
    assert result.cell_accuracy > 0.98
    assert result.located_share > 0.99
    # The radius allows for other days, which a simulation lacks, so it holds more than 90% here.
    assert result.radius_coverage > 0.9
    radius_m = engine.locate(walks.readings_for(engine.access_points)).radius_m
    assert np.median(radius_m) < 2.8 * result.mean_error_m


def test_another_phones_offset_hardly_matters(engine, walks):
    quiet = replace(walks, readings=replace(walks.readings, dbm=walks.readings.dbm - 8))
    assert evaluate(engine, quiet).mean_error < 1.1 * evaluate(engine, walks).mean_error


def test_a_tags_few_readings_get_a_wider_radius_and_less_confidence(engine, walks):
    tags = replace(walks, readings=strongest_only(walks.readings, np.full(len(walks), 3)))
    few, many = (engine.locate(one.readings_for(engine.access_points)) for one in (tags, walks))
    assert few.radius_m.mean() > 1.2 * many.radius_m.mean()
    result = evaluate(engine, tags)
    assert result.radius_coverage > 0.85
    confidence = few.cell_confidence[few.located].mean()
    assert result.cell_accuracy - 0.07 < confidence < result.cell_accuracy


def test_a_scan_from_outside_gets_no_fix_but_new_access_points_do_no_harm(engine, walk_scans):
    names = engine.access_points.names
    strangers = {f"next-door-{number}": -45 - number for number in range(8)}
    outside = {"device_id": "cart", "wifi": dict.fromkeys([names[0], names[-1]], -88) | strangers}
    inside = walk_scans[0] | {"wifi": walk_scans[0]["wifi"] | strangers}
    refused, located, usual = Locator(engine).locate([outside, inside, walk_scans[0]])
    assert (refused.status, refused.reason, refused.x) == ("no_fix", "outside_survey", None)
    assert (located.x, located.y) == pytest.approx((usual.x, usual.y), abs=0.01)


@settings(max_examples=40)
@given(
    st.lists(st.dictionaries(st.integers(0, 70), st.floats(-149.9, -0.001)), min_size=1, max_size=5)
)
def test_any_readings_give_a_finite_answer_in_a_surveyed_cell(engine, scans):
    names = [*engine.access_points.names, *"abcdefg"]
    fixes = engine.locate(
        engine.access_points.encode([{names[n]: dbm for n, dbm in scan.items()} for scan in scans])
    )
    assert np.isfinite(fixes.xy).all()
    assert (fixes.radius_m > 0).all()
    assert ((fixes.cell_confidence > 0) & (fixes.cell_confidence <= 1.0001)).all()


def test_the_level_score_forgives_an_offset_and_caps_an_outlier():
    names = AccessPoints([f"ap{number:02}" for number in range(20)])
    levels = np.linspace(-80, -45, 20)
    outlier = levels + 22 * (np.arange(20) == 0)
    scans = [levels, levels - 6, outlier, levels + 6 * (-1) ** np.arange(20)]
    readings = names.encode([dict(zip(names.names, scan, strict=True)) for scan in scans])
    zero = np.zeros(1, dtype=np.int64)
    surveyed = Samples(
        readings.take(zero),
        zero,
        np.zeros((1, 2), np.float32),
        zero,
        zero * 1.0,
        zero,
        np.zeros((1, 3)),
    )
    places = PlaceClusters.of(surveyed, 1)
    arrays = radio_map_arrays(surveyed.readings, places, Tiles.of(places), len(names))
    arrays["tiles.cell"] = zero
    learned = Learned([], {}, {name: torch.from_numpy(array) for name, array in arrays.items()})
    runner = Runner(CPU)
    fits = RadioMap.of(learned, runner).match(
        ReadScans.of(readings, runner).prepared, np.zeros((4, 1), np.int64), runner
    )
    exact, shifted, strayed, scrambled = fits.levels[:, 0] * 20**0.5
    assert exact - strayed == pytest.approx(2, abs=0.05)
    assert exact - shifted < 0.7
    assert exact - scrambled > 6
    assert fits.similarity[0, 0] == pytest.approx(1, abs=1e-3)


@pytest.mark.usefixtures("shorter_training")
def test_a_floor_with_three_scans_is_kept(survey):
    small = survey.take(
        np.r_[np.flatnonzero(survey.cell == 0)[:60], np.flatnonzero(survey.cell == 3)[:3]]
    )
    engine = Engine(train([small]))
    assert engine.manifest.cells == [Cell("A", 0), Cell("B", 1)]
    assert evaluate(engine, small).cell_accuracy == 1


@pytest.mark.usefixtures("shorter_training")
def test_the_ideas_that_are_off_by_default_work(survey):
    job = prepare(survey.take(np.flatnonzero(survey.cell < 2)[::5]), 0)
    result = fit(
        job, Options(blend_for_cell=True, emphasise_hard_cells=True, weigh_by_variance=False)
    )
    assert result.learned.arrays["blend.alpha_cell_bias"].any()
    assert result.learned.arrays["blend.alpha_slope"] == 0
    folds = [
        HeldOutFixes.of(job, DefaultEstimator(one, "exact"), scans, len(result.fold_models))
        for one, scans in result.fold_models
    ]
    errors = np.concatenate([fold.samples.errors(fold.fixes.metres) for fold in folds])
    assert result.allowance.later(errors).mean() < 5


def test_old_readings_count_for_little_and_change_no_other_scan(engine, walk_scans):
    def with_old_readings(scan, earlier, age_ms):
        """As a phone lists what it heard eight scans ago and has missed since."""
        fresh = dict([*scan["wifi"].items()][::2])
        ages = dict.fromkeys(earlier["wifi"], age_ms) | dict.fromkeys(fresh, 0)
        return scan | {"wifi": earlier["wifi"] | fresh, "reading_ages_ms": ages}

    pairs = [(walk_scans[at], walk_scans[at - 8]) for at in range(20, len(walk_scans), 10)]
    pairs = [
        (scan, earlier) for scan, earlier in pairs if scan["device_id"] == earlier["device_id"]
    ]
    aged, ageless = ([with_old_readings(*pair, age) for pair in pairs] for age in (16_000, 0))
    errors = [evaluate(engine, survey_of(scans)).mean_error for scans in (aged, ageless)]
    assert errors[0] < 0.75 * errors[1]
    locate = Locator(engine, track=False).locate
    beside, alone = locate([*walk_scans[:50], *aged])[:50], locate(walk_scans[:50])
    assert all(map(same_place, map(dict, beside), map(dict, alone)))
