import json

import numpy as np
import pytest
import torch

from schemas import Position, Scan
from stream_app.engine.engine import Engine
from stream_app.engine.inputs.queries import Query, QueryBatch
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.recipe import Recipe
from stream_app.engine.positions import ENCODER, positions_of
from stream_app.errors import InputError, ModelError
from tests.support import resealed
from trainer.scoring.evaluation import evaluate
from trainer.training.pipeline import train

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


@pytest.fixture(params=["model", "paper_model"])
def any_model(request):
    return request.getfixturevalue(request.param)


def share_within_a_centimetre(one, other):
    return (np.linalg.norm(one - other, axis=1) <= 0.01).mean()


def position_of(model, **fields):
    query = Query(Scan(device_id="cart", **fields), "depot", "a1", 1_800_000_000_123)
    engine = Engine(model)
    batch = QueryBatch.of([query], engine.access_points)
    return json.loads(
        ENCODER.encode(positions_of(engine, batch, engine.locate(batch.readings), None)[0])
    )


@pytest.mark.parametrize("search", ["exact", "hnsw"])
@pytest.mark.parametrize("size", [1, 37])
def test_answers_do_not_depend_on_the_batch(any_model, walks, search, size):
    engine = Engine(any_model, "cpu", search)
    readings = walks.readings_for(engine.access_points)
    in_parts = np.concatenate([engine.locate(part).xy for part in readings.split(size)])
    assert share_within_a_centimetre(in_parts, engine.locate(readings).xy) >= 0.999


def test_hnsw_is_within_one_percent_of_exact_search(any_model, walks):
    exact, hnsw = (evaluate(Engine(any_model, "cpu", way), walks) for way in ("exact", "hnsw"))
    assert hnsw.mean_error == pytest.approx(exact.mean_error, rel=0.01)


def test_a_position_is_what_its_schema_says(model, walk_scans):
    position = position_of(model, wifi=walk_scans[0]["wifi"], meta={"order": [7]})
    assert position["time"] == "2027-01-15T08:00:00.123Z"
    assert position["meta"] == {"order": [7]}
    assert position["model"] == model.version
    assert "lat" not in position
    assert Position(**position).model_dump(mode="json") == position | {
        "time": "2027-01-15T08:00:00.123000Z"
    }


@pytest.mark.parametrize(
    ("known", "unknown", "reason"),
    [
        (0, 0, "no_readings"),
        (0, 3, "too_few_known_access_points"),
        (1, 3, "too_few_known_access_points"),
    ],
)
def test_too_few_known_access_points_get_no_fix_and_no_guess(model, known, unknown, reason):
    names = model.access_points()[:known] + [f"stranger-{number}" for number in range(unknown)]
    position = position_of(model, wifi=dict.fromkeys(names, -50), meta={"a": 1})
    assert (position["status"], position["reason"], position["meta"]) == (
        "no_fix",
        reason,
        {"a": 1},
    )
    assert not position.keys() & {"x", "y", "floor", "building", "accuracy_m"}
    assert Position(**position).status == "no_fix"


def test_a_site_with_a_coordinate_system_gets_degrees(model, walk_scans):
    frame = Frame.around(np.array([[-7500.0, 4864900.0]]), "EPSG:3857")
    position = position_of(resealed(model, frame=frame), wifi=walk_scans[0]["wifi"])
    assert frame.metres_per_unit == pytest.approx((0.766, 0.766), abs=0.002)
    assert position["lon"] == pytest.approx(np.degrees(position["x"] / 6378137), abs=1e-7)
    assert position["lat"] == pytest.approx(39.993, abs=0.001)


def test_a_model_that_gives_its_probes_other_answers_does_not_load(any_model):
    bias = any_model.arrays()["network.first.bias"]
    with pytest.raises(ModelError, match="probes get another answer"):
        Engine(
            resealed(
                any_model,
                arrays={"network.first.bias": bias + np.arange(len(bias), dtype="f4") % 3},
            )
        )


def test_a_missing_gpu_is_named(model):
    with pytest.raises(InputError, match="no such GPU"):
        Engine(model, "cuda:99")


@needs_gpu
@pytest.mark.parametrize("search", ["exact", "hnsw"])
def test_a_gpu_gives_the_cpus_answers(any_model, walks, search):
    cpu, gpu = (Engine(any_model, device, search) for device in ("cpu", "cuda"))
    readings = walks.readings_for(cpu.access_points)
    assert share_within_a_centimetre(gpu.locate(readings).xy, cpu.locate(readings).xy) >= 0.999


@needs_gpu
def test_auto_starts_on_the_cpu_and_keeps_small_batches_there(model, walks):
    def gpu_allocations(readings):
        before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
        engine.locate(readings)
        return torch.cuda.memory_stats().get("allocation.all.allocated", 0) - before

    engine = Engine(model, "auto")
    many = walks.readings_for(engine.access_points)
    assert gpu_allocations(many) == 0
    engine.warm_up()
    assert gpu_allocations(many) > 0
    assert gpu_allocations(many.take(np.arange(1))) == 0


@needs_gpu
@pytest.mark.parametrize("recipe", Recipe)
def test_a_gpu_trains_repeatably_a_model_that_a_cpu_serves(survey, walks, recipe):
    first, second = (train([survey], recipe, device="cuda") for _ in range(2))
    assert first.version == second.version
    assert evaluate(Engine(first, "cpu"), walks).mean_error < 3.5
