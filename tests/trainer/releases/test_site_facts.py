"""Retraining from a site's plan, as the survey page's Train does."""

import json
from dataclasses import replace

import pytest

from stream_app.engine.engine import Engine
from stream_app.errors import InputError
from stream_app.registry.plans import SitePlans
from stream_app.registry.retrainings import Retrainings
from stream_app.registry.site_plan import SitePlan
from tests.support import survey_of, svg_plan
from trainer.releases.retraining.steps import Retraining
from trainer.surveys.simulation import SimulatedSite, SiteLayout
from trainer.training.job import no_progress


def half(name, left):
    corners = [(left, 0), (left + 16, 0), (left + 16, 16), (left, 16)]
    return {"name": name, "building": "A", "floor": 0, "outline": corners}


@pytest.mark.usefixtures("brief_training")
def test_a_site_starts_from_its_labels_and_follows_its_plan(settings, registry, redis):
    plans, retrainings, steps = SitePlans(settings), Retrainings(settings), set()

    def watching(numbers, _title):
        for number in numbers:
            steps.add((progress := retrainings.latest("default")[0]) and progress.step)
            yield number

    def retrain(**changes):
        job = Retraining(settings, "default", watching, may_be_first=True)
        return replace(job, **changes).run(gathers=False)

    def change(**fields):
        plans.put("default", SitePlan(**plans.get("default").model_dump() | fields))
        result = retrain(progress=no_progress)
        assert result.outcome == "promoted", result.detail
        return registry.fetch_live("default").manifest

    with pytest.raises(InputError, match="survey it first"):
        retrain()
    assert json.loads(retrainings.latest("default")[1])["outcome"] == "failed"
    site = SimulatedSite(SiteLayout(floors=1, width_m=32, depth_m=16))
    survey = survey_of(site.survey(scans_per_place=1))
    Retraining(settings, "default", no_progress).store.add(survey, "a", even_if_removed=True)
    with pytest.raises(InputError, match="has no live version"):
        retrain(may_be_first=False)

    svg_plan(plans, "default", zones=[half("West", 0), half("East", 16), half("Yard", 40)])
    result = retrain()
    live = registry.fetch_live("default")
    assert (result.outcome, live.manifest.zones) == ("promoted", ["East", "West"])
    assert len(Engine(live).survey_arrays["ids"]) == len(survey)
    assert result.assessment.survey_next[0].zone == "Yard"
    assert steps - {None}
    assert retrainings.latest("default") == (None, result.model_dump_json().encode())
    assert retrain().outcome == "nothing_new"

    on_earth = [{"x": x, "y": 0, "lat": 0, "lon": x / 111_320} for x in (0, 32)]
    manifest = change(zones=[half("Foyer", 0)], on_earth=on_earth)
    assert manifest.zones == ["Foyer"]
    assert manifest.frame.centre() == pytest.approx((16 / 111_320, 8 / 110_574), abs=2e-5)
    plans.erase("default")  # As if Redis had lost it.
    assert retrain().outcome == "nothing_new"
    assert not redis.keys(f"{settings.topic_prefix}*image*")
