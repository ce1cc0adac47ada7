import json
from dataclasses import replace

import numpy as np
import pytest

import wayfix as python_api
from schemas.anchor import Anchor
from stream_app.engine.engine import Engine
from stream_app.engine.model.recipe import Recipe
from stream_app.errors import InputError
from tests.support import relabelled, survey_of, wayfix
from trainer.scoring.evaluation import evaluate
from trainer.scoring.predictions import Predictions
from trainer.surveys import simulation
from trainer.surveys.anchors import read_anchors
from trainer.surveys.facts import SiteFacts
from trainer.surveys.loading import read_survey
from trainer.surveys.simulated_anchors import write_anchors
from trainer.surveys.simulation import SimulatedSite, SiteLayout
from trainer.training.pipeline import train
from trainer.training.recipes import choice
from trainer.training.recipes.anchored import unsurveyed
from trainer.training.record import TrainingRecord

LAYOUT = SiteLayout(floors=2, width_m=32, depth_m=20, access_points_per_floor=8)
CORNER_M = 11


@pytest.fixture(scope="module", autouse=True)
def _few_simulated_scans():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(unsurveyed, "SCORED_SCANS", 30)
        yield


@pytest.fixture(scope="module")
def site():
    site = SimulatedSite(LAYOUT)
    return site.anchors(), [*site.survey(scans_per_place=1)], survey_of([*site.walks(100, 2)])


@pytest.fixture(scope="module")
def answers_after(site):
    """The model from the anchors and these labels, and its answers."""
    anchors, _, walks = site

    def answers(scans, **facts):
        labels = [survey_of(scans)] if scans else []
        model = train(labels, facts=SiteFacts(anchors=anchors, **facts), device="cpu")
        return model, Predictions.of(Engine(model, "cpu"), walks)

    return answers


@pytest.fixture(scope="module")
def first_day(answers_after):
    return answers_after([])


def ground_floor(scans, x_m, y_m=np.inf):
    labels = ((scan, scan["label"]) for scan in scans)
    return [scan for scan, at in labels if at["floor"] == 0 and at["x"] < x_m and at["y"] < y_m]


def test_anchors_alone_give_a_model_that_says_so_and_whose_radius_holds(site, first_day):
    model, answers = first_day
    assert not model.manifest.is_surveyed
    assert TrainingRecord.of(model).anchors == site[0]
    assert answers.located.all()
    assert answers.error_m.mean() < 4.5
    assert answers.right_cell.mean() > 0.85
    assert answers.within_radius.mean() > 0.8


def test_a_fainter_device_is_put_in_nearly_the_same_place(site, first_day):
    model, answers = first_day
    walks = site[2]
    fainter = replace(walks, readings=replace(walks.readings, dbm=walks.readings.dbm - 20))
    error_m = Predictions.of(Engine(model, "cpu"), fainter).error_m.mean()
    assert error_m < 1.25 * answers.error_m.mean()


@pytest.mark.parametrize("labels", [1, 16])
def test_labels_in_a_corner_improve_it_and_lose_nothing_elsewhere(
    site, first_day, answers_after, labels
):
    _, scans, walks = site
    model, after = answers_after(ground_floor(scans, CORNER_M, CORNER_M)[:labels])
    before, is_inside = first_day[1], (walks.floor == 0) & (walks.xy.max(axis=1) < CORNER_M)
    assert not model.manifest.is_surveyed
    assert model.manifest.cells == first_day[0].manifest.cells
    assert after.located.all()
    assert after.error_m[~is_inside].mean() < 1.04 * before.error_m[~is_inside].mean()
    assert labels == 1 or after.error_m[is_inside].mean() < 0.9 * before.error_m[is_inside].mean()


@pytest.mark.usefixtures("brief_training")
def test_a_whole_survey_makes_the_model_a_surveyed_one(site, first_day, answers_after):
    model, answers = answers_after(site[1][::3])
    assert model.manifest.is_surveyed
    assert answers.error_m.mean() < 0.85 * first_day[1].error_m.mean()


@pytest.mark.usefixtures("brief_training")
def test_anchors_answer_where_a_network_has_no_labels(site, first_day, answers_after, monkeypatch):
    monkeypatch.setattr(choice, "_error_m", lambda _, fitted: not fitted.losses)
    model, after = answers_after(ground_floor(site[1], 14), stays_surveyed=True)
    walks, before = site[2], first_day[1]
    is_far = (walks.floor > 0) | (walks.xy[:, 0] > 24)
    assert model.manifest.is_surveyed
    assert "tiles.xy" in model.arrays()
    assert after.located.all()
    assert after.error_m[is_far].mean() < 1.1 * before.error_m[is_far].mean()


