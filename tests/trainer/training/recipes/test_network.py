import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from stream_app.engine.inputs.tensors import ReadingTensors
from stream_app.engine.recipes.layers import SparseLinear
from trainer.surveys.matrices import matrix_of
from trainer.training.places import PlaceClusters
from trainer.training.preparation import prepare
from trainer.training.recipes.default import batches, network
from trainer.training.recipes.default.augmentation import aged
from trainer.training.recipes.default.losses import SparseCrossEntropy
from trainer.training.recipes.default.minimising import minimised
from trainer.training.recipes.default.network import TrainingPlan, train_network
from trainer.training.recipes.default.optimiser import orthogonalised


@pytest.fixture
def job(survey):
    return prepare(survey.take(np.flatnonzero(survey.cell == 0)), 0)


def test_the_sparse_layers_gradient_is_a_dense_layers(job):
    readings, width = job.samples.readings, job.access_points + 1
    readings = readings.keep(readings.rows != 3)
    layer, batch = SparseLinear(width, 5), ReadingTensors.of(readings, torch.device("cpu"))
    dense = torch.from_numpy(matrix_of(readings, width, readings.dbm / 100).toarray())
    ours, theirs = (
        torch.autograd.grad(outputs.square().mean(), layer.weight)[0]
        for outputs in (
            layer(batch.starts, batch.columns, batch.dbm / 100),
            dense @ layer.weight + layer.bias,
        )
    )
    assert ours.allclose(theirs, atol=1e-5)


def test_the_sparse_cross_entropy_and_its_gradient_are_torchs():
    torch.manual_seed(0)
    logits = (5 * torch.randn(20, 9)).requires_grad_()
    columns, shares = torch.randint(9, (20, 4)), torch.randn(20, 4).softmax(dim=1)
    ours = SparseCrossEntropy.apply(logits, columns, shares)
    theirs = cross_entropy(logits, torch.zeros(20, 9).scatter_add(1, columns, shares))
    assert ours.allclose(theirs, atol=1e-5)
    ours, theirs = (torch.autograd.grad(3 * one, logits)[0] for one in (ours, theirs))
    assert ours.allclose(theirs, atol=1e-5)


def test_muon_evens_out_singular_values_and_leaves_no_gradient_as_none():
    torch.manual_seed(0)
    matrix = torch.logspace(0, 1.3, 8)[:, None] * torch.linalg.qr(torch.randn(16, 8)).Q.T
    assert torch.linalg.svdvals(orthogonalised(matrix)).numpy() == pytest.approx(0.9, abs=0.35)
    assert not orthogonalised(torch.zeros(8, 16)).any()


def test_a_briefer_network_expects_the_final_ones_errors_with_a_sampled_softmax(job, monkeypatch):
    monkeypatch.setattr(network, "steps_for", lambda _: 3 * network.CURVE_POINTS)
    places = PlaceClusters.of(job.samples, 1.25)
    monkeypatch.setattr(batches, "MAX_PLACES_IN_SOFTMAX", len(places) - 1)
    final, _, curves = train_network(job, job.samples, places, TrainingPlan(""))
    plan = TrainingPlan("", 1 / 3, as_sure_as=final)
    brief, _, brief_curves = train_network(job, job.samples, places, plan)
    for head in "place", "coordinates":
        assert brief_curves[head]["training"][-1] > 1.1 * curves[head]["training"][-1]
    unmatched, *_ = train_network(job, job.samples, places, plan._replace(as_sure_as=None))
    later = aged(job.samples.readings, job.access_points, job.rng)
    wanted, matched, alone = (
        network.outputs_for(one, later, job.device).log_error.mean().item()
        for one in (final, brief, unmatched)
    )
    assert abs(matched - wanted) < 0.7 * (alone - wanted)


def test_a_fit_reaches_its_best_though_its_features_are_nearly_alike():
    rng = np.random.default_rng(0)
    features = (3 + 0.1 * rng.standard_normal((2000, 3))).astype(np.float32)
    values = features @ [1, -2, 0.5] + 0.1 * rng.standard_normal(2000)
    fitted = minimised(np.zeros(3, "f4"), lambda weights: (features @ weights - values) ** 2, 0)
    assert fitted == pytest.approx(np.linalg.lstsq(features, values)[0], abs=1e-3)
