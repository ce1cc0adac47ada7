"""A site that is surveyed a little at a time, with a training in between."""

from datetime import UTC, datetime
from itertools import count

import numpy as np
import pytest

from stream_app.engine.engine import Engine
from stream_app.registry.site_plan import EarthPoint
from tests.forks import train_briefly
from tests.support import quick_model, relabelled, resealed, survey_of, verdict_on, zoned
from trainer.labels.imports import Import
from trainer.labels.screening import ScreenedLabels, joined
from trainer.releases.gate.checks import check_candidate
from trainer.releases.gate.compatibility import incompatibilities
from trainer.releases.retraining.gate_scans import set_aside
from trainer.surveys.earth import placed_grid
from trainer.surveys.simulation import SimulatedSite, SiteLayout


@pytest.fixture(scope="module")
def walked():
    site, times = SimulatedSite(SiteLayout(floors=2)), count(1_800_000_000, 2)

    def walk(start, end, floor=0, scans=30):
        along = site.along("tag", np.linspace(start, end, scans), floor)
        return [scan | {"time": next(times)} for scan in along]

    return {
        "first": [scan for y in (14, 15, 16) for scan in walk((1, y), (30, y))],
        "again": walk((2, 15), (29, 15)),
        "onward": walk((22, 15), (59, 15)),
        "parallel": walk((1, 22), (30, 22)),
        "branch": walk((12, 15), (12, 29), scans=10),
        "one far spot": walk((52, 27), (52, 27), scans=8),
        "upstairs": walk((1, 15), (30, 15), floor=1),
    }


@pytest.fixture(scope="module")
def live(walked):
    with pytest.MonkeyPatch.context() as patch:
        train_briefly(patch.setattr)
        return Engine(quick_model(walked["first"]))


def screened(live, walks):
    now = datetime.now(UTC)
    return ScreenedLabels.of([Import(name, "", now, survey_of(one)) for name, one in walks], live)


@pytest.mark.usefixtures("brief_training")
def test_walks_in_new_places_are_trusted_and_learned_and_go_live(walked, live):
    for name in walked.keys() - {"first"}:
        assert not screened(live, [(one, walked[one]) for one in ("first", name)]).held_back
    labels = screened(live, walked.items())
    aside = set_aside(joined(labels.newer), live)
    new_places = survey_of(walked["parallel"] + walked["one far spot"] + walked["upstairs"])
    assert np.isin(aside, survey_of(walked["again"]).ids).any()
    assert not np.isin(aside, new_places.ids).any()
    scans = [scan for walk in walked.values() for scan in walk]
    is_aside = np.isin(survey_of(scans).ids, aside)
    candidate = quick_model(scan for scan, out in zip(scans, is_aside, strict=True) if not out)
    assert check_candidate(Engine(candidate), live, labels).objections == []


def test_one_new_spot_is_worth_a_training_and_one_surveyed_spot_is_not(walked, live):
    assert len(set_aside(survey_of(walked["one far spot"]), live)) == 0
    assert set_aside(survey_of(walked["again"][:1]), live) is None


@pytest.mark.parametrize("north_m", [12, 150])
def test_a_surveyed_corridor_that_is_labelled_as_a_new_one_is_held_back(walked, live, north_m):
    moved = [relabelled(scan, y=15 + north_m) for scan in walked["again"]]
    (held,) = screened(live, [("first", walked["first"]), ("moved", moved)]).held_back
    assert (len(held.ids), "to one side" in held.why) == (30, True)


def test_a_site_may_gain_or_correct_its_place_on_the_earth_but_not_move(paper_model, walks):
    def placed(lat, unit_m=1, **changes):
        points = (EarthPoint(x=0, y=y, lat=lat + y / 111_000, lon=11) for y in (0, 20))
        crs = placed_grid(*points, unit_m)
        frame = paper_model.manifest.frame.around(np.array([origin]), crs)
        return resealed(paper_model, frame=frame.model_copy(update=changes))

    def objections(candidate, live):
        return " ".join(verdict_on(some, candidate, live).objections)

    origin, some = paper_model.manifest.frame.origin, walks.take(np.arange(80))
    assert objections(placed(48), paper_model) == objections(placed(49), placed(48)) == ""
    assert "40.0 m away" in objections(placed(48, origin=(origin[0] + 40, origin[1])), paper_model)
    assert "it answers in +proj=omerc" in objections(placed(48, unit_m=0.9144), paper_model)
    assert "lost the live version's place on the earth" in objections(paper_model, placed(48))


@pytest.mark.usefixtures("brief_training")
def test_zones_that_were_deleted_renamed_or_merged_on_purpose_are_not_lost(walked, live):
    old = Engine(quick_model(zoned(walked["first"])))
    merged = Engine(quick_model(zoned(walked["first"], east="West")))
    assert [*incompatibilities(merged, old, {})] == ["it has lost the zones East"]
    assert [*incompatibilities(merged, old, {"East": "West"})] == []
    assert [*incompatibilities(live, old, {"East": ""})] == ["it has lost the zones West"]
    assert [*incompatibilities(live, old, {"East": "", "West": ""})] == []
