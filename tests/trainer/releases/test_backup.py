import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as examples
from hypothesis import strategies as st

from stream_app.errors import InputError, ModelError
from stream_app.registry import Refusal
from stream_app.registry.keys import SiteKeys
from stream_app.registry.plans import SitePlans
from tests.support import make_live, refusal, resealed, svg_plan
from trainer.releases import backup
from trainer.releases.backup import export_to, import_from


@pytest.fixture(scope="module")
def models(model):
    return [resealed(model, seed=seed) for seed in range(4)]


@pytest.fixture
def wipe(redis, settings):
    return lambda: redis.delete("none", *redis.scan_iter(f"{settings.topic_prefix}:*"))


def test_an_export_from_an_emptied_registry_adds_to_the_backup(
    settings, registry, models, wipe, tmp_path
):
    first, second, refused, third = models
    for one in first, second:
        make_live(registry, "depot", one)
    registry.publish("depot", refused)
    registry.refuse("depot", refused.version, why := Refusal(live=second.version, why="worse"))
    export_to(tmp_path, settings, None)
    wipe()
    registry.publish("depot", third)
    export_to(tmp_path, settings, None)
    assert (
        json.loads((tmp_path / "registry.json").read_text())["sites"]["depot"]["live"]
        == second.version
    )
    registry.activate("depot", third.version, None)
    assert [export_to(tmp_path, settings, None) for _ in range(2)] == [(4, 0), (4, 0)]
    wipe()
    assert import_from(tmp_path, settings, None).versions == 4
    assert [one.version for one in registry.history("depot")[:-1]] == [
        one.version for one in (first, second, third)
    ]
    assert registry.refusals("depot") == {refused.version: why}
    assert [registry.roll_back("depot") for _ in range(2)] == [second.version, first.version]


@examples(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(st.sampled_from([0, 1, 2, "rollback", "export"]), max_size=10))
def test_rollbacks_lead_the_same_way_after_a_restore(
    settings, registry, models, wipe, tmp_path_factory, steps
):
    folder = tmp_path_factory.mktemp("backup")
    wipe()
    for step in [0, *steps, "export"]:
        if step == "export":
            export_to(folder, settings, None)
        elif step != "rollback":
            make_live(registry, "depot", models[step])
        elif registry.earlier("depot"):
            registry.roll_back("depot")
    before = registry.active("depot"), registry.earlier("depot")
    wipe()
    import_from(folder, settings, None)
    assert (registry.active("depot"), registry.earlier("depot")) == before


def test_two_exports_at_once_keep_both_sites(settings, registry, model, tmp_path, monkeypatch):
    write, sites = backup.replace_file, ["north", "south"]
    monkeypatch.setattr(backup, "replace_file", lambda *file: (time.sleep(0.05), write(*file)))
    for site in sites:
        make_live(registry, site, model)
    with ThreadPoolExecutor() as threads:
        assert sum(threads.map(lambda one: export_to(tmp_path, settings, one).versions, sites)) == 2
    assert sorted(json.loads((tmp_path / "registry.json").read_text())["sites"]) == sites


def test_nothing_is_written_into_a_models_folder(
    settings, registry, model, model_folder, walks_file, tmp_path
):
    make_live(registry, "depot", model)
    folder = shutil.copytree(model_folder, tmp_path / "model")
    with pytest.raises(InputError, match="a model's folder"):
        export_to(folder, settings, None)
    assert "a model's folder" in refusal("report", folder, walks_file, "--out", folder)
    assert "a model's folder" in refusal("compare", walks_file, walks_file, "--out", folder)
    assert {path.name for path in folder.iterdir()} == model.files.keys()


def test_one_damaged_version_costs_no_other_its_export_or_import(
    registry, redis, settings, models, wipe, tmp_path
):
    make_live(registry, "a", models[0])
    for one in models[1:]:
        make_live(registry, "b", one)
    redis.delete(SiteKeys(settings.topic_prefix, "a").chunk(models[0].version, "manifest.json", 0))
    with pytest.raises(ModelError, match="Site 'a' was not exported"):
        export_to(tmp_path, settings, None)
    wipe()
    (tmp_path / "models" / models[1].version / "arrays.safetensors").write_bytes(b"")
    with pytest.raises(ModelError, match="Only 2 of 3 versions"):
        import_from(tmp_path, settings, None)
    assert registry.roll_back("b") == models[2].version


def test_an_index_that_lacks_a_field_is_refused_and_left_as_it_is(
    settings, registry, model, tmp_path
):
    make_live(registry, "depot", model)
    (index := tmp_path / "registry.json").write_text(damaged := '{"sites": {"depot": {}}}')
    for command in export_to, import_from:
        with pytest.raises(InputError, match="no backup that this Wayfix can read"):
            command(tmp_path, settings, None)
    assert index.read_text() == damaged


def test_a_retired_site_does_not_go_live_by_a_restore(settings, registry, model, wipe, tmp_path):
    make_live(registry, "depot", model)
    export_to(tmp_path, settings, None)
    registry.retire("depot")
    export_to(tmp_path, settings, None)
    wipe()
    import_from(tmp_path, settings, None)
    assert (registry.active("depot"), len(registry.versions("depot"))) == (None, 1)


def test_a_backup_holds_plans_even_of_a_site_with_no_version(settings, wipe, tmp_path):
    plans = SitePlans(settings)
    anchors = [{"name": "gw-1", "x": 1, "y": 2, "z": 2.5, "floor": 0}]
    plan = svg_plan(plans, "clinic/2", zones=[{"name": "Kitchen"}], anchors=anchors)
    (image,) = plan.images
    content = plans.image("clinic/2", image)
    assert str(export_to(tmp_path, settings, None)) == "0 versions and 1 site plans"
    wipe()
    import_from(tmp_path, settings, None)
    assert (plans.get("clinic/2"), plans.image("clinic/2", image)) == (plan, content)

    newer = plans.put("clinic/2", plan.model_copy(update={"zones": []}))
    import_from(tmp_path, settings, None)
    assert plans.get("clinic/2") == newer
    export_to(tmp_path, settings, None)
    (earlier,) = (tmp_path / "plans" / "earlier").iterdir()
    assert "Kitchen" in earlier.read_text()

    wipe()
    (tmp_path / "plans" / image).write_bytes(b"damaged")
    with pytest.raises(ModelError, match="lacks its image"):
        import_from(tmp_path, settings, None)
