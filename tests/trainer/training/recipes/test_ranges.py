import math

import numpy as np
import pytest
import torch

from schemas import Position, Scan
from schemas.anchor import Anchor
from stream_app.engine.engine import Engine
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.queries import Query, QueryBatch
from stream_app.engine.model.recipe import Recipe
from stream_app.engine.positions import as_fields, positions_of
from stream_app.engine.recipes.combined import CombinedEstimator
from stream_app.engine.recipes.estimator import Learned
from stream_app.errors import InputError, ModelError
from tests.forks import train_briefly
from tests.support import relabelled, resealed, survey_of
from trainer.scoring.evaluation import evaluate
from trainer.surveys.facts import SiteFacts
from trainer.surveys.simulated_anchors import UWB, with_ranges
from trainer.surveys.simulation import SimulatedSite, SiteLayout
from trainer.training.held_out_results import HeldOutResults
from trainer.training.pipeline import train
from trainer.training.recipes.anchored import cross_validation
from trainer.training.recipes.anchored.summary import ranging_anchors
from trainer.training.recipes.default import recipe as default_recipe

SITE = SimulatedSite(SiteLayout(floors=2, width_m=20, depth_m=12, access_points_per_floor=6))
ANCHORS = SITE.anchors()
SURVEY, WALKS = list(SITE.survey(scans_per_place=1)), list(SITE.walks(devices=6, scans_each=20))
IN_A_LINE = [Anchor(name=f"a{x}", x=x, y=0, floor=0) for x in (0, 8, 16, 24)]
IN_CORNERS = [Anchor(name=f"a{x}-{y}", x=x, y=y, floor=0) for x in (0, 10, 20) for y in (0, 12)]


@pytest.fixture(scope="module", autouse=True)
def _one_fold():
    with pytest.MonkeyPatch.context() as patch:
        train_briefly(patch.setattr)
        patch.setattr(cross_validation, "ENOUGH_GROUPS", 1)
        patch.setattr(default_recipe, "RADIUS_FOLDS", default_recipe.FoldsNeeded(1, 1, 1))
        yield


def ranged(scans, seed=0, *, alone=True):
    return list(with_ranges(scans, ANCHORS, seed, alone=alone, radio=UWB))


def true_ranges(anchors, x, y):
    return {one.name: math.hypot(one.x - x, one.y - y, 1) for one in anchors}


def engine_of(*surveys, anchors=(), **options):
    facts = SiteFacts(anchors=anchors, **options)
    return Engine(train([*map(survey_of, surveys)], facts=facts, device="cpu"), "cpu")


def answers(engine, *scans):
    queries = [Query(Scan(device_id="tag", **scan), "depot", "a1", None) for scan in scans]
    batch = QueryBatch.of(queries, engine.access_points)
    positions = positions_of(engine, batch, engine.locate(batch.readings), None)
    return [Position(**as_fields(position)) for position in positions]


def error_of(position, x, y):
    return math.hypot(position.x - x, position.y - y)


@pytest.fixture(scope="module")
def ranges_model():
    return train([survey_of(ranged(SURVEY))], device="cpu")


@pytest.fixture(scope="module")
def surveyed(ranges_model):
    return Engine(ranges_model, "cpu")


@pytest.fixture(scope="module")
def unsurveyed():
    return engine_of(anchors=IN_CORNERS)


@pytest.fixture(scope="module")
def both_model():
    """Floor 0 has ranges too, and a quarter of its scans have nothing else."""
    forms = zip(SURVEY, ranged(SURVEY), ranged(SURVEY, alone=False), strict=True)
    scans = [
        signals if signals["label"]["floor"] else both if at % 4 else alone
        for at, (signals, alone, both) in enumerate(forms)
    ]
    return train([survey_of(scans)], device="cpu")


def test_a_survey_of_good_ranges_gives_their_precision_with_no_network(ranges_model, surveyed):
    result = evaluate(surveyed, survey_of(ranged(WALKS, 1)))
    assert result.mean_error < 0.15
    assert result.tracks.mean_error < 1.1 * result.mean_error
    assert result.cell_accuracy > 0.98
    assert 0.75 < result.radius_coverage < 1
    assert not any(name.startswith("network.") for name in ranges_model.arrays())


def test_anchors_positions_are_learned(ranges_model):
    learned = {one.name: one for one in ranging_anchors(ranges_model)}
    assert max(error_of(learned[one.name], one.x, one.y) for one in ANCHORS) < 0.3
    assert all(learned[one.name].cell.floor == one.floor for one in ANCHORS)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("name", ["ranges_model", "both_model"])
