"""The life of a site that starts from its anchors, and the gate on a site with ranges."""

import json
from dataclasses import replace

import pytest

from stream_app.errors import InputError
from stream_app.registry.plans import SitePlans
from tests.support import make_live, relabelled, spoiled, survey_of, svg_plan, verdict_on, wayfix
from trainer.labels.store import Selection
from trainer.releases import promotion
from trainer.releases.retraining.steps import Retraining
from trainer.surveys.facts import SiteFacts
from trainer.surveys.simulated_anchors import with_ranges
from trainer.surveys.simulation import SimulatedSite, SiteLayout
from trainer.training.job import no_progress
from trainer.training.pipeline import train
from trainer.training.record import TrainingRecord
from wayfix.api.map.basemap import Basemap

LAYOUT = SiteLayout(floors=1, width_m=32, depth_m=16, access_points_per_floor=8)
ANCHORS = SimulatedSite(LAYOUT).anchors()

pytestmark = pytest.mark.usefixtures("brief_training")


@pytest.fixture
def job(settings):
    return Retraining(settings, "default", no_progress, may_be_first=True)


def retrain(job, scans=None):
    if scans:
        job.store.add(survey_of(scans), "labels", even_if_removed=True)
    return replace(job).run(gathers=False)


def place(job, anchors):
    plans = SitePlans(job.settings)
    plans.put("default", plans.get("default").model_copy(update={"anchors": anchors}))


def from_anchors(anchors, scans=()):
    surveys = [survey_of(scans)] if scans else []
    return train(surveys, facts=SiteFacts(anchors=anchors), device="cpu")


def moved(anchors, east_m):
    return [one.model_copy(update={"x": one.x + east_m}) for one in anchors]


def test_anchors_make_a_first_version_which_labels_and_then_a_survey_improve(job, env, registry):
    site = SimulatedSite(LAYOUT)
    svg_plan(SitePlans(job.settings), "default", anchors=moved(ANCHORS, 60))
    first = retrain(job)
    assert (first.outcome, first.assessment.unsurveyed) == ("promoted", True)
    assert first.assessment.mean_error_m is None
    assert json.loads(wayfix("versions", "--json", env=env).stdout)[0]["unsurveyed"]
    assert (again := retrain(job)).outcome == "nothing_new"
    assert again.assessment == first.assessment

    # The anchors were all misplaced, so honest labels wait until that has been mended.
    corner = [*site.along("tag", [(x, y) for x in (2, 5) for y in (2, 5)] * 2)]
    assert retrain(job, corner).detail == "The new labels were held back."
    place(job, ANCHORS)
    assert retrain(job).outcome == "promoted"
    few = retrain(job)
    assert (few.outcome, few.new_scans, few.held_back) == ("promoted", 8, [])
    live = registry.fetch_live("default")
    assert (live.manifest.is_surveyed, len(live.survey_arrays()["ids"])) == (False, 8)
    (floor,) = Basemap.of(live).floors
    assert (floor.places, len(floor.anchors)) == ([], len(ANCHORS))

    survey = [*site.survey(scans_per_place=1)]
    assert "scattered" in retrain(job, spoiled(survey, "shuffled")).held_back[0]
    job.store.remove(Selection(ids=job.store.held_back_ids()))
    SitePlans(job.settings).erase("default")  # The live version has the anchors too.
    full = retrain(job, survey)
    assert (full.outcome, full.assessment.unsurveyed) == ("promoted", False), full.detail
    assert full.gate.candidate_error_m < full.gate.live_error_m
    assert TrainingRecord.of(registry.fetch_live("default")).anchors == ANCHORS

    unsurveyed = promotion.publish(job.settings, "default", live)
    with pytest.raises(InputError, match="it is unsurveyed"):
        promotion.promote(job.settings, "default", unsurveyed)
    promotion.promote(job.settings, "default", unsurveyed, force=True)


def test_the_gate_lets_one_anchor_move_but_not_all_of_them():
    live = from_anchors(ANCHORS)
    assert not verdict_on(None, from_anchors(moved(ANCHORS[:1], 8) + ANCHORS[1:]), live).objections
    assert "other coordinates" in verdict_on(None, from_anchors(moved(ANCHORS, 60)), live).refusal(
        ""
    )
    upstairs = [one.model_copy(update={"floor": 1}) for one in ANCHORS]
    assert "lost floor 0" in verdict_on(None, from_anchors(upstairs), live).refusal("")


def test_the_gate_knows_ranges_and_errors_under_a_metre(job, registry):
    site = SimulatedSite(LAYOUT)
    survey = [*with_ranges(site.survey(scans_per_place=1), ANCHORS, alone=True)]
    walks = survey_of(with_ranges(site.walks(5, 5), ANCHORS, seed=1, alone=True))
    live = from_anchors((), survey)
    assert not verdict_on(None, live, from_anchors(ANCHORS)).objections

    east = [relabelled(one, x=one["label"]["x"] + 0.9) for one in survey]
    verdict = verdict_on(walks, from_anchors((), east), live)
    assert verdict.candidate_error_m < verdict.live_error_m + 1
    assert "much worse" in verdict.refusal("")
    by_signals = from_anchors((), [*site.survey(spacing_m=4, scans_per_place=1)])
    assert "not know the ranging anchors" in verdict_on(None, by_signals, live).refusal("")

    # Anchors that reach far beyond a survey do not make its site unsurveyed.
    make_live(registry, "default", live)
    svg_plan(SitePlans(job.settings), "default")
    yard = [one.model_copy(update={"name": f"yard {at}"}) for at, one in enumerate(ANCHORS)]
    place(job, ANCHORS + moved(yard, 32))
    assert (result := retrain(job, survey)).outcome == "promoted", result.detail
    assert registry.fetch_live("default").manifest.is_surveyed