def test_a_few_transmitters_that_are_all_heard_get_a_smooth_map_that_knows_its_edge(monkeypatch):
    monkeypatch.setattr(simulation, "MISS_CHANCE", 0)
    room = SimulatedSite(SiteLayout(floors=1, width_m=16, depth_m=16, access_points_per_floor=8))
    model = train([survey_of([*room.survey(scans_per_place=2)])], device="cpu")
    engine, walks = Engine(model, "cpu"), survey_of([*room.walks(10, 20)])
    result = evaluate(engine, walks)
    assert "tiles.xy" not in model.arrays()
    assert model.manifest.is_surveyed
    assert result.mean_error < 2.2
    assert result.radius_coverage > 0.85
    assert result.located_share == 1
    beyond = Predictions.of(engine, survey_of([*room.along("cart", [(24, y) for y in range(16)])]))
    assert (beyond.within_radius | ~beyond.located).mean() > 0.8
    faint = replace(walks.readings, dbm=walks.readings.dbm / 10 - 85)
    assert not Predictions.of(engine, replace(walks, readings=faint)).located.any()


def test_the_command_takes_anchors_and_outlines_and_python_makes_the_same_model(site, tmp_path):
    def half(name, west_m):
        ring = [[west_m, 0], [west_m + 16, 0], [west_m + 16, 20], [west_m, 20], [west_m, 0]]
        return {
            "properties": {"name": name},
            "geometry": {"type": "Polygon", "coordinates": [ring]},
        }

    anchors, zones = write_anchors(tmp_path / "anchors.csv", site[0]), tmp_path / "zones.json"
    zones.write_text(json.dumps({"features": [half("West", 0), half("East", 16)]}))
    result = wayfix("train", "--anchors", anchors, "--zones", zones, "--out", tmp_path / "model")
    assert "It is unsurveyed" in result.stdout
    scans = site[1][::5]
    positions = python_api.train(anchors=anchors, zones=zones, track=False).locate(scans)
    assert all(one.unsurveyed for one in positions)
    sides = ["West" if scan["label"]["x"] < 16 else "East" for scan in scans]
    assert np.mean([one.zone == side for one, side in zip(positions, sides, strict=True)]) > 0.8


def test_what_cannot_stand_in_for_a_survey_is_refused(site):
    anchors, scans, _ = site
    with pytest.raises(InputError, match="needs a survey, or anchors"):
        train([])
    with pytest.raises(InputError, match="2 anchors or more"):
        train([], facts=SiteFacts(anchors=anchors[:2], denied=[anchors[0].name]))
    apart = [anchors[0], anchors[1].model_copy(update={"floor": 7})]
    with pytest.raises(InputError, match="No two anchors"):
        train([], facts=SiteFacts(anchors=apart))
    astray = survey_of([scans[0], relabelled(scans[1], x=12_500)])
    with pytest.raises(InputError, match=r"scan 2 is 12,4.. m from the nearest anchor"):
        train([astray], facts=SiteFacts(anchors=anchors))
    with pytest.raises(InputError, match="paper recipe needs a survey"):
        train([], Recipe.PAPER, facts=SiteFacts(anchors=anchors))
    with pytest.raises(InputError, match="validation file needs a survey"):
        train([], validation=survey_of(scans), facts=SiteFacts(anchors=anchors))


@pytest.mark.parametrize(
    "places",
    [
        [(0, 0, 0), (20, 0, 0)],
        [(0, 0, 0), (0, 0, 0), (3, 0, 0)],
        [(0, 0, 0), (5, 5, 1)],
        [(0, 0, 0), (10, 0, 0), (40_000, 0, 0), (40_010, 0, 0)],
    ],
)
def test_odd_layouts_put_a_device_by_the_anchor_that_it_hears_best(places):
    anchors = [Anchor(name=f"a{n}", x=x, y=y, floor=z) for n, (x, y, z) in enumerate(places)]
    engine = Engine(train([], facts=SiteFacts(anchors=anchors), device="cpu"), "cpu")
    label = {"x": 0, "y": 0, "floor": 0}
    scan = {"device_id": "tag", "receivers": {"a0": -45, "a1": -80}, "label": label}
    answers = Predictions.of(engine, survey_of([scan]))
    assert answers.right_cell.all()
    assert answers.error_m[0] < 6


def test_the_public_receivers_are_found_with_no_survey(data_dir):
    folder = data_dir / "receivers"
    walks, anchors = read_survey(folder / "walks.csv.gz"), read_anchors(folder / "anchors.csv")
    first = evaluate(Engine(train([], facts=SiteFacts(anchors=anchors.anchors)), "cpu"), walks)
    assert max(first.mean_error, first.tracks.mean_error) < 2.4
    assert first.radius_coverage > 0.8
