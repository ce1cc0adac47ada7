"""Zones alone, from a survey to the positions of a worker."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

import wayfix
from stream_app.engine.engine import Engine
from stream_app.engine.model.recipe import Recipe
from stream_app.errors import InputError, ModelError
from stream_app.records import Record
from stream_app.service.pipeline import Pipeline
from stream_app.service.shadow import ShadowRunner
from stream_app.service.sites import ServedSite
from stream_app.settings import Settings
from tests.forks import train_briefly
from tests.support import is_alone, resealed, survey_of
from trainer.surveys.simulation import SimulatedSite, SiteLayout
from trainer.training.held_out_results import HeldOutResults
from trainer.training.pipeline import train

LAYOUT = SiteLayout(buildings=2, floors=2, width_m=32, depth_m=16)
CORNERS = {"Dock": (0, 0), "Hall": (8, 8), "Shop": (16, 0), "Ward": (24, 8)}
ROOMS = [*product(CORNERS, (0, 1))]
"""Each name is on both floors of the first building."""
SETTINGS = Settings(device="cpu", site_wait_s=0)


class Surveyor:
    def __init__(self):
        self._site, self._rng = SimulatedSite(LAYOUT), np.random.default_rng(0)

    def visit(self, rooms, scans=10, device="tag", east_m=0):
        stops = [room for room in rooms for _ in range(scans)]
        spots = [CORNERS[zone] for zone, _ in stops] + self._rng.uniform(1, 7, (len(stops), 2))
        return [
            {
                "device_id": device,
                "time": 1.8e9 + 3 * at,
                "wifi": self._site.wifi_at(x + east_m, y, floor),
                "label": {"zone": zone, "floor": floor},
            }
            for at, ((zone, floor), (x, y)) in enumerate(zip(stops, spots, strict=True))
        ]


@pytest.fixture(scope="module")
def alone():
    """From one visit of ten scans to each room."""
    with pytest.MonkeyPatch.context() as patch:
        train_briefly(patch.setattr)
        return train([survey_of(Surveyor().visit(ROOMS, device="phone"))], device="cpu")


@pytest.fixture(scope="module")
def later():
    surveyor = Surveyor()
    surveyor.visit(ROOMS)
    return surveyor.visit(ROOMS, scans=20)


def located(model, scans, *, track=True):
    locator = wayfix.Locator(Engine(model, "cpu"), track=track)
    return [one.model_dump(mode="json") for one in locator.locate(scans)]


def rooms_of(positions):
    return [(one.get("zone"), one.get("floor")) for one in positions]


def served(site, scans):
    records = [Record(json.dumps(scan).encode(), str(at)) for at, scan in enumerate(scans, 1)]
    outputs = Pipeline(SETTINGS).process(records, {"default": site})
    return [json.loads(value) for _, value in outputs.positions]


def test_later_scans_get_their_room_and_floor_and_no_coordinates(alone, later):
    positions = located(alone, later, track=False)
    truth = rooms_of(scan["label"] for scan in later)
    right = np.mean([one == true for one, true in zip(rooms_of(positions), truth, strict=True)])
    assert right > 0.9
    assert np.mean([one["zone_confidence"] for one in positions]) == pytest.approx(right, abs=0.15)
    assert all(one["floor_confidence"] >= one["zone_confidence"] for one in positions)
    assert not {"x", "y", "accuracy_m", "lat", "lon"} & {name for one in positions for name in one}


def test_it_says_how_it_was_tuned_and_keeps_how_those_scans_fared(alone):
    results, manifest = HeldOutResults.of(alone), alone.manifest
    assert (manifest.has_coordinates, manifest.zones) == (False, [*CORNERS])
    assert manifest.tuned_on == "held-out stretches of the same visits"
    assert results.zone_scans.tolist() == np.bincount(results.zone).tolist() == [20] * 4
    right = results.right_cell & (results.zone == results.answered_zone)
    assert manifest.scores["zone_accuracy"] == pytest.approx(right.mean(), abs=1e-4)


def test_a_wing_that_was_not_surveyed_gets_no_fix(alone):
    beyond = Surveyor().visit([("Ward", 0)], scans=40, east_m=24)
    reasons = [one.get("reason") for one in located(alone, beyond)]
    assert reasons.count("outside_survey") > 30
    assert located(alone, [{"device_id": "a", "wifi": {}}])[0]["reason"] == "no_readings"


def test_a_track_ignores_one_stray_scan_and_follows_a_move(alone, later):
    dock, ward = later[:20], later[-20:]
    scans = [*dock[:6], ward[0], *dock[6:10], *ward[1:8]]
    positions = located(alone, [one | {"time": 1.8e9 + 3 * at} for at, one in enumerate(scans)])
    assert positions[6]["single"]["zone"] == "Ward"
    assert rooms_of(positions[1:11]) == [("Dock", 0)] * 10
    assert rooms_of(positions[13:]) == [("Ward", 1)] * 5


def test_repeats_late_scans_and_silences_are_tracked_as_with_coordinates(alone, later):
    dock, ward = later[:5], later[-1]
    then = [ward | {"time": dock[-1]["time"] + seconds} for seconds in (1, 2, 3, -5, 100)]
    *_, stray, repeat, again, late, after_silence = located(alone, dock + then)
    assert rooms_of([stray, repeat, again]) == [("Dock", 0)] * 3
    assert stray["zone_confidence"] == again["zone_confidence"]
    assert all(is_alone(one) and one["zone"] == "Ward" for one in (late, after_silence))


def test_a_worker_agrees_with_locate_however_scans_are_batched(alone, later):
    site = ServedSite("default", Engine(alone, "cpu"), SETTINGS)
    positions = [one for at in range(0, 160, 7) for one in served(site, later[at : at + 7])]
    expected = located(alone, later)
    assert rooms_of(positions) == rooms_of(expected)
    assert [one["zone_confidence"] for one in positions] == pytest.approx(
        [one["zone_confidence"] for one in expected], abs=0.002
    )


def test_tracks_outlast_a_version_that_numbers_its_zones_otherwise_but_not_its_kind(
    alone, later, model
):
    first = ServedSite("default", Engine(alone, "cpu"), SETTINGS)
    served(first, later[:5])
    swapped = resealed(alone, zones=["Ward", "Hall", "Shop", "Dock"])
    second = ServedSite("default", Engine(swapped, "cpu"), SETTINGS, first)
    (position,) = served(second, [later[5]])
    assert (position["zone"], position["single"]["zone"]) == ("Dock", "Ward")
    assert not ServedSite("default", Engine(model, "cpu"), SETTINGS, second).tracker.tracks.slots


def test_a_shadow_is_compared_by_zone(alone, later):
    site = ServedSite("default", Engine(alone, "cpu"), SETTINGS)
    candidate = Engine(resealed(alone, zones=["Quay", "Hall", "Shop", "Ward"]), "cpu")
    site.shadow = ShadowRunner("default", site.engine, candidate, 1)
    docked = [one["single"]["zone"] for one in served(site, later * 2)].count("Dock")
    outcomes = site.shadow.results.outcomes
    assert (outcomes["other_zone"], outcomes["same_zone"]) == (docked, 320 - docked)


def test_an_access_point_vanishes_once_its_own_zone_has_missed_it(alone, later):
    gone = max(later[0]["wifi"], key=later[0]["wifi"].get)
    site = ServedSite("default", Engine(alone, "cpu"), SETTINGS)
    served(site, [one | {"wifi": one["wifi"] | {gone: None}} for one in later] * 2)
    assert site.drift.summary().vanished == [gone]


def test_a_model_that_gives_its_probes_other_zones_does_not_load(alone):
    with pytest.raises(ModelError, match="probes"):
        Engine(resealed(alone, arrays={"probes.place": alone.arrays()["probes.place"] + 1}), "cpu")


@pytest.mark.usefixtures("brief_training")
def test_a_table_of_one_room_trains_with_a_validation_table_and_names_no_floor(later):
    table = pd.DataFrame([scan["wifi"] for scan in later[:20]]).assign(room="Dock")
    trained = wayfix.train(table[:10], validation=table[10:], device="cpu")
    positions = trained.locate(table[10:])
    assert not trained.has_coordinates
    assert {*positions["zone"]} == {"Dock"}
    assert positions[["x", "floor", "building", "floor_confidence"]].isna().all(axis=None)


def test_what_needs_coordinates_is_refused(later, survey):
    rooms = survey_of(later)
    with pytest.raises(InputError, match="paper recipe needs x and y"):
        train([rooms], Recipe.PAPER)
    with pytest.raises(InputError, match="validation scans need x and y"):
        train([survey], validation=rooms)


@pytest.mark.usefixtures("brief_training")
def test_a_survey_that_walks_from_room_to_room_gets_quicker_tracks(alone):
    walked = train([survey_of(Surveyor().visit(ROOMS[::2] * 16, scans=2))], device="cpu")
    assert walked.manifest.parameters["pace"] > alone.manifest.parameters["pace"]