def test_answers_depend_on_neither_the_batch_nor_the_processor(request, name, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA GPU")
    model = request.getfixturevalue(name)
    engine = Engine(model, device, "exact")
    engine.warm_up()
    scans = [*ranged(WALKS[::12], 1), *ranged(WALKS[1::12], 1, alone=False), *WALKS[2::12]]
    readings = survey_of(scans).readings_for(engine.access_points)
    whole = Engine(model, "cpu", "exact").locate(readings, with_posterior=True)
    parts = [engine.locate(part) for part in readings.split(3)]
    assert np.concatenate([one.located for one in parts]).tolist() == whole.located.tolist()
    moved_m = np.linalg.norm(np.concatenate([one.xy for one in parts]) - whole.xy, axis=1)
    assert moved_m[whole.located].max() < 0.01


@pytest.mark.parametrize("wild_m", [-30, -1, 0, 60, 999, 1e9])
def test_one_wild_range_is_outvoted(unsurveyed, wild_m):
    ranges = true_ranges(IN_CORNERS, 6, 5)
    found = answers(unsurveyed, *({"ranges": ranges | {name: wild_m}} for name in ranges))
    assert all(error_of(one, 6, 5) < min(1, one.accuracy_m) for one in found)


def test_ranges_in_centimetres_get_no_fix(unsurveyed):
    ranges = {name: 100 * one for name, one in true_ranges(IN_CORNERS, 6, 5).items()}
    assert answers(unsurveyed, {"ranges": ranges})[0].reason == "outside_survey"


def test_blocked_paths_widen_the_radius(surveyed):
    rng, scans = np.random.default_rng(0), ranged(WALKS, 1)
    blocked = [
        {
            name: one + rng.exponential(3) * (rng.random() < 0.5)
            for name, one in scan["ranges"].items()
        }
        for scan in scans
    ]
    clear = answers(surveyed, *({"ranges": scan["ranges"]} for scan in scans))
    found = answers(surveyed, *({"ranges": ranges} for ranges in blocked))
    assert np.mean([one.accuracy_m for one in found]) > 2 * np.mean(
        [one.accuracy_m for one in clear]
    )
    errors = [
        error_of(one, scan["label"]["x"], scan["label"]["y"]) / one.accuracy_m
        for one, scan in zip(found, scans, strict=True)
    ]
    assert np.mean(np.less(errors, 1)) > 0.7


@pytest.mark.parametrize("heard", [IN_A_LINE, IN_A_LINE[1:3]])
def test_anchors_in_a_line_give_a_radius_that_holds_both_mirror_images(heard):
    (found,) = answers(engine_of(anchors=IN_A_LINE), {"ranges": true_ranges(heard, 11, 5)})
    assert max(error_of(found, 11, 5), error_of(found, 11, -5)) < found.accuracy_m < 15


@pytest.mark.parametrize("bias_m", [-1.5, 0, 2])
def test_a_phones_own_bias_needs_no_survey(unsurveyed, bias_m):
    ranges = {name: one + bias_m for name, one in true_ranges(IN_CORNERS, 14, 4).items()}
    (found,) = answers(unsurveyed, {"ranges": ranges})
    assert error_of(found, 14, 4) < min(found.accuracy_m, 0.7 if bias_m else 0.1)
    assert found.unsurveyed


def test_good_ranges_place_a_device_beyond_the_survey(surveyed):
    label = {"x": 27.0, "y": 6.0, "floor": 0}
    (scan,) = ranged([{"wifi": {one.name: -50 for one in ANCHORS[:6]}, "label": label}])
    (found,) = answers(surveyed, {"ranges": scan["ranges"]})
    assert error_of(found, 27, 6) < 1
    assert found.unsurveyed is None


@pytest.mark.parametrize(
    ("options", "per_metre"),
    [({"metres_per_unit": 0.3048}, 1 / 0.3048), ({"crs": "EPSG:4326"}, 1 / 111_000)],
)
def test_ranges_are_metres_whatever_the_sites_unit(options, per_metre):
    def converted(scans):
        return [
            relabelled(one, x=one["label"]["x"] * per_metre, y=one["label"]["y"] * per_metre)
            for one in ranged(scans)
            if not one["label"]["floor"]
        ]

    engine = engine_of(converted(SURVEY), **options)
    assert evaluate(engine, survey_of(converted(WALKS))).mean_error_m < 0.2


def test_a_site_with_both_serves_scans_with_either(both_model):
    engine = Engine(both_model, "cpu")
    below = [one for one in WALKS if not one["label"]["floor"]]
    for alone in True, False:
        assert evaluate(engine, survey_of(ranged(below, 1, alone=alone))).mean_error < 0.3
    by_signals = answers(engine, *({"wifi": one["wifi"]} for one in SURVEY[-20:]))
    assert {one.status for one in by_signals} == {"located"}
    # Upstairs was surveyed without ranges, so they must not drag its scans downstairs.
    upstairs = ranged(SURVEY[-20:], alone=False)
    with_both = answers(
        engine, *({"wifi": one["wifi"], "ranges": one["ranges"]} for one in upstairs)
    )
    assert np.mean([one.floor == 1 for one in with_both]) >= 0.8


@pytest.mark.parametrize("name", ["anchored.range.laws", "tiles.xy"])
def test_probes_notice_a_fault_in_either_part(both_model, name):
    with pytest.raises(ModelError, match="probes"):
        Engine(resealed(both_model, arrays={name: both_model.arrays()[name] * np.float32(0.5)}))


def test_no_fix_says_which_kind_of_reading_the_model_lacks(surveyed, model):
    scan, name = ranged(SURVEY[:1], alone=False)[0], ANCHORS[0].name
    details = [
        one.detail
        for one in answers(
            surveyed,
            {"wifi": scan["wifi"]},
            {"ranges": {name: 3, "other": 4}},
            {"ranges": {name: None}},
        )
    ]
    assert details == [
        "the scan has signals, but the model was trained on ranges alone",
        "the model knows 1 of the 2 anchors that gave a range, and needs 2",
        "the scan heard no anchor: none of its ranges is a distance in metres",
    ]
    signals_alone, ranges = Engine(model, "cpu"), {"ranges": scan["ranges"]}
    refused, both, plain = answers(
        signals_alone, ranges, ranges | {"wifi": scan["wifi"]}, {"wifi": scan["wifi"]}
    )
    assert refused.detail == "the scan has ranges, but the model was trained on signals alone"
    assert both == plain


def test_what_cannot_use_ranges_refuses_a_survey_of_nothing_else():
    scans = ranged(SURVEY)
    with pytest.raises(InputError, match="paper recipe takes signals alone"):
        train([survey_of(scans)], Recipe.PAPER)
    zones = [one | {"label": {"zone": f"Room {at % 2}"}} for at, one in enumerate(scans)]
    with pytest.raises(InputError, match="Ranges need labels with x and y"):
        train([survey_of(zones)])
    with pytest.raises(InputError, match="at 5 spots"):
        train([survey_of(scans[:3] * 2)])


def scans_at(*spots, anchors=IN_CORNERS):
    return [
        {
            "device_id": "tag",
            "ranges": true_ranges(anchors, x, y),
            "label": {"x": x, "y": y, "floor": 0},
        }
        for x, y in spots
    ]


def test_a_fold_that_cannot_be_fitted_is_not_scored(monkeypatch):
    """The first two spots are held out together, which leaves too few to place an anchor."""
    monkeypatch.setattr(cross_validation, "ENOUGH_GROUPS", 300)
    scans = scans_at((2.1, 2.1), (2.1, 2.6), (8.1, 2.1), (2.1, 8.1), (8.1, 8.1))
    results = HeldOutResults.of(train([survey_of(scans * 3)], device="cpu"))
    assert len(np.unique(results.metres, axis=0)) == 3


def test_a_lone_range_to_an_anchor_that_was_not_placed_gets_no_fix():
    scans = scans_at((2, 2), (8, 2), (2, 8), (8, 8), (5, 2), (2, 5), anchors=IN_CORNERS[:3])
    model = train([survey_of((scans + scans_at((5, 5))) * 3)], device="cpu")
    (position,) = answers(Engine(model, "cpu"), {"ranges": {IN_CORNERS[3].name: 3}})
    assert position.reason == "too_few_known_access_points"


def test_a_validation_file_with_no_ranges_is_not_said_to_have_tuned_them():
    scans = scans_at((2, 2), (8, 2), (2, 8), (8, 8), (5, 2), (2, 5), (5, 5))
    wifi = {one.name: -60 for one in IN_CORNERS}
    validation = survey_of([{"device_id": "tag", "wifi": wifi, "label": scans[0]["label"]}])
    model = train([survey_of(scans * 3)], validation=validation, device="cpu")
    assert model.manifest.tuned_on == "held-out scans"


def test_a_survey_is_refused_if_no_fold_can_be_fitted():
    near = (0.1, 0.1), (0.1, 0.6), (0.6, 0.1)
    scans = scans_at(*((corner + x, corner + y) for corner in (2, 8) for x, y in near))
    with pytest.raises(InputError, match="at 5 spots"):
        train([survey_of(scans * 3)], device="cpu")


def test_a_survey_is_refused_if_the_folds_that_are_left_locate_nothing(monkeypatch):
    """Only the last spot can be spared, and it heard just one anchor that the rest can place."""
    monkeypatch.setattr(cross_validation, "ENOUGH_GROUPS", 300)
    scans = scans_at((2, 2), (8, 2), (2, 8), (8, 8), anchors=IN_CORNERS[:2])
    scans += scans_at((5, 5), anchors=IN_CORNERS[1:3])
    with pytest.raises(InputError, match="at 5 spots"):
        train([survey_of(scans * 3)], device="cpu")


def test_no_tensor_is_made_on_the_default_device(both_model):
    """On a GPU it would meet the others there and fail, as it does here on the meta device."""
    manifest = both_model.manifest
    arrays = {name: torch.from_numpy(one) for name, one in both_model.arrays().items()}
    estimator = CombinedEstimator(Learned(manifest.cells, manifest.parameters, arrays), "exact")
    scans = survey_of(ranged(WALKS[:3], alone=False))
    readings = scans.readings_for(AccessPoints(both_model.access_points())).known()
    with torch.inference_mode(), torch.device("meta"):
        found = estimator.estimate(readings)
    assert (found.radius < 1).all()
