"""Naming fixed tags by command, and what a worker, a backup and `forget` then do."""

import asyncio
import json

import pytest

from stream_app.errors import InputError
from stream_app.registry.fixed_tag import FixedTag
from stream_app.registry.fixed_tags import FixedTags
from stream_app.registry.plans import SitePlans
from stream_app.registry.site_plan import SitePlan
from tests.support import PLAN, eventually, make_live, refusal, svg_plan, wayfix
from trainer.releases.backup import export_to, import_from
from trainer.releases.retraining.run_digests import RunDigests
from trainer.surveys.simulation import SimulatedSite
from wayfix.fixed_tags import add_fixed_tag

TAG = "00:00:5e:00:53:aa"
NOTHING = dict.fromkeys(["x", "y", "floor", "building", "zone"])


async def test_a_named_tag_is_measured_until_it_is_forgotten(
    env, settings, model, go_live, start_worker, stream, redis, tmp_path
):
    go_live(model)
    worker, radio = start_worker(), SimulatedSite(PLAN)
    spot = "--x", 5, "--y", 5, "--floor", 0, "--building", "A"
    added = wayfix("fixed-tags", "add", "00-00-5E-00-53-AA", *spot, env=env).stdout
    assert added == "00-00-5E-00-53-AA is fixed at 5, 5 on floor 0 of building A.\n"
    await worker.until(lambda one: "wayfix_fixed_tag_scans_total{" in one.get("/metrics")[1])
    await stream.send(*({"device_id": TAG, "wifi": radio.wifi_at(5, 5)} for _ in range(10)))
    stored = FixedTags(settings)
    await asyncio.to_thread(eventually, lambda: stored.report("default").tags[0].latest.scans == 10)

    listed = json.loads(wayfix("fixed-tags", "list", "--json", env=env).stdout)
    (errors,) = listed["days"].values()
    assert worker.metric("wayfix_fixed_tag_scans_total", site="default") == 10
    assert worker.metric("wayfix_fixed_tag_error_meters_sum") == pytest.approx(errors["error_m"])
    assert f" {errors['mean_error_m']:.1f} m " in wayfix("fixed-tags", "list", env=env).stdout
    assert TAG not in worker.get("/metrics")[1] + worker.log.read_text()

    export_to(tmp_path / "backup", settings, None)
    env["WAYFIX_DATABASE"] = f"sqlite:///{tmp_path}/none.db"
    assert "no longer a fixed tag at default." in wayfix("forget", TAG, env=env).stdout
    assert redis.keys(f"{settings.topic_prefix}*fixed-tag*") == []
    import_from(tmp_path / "backup", settings, None)
    assert "has no fixed tag" in refusal("fixed-tags", "remove", TAG, env=env)


@pytest.mark.parametrize(
    ("spot", "words"),
    [
        ({}, "--x and --y"),
        ({"zone": "Hall"}, "--x and --y"),
        ({"x": 1, "y": 1, "floor": 0}, "floors: floor 0 of building A, floor 0 of building B."),
        ({"x": 1, "y": 1, "floor": 9, "building": "A"}, "name one of the site's floors"),
        ({"x": float("nan"), "y": 1, "floor": 0, "building": "A"}, "x: Input should be a finite"),
        ({"x": 5e6, "y": 1, "floor": 0, "building": "A"}, "far outside the site"),
    ],
)
def test_a_spot_that_the_site_cannot_have_is_refused(settings, registry, model, spot, words):
    make_live(registry, "default", model)
    with pytest.raises(InputError, match=words):
        add_fixed_tag(settings, "default", "tag", NOTHING | spot)
    assert SitePlans(settings).sites() == []


def test_a_spot_is_completed_from_the_plan_and_changes_nothing_that_is_trained(settings):
    plans = SitePlans(settings)
    before = svg_plan(plans, "default", zones=[{"name": "Ward 4"}])
    add_fixed_tag(settings, "default", TAG.upper(), NOTHING | {"x": 1, "y": 2})
    placed = add_fixed_tag(settings, "default", f" {TAG} ", NOTHING | {"x": 3, "y": 4})
    in_room = add_fixed_tag(settings, "default", f"irk:{'ab' * 16}", NOTHING | {"zone": "ward  4"})
    after = plans.get("default")
    assert after.fixed_tags == [placed, in_room]
    assert (placed.device_id, placed.cell, in_room.zone) == (TAG, ("A", 0), "Ward 4")
    assert "abab" not in after.model_dump_json()
    assert RunDigests.of([], after) == RunDigests.of([], before)
    assert not SitePlan(revision=1, fixed_tags=[placed]).is_drawn


def test_a_backup_brings_its_tags_back_beside_those_named_since(settings, tmp_path):
    plans = SitePlans(settings)
    door, desk, moved = (FixedTag(device_id=one, zone=zone) for one, zone in ("aA", "bA", "bB"))
    saved = svg_plan(plans, "default", fixed_tags=[door, desk])
    export_to(tmp_path, settings, None)
    plans.erase("default")
    plans.change_fixed_tags("default", lambda _: [moved])
    import_from(tmp_path, settings, None)
    restored = plans.get("default")
    assert (restored.floors, restored.fixed_tags) == (saved.floors, [moved, door])
