"""A GPU that is present but unusable. With none at hand, torch is told that there is one."""

import numpy as np
import pytest
import torch

from stream_app.engine import engine as engine_module
from stream_app.engine.engine import Engine
from stream_app.engine.model.recipe import Recipe
from stream_app.errors import InputError, ModelError
from stream_app.service.sites import ready_engine
from stream_app.settings import Settings
from trainer.training.pipeline import train


@pytest.fixture
def unusable_gpu(monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("the GPU here works")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)


@pytest.mark.usefixtures("unusable_gpu")
def test_a_worker_says_so_once_and_serves_on_the_cpu(model, walks, caplog):
    engine = ready_engine(model, Settings())
    readings = walks.readings_for(engine.access_points)
    assert np.array_equal(engine.locate(readings).xy, Engine(model, "cpu").locate(readings).xy)
    engine.check()
    assert caplog.text.count("Using the CPU") == 1


@pytest.mark.usefixtures("unusable_gpu")
def test_a_gpu_that_was_asked_for_by_name_is_not_replaced(model):
    with pytest.raises(ModelError, match="does not work"):
        Engine(model, "cuda")


@pytest.mark.usefixtures("unusable_gpu", "brief_training")
@pytest.mark.parametrize("recipe", Recipe)
def test_training_says_so_and_gives_the_cpus_model(survey, recipe, caplog):
    tiny, later = (survey.take(np.flatnonzero(survey.cell == 0)[first:90:3]) for first in (0, 1))
    auto, cpu = (train([tiny], recipe, validation=later, device=one) for one in ("auto", "cpu"))
    assert auto.version == cpu.version
    assert caplog.text.count("Using the CPU") == 1
    with pytest.raises(InputError, match="needs 5 scans"):
        train([tiny.take(np.arange(3))], recipe)


@pytest.mark.usefixtures("unusable_gpu")
def test_a_gpu_that_fills_up_later_is_given_up_but_not_for_a_scan_that_fails_anywhere(
    model, walks, monkeypatch
):
    def fixes_of(estimator, readings, *arguments, **options):
        tried.append("gpu" if estimator is on_gpu else "cpu")
        if len(readings) == 999 or estimator is on_gpu:
            raise torch.OutOfMemoryError
        return working(estimator, readings, *arguments, **options)

    engine, on_gpu, tried, working = Engine(model), object(), [], engine_module.fixes_of
    engine._estimators[torch.device("cuda")] = on_gpu  # noqa: SLF001
    engine.warm_up()
    monkeypatch.setattr(engine_module, "fixes_of", fixes_of)
    readings = walks.readings_for(engine.access_points)
    with pytest.raises(torch.OutOfMemoryError):
        engine.locate(readings.take(np.arange(999)))
    for _ in range(2):
        assert engine.locate(readings).located.all()
    assert tried == ["gpu", "cpu", "gpu", "cpu", "cpu"]
