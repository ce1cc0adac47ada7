"""Training the network, and an embedding for each place."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stream_app.engine.arrays import Doubles
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.recipes.default.network import EMBEDDING_WIDTH, Network, NetworkOutputs
from stream_app.engine.recipes.default.signal import ReadScans
from stream_app.engine.runtime.kernels import Runner
from trainer.training.job import Job
from trainer.training.places import PlaceClusters
from trainer.training.recipes.default.augmentation import FAINT_READINGS, aged, faintest_only
from trainer.training.recipes.default.batches import training_batches
from trainer.training.recipes.default.edges import extent_m
from trainer.training.recipes.default.losses import head_losses
from trainer.training.recipes.default.optimiser import NetworkOptimiser
from trainer.training.record import Curves
from trainer.training.samples import Samples

INITIAL_WEIGHT = 0.05
"""The standard deviation of the first layer's weights and the places' embeddings. It does not
shrink with the number of access points, since a scan's input has unit length."""
HEAD_WEIGHTS = {"place": 1.0, "cell": 0.5, "coordinates": 2.0, "expected error": 0.1}
"""Of each head's loss. That of coordinates is divided by the expected error, to suit any site."""
HEADS_OF_ZONES_ALONE = ("place", "cell")
FEWEST_STEPS = 110
"""Even a tiny survey needs some, to get from random weights to any answer."""
STEPS_PER_ROOT_OF_SCANS = 15
"""That is about 600 steps in all for 1,000 scans, and 2,200 for 20,000."""
LARGE_SURVEY = 25_000
"""Scans. The steps grow with their square root up to this, and in proportion beyond it."""
SCANS_PER_STEP_WHEN_LARGE = 225
"""Beside the batch's size, this makes 1.7 passes over each further scan."""
STEPS_FOR_ZONES_ALONE = 0.4
"""As a share of those. More gained nothing on public surveys that were cut into squares."""
SCANS_TO_MATCH = 1000
"""On which two networks' expected errors are compared."""
LEAST_SPREAD = 0.01
"""Added to the standard deviation of log_error, which is 0 if all the scans are alike."""
CURVE_POINTS = 25
"""Of each loss curve that is kept for reports."""


class TrainingPlan(NamedTuple):
    title: str
    share_of_steps: float = 1
    emphasis: Doubles | None = None
    """For each cell, how much more often than usual its scans are drawn."""
    as_sure_as: Network | None = None
    """The final network, when this one stands in for it."""


def steps_for(scans: int) -> int:
    """A larger survey repeats itself more, so it needs fewer passes, down to about two."""
    by_root = STEPS_PER_ROOT_OF_SCANS * math.sqrt(min(scans, LARGE_SURVEY))
    return round(FEWEST_STEPS + by_root + max(0, scans - LARGE_SURVEY) / SCANS_PER_STEP_WHEN_LARGE)


def train_network(
    job: Job, samples: Samples, places: PlaceClusters, plan: TrainingPlan
) -> tuple[Network, Tensor, Curves]:
    share_of_steps = plan.share_of_steps * (1 if job.has_coordinates else STEPS_FOR_ZONES_ALONE)
    steps = max(CURVE_POINTS, round(share_of_steps * steps_for(len(job.samples))))
    network, embeddings = _untrained(job, places)
    matrices = {one for one in network.backbone.parameters() if one.dim() > 1}
    others = [one for one in network.parameters() if one not in matrices]
    optimiser = NetworkOptimiser([*matrices], others, embeddings)
    trained = [*HEAD_WEIGHTS] if job.has_coordinates else HEADS_OF_ZONES_ALONE
    weights = embeddings.new_tensor([HEAD_WEIGHTS[one] * (one in trained) for one in HEAD_WEIGHTS])
    is_in_metres = embeddings.new_tensor([one == "coordinates" for one in HEAD_WEIGHTS]).bool()
    history = embeddings.new_zeros(steps, len(HEAD_WEIGHTS))
    batches = training_batches(job, samples, places, plan.emphasis)
    for step in job.progress(range(steps), plan.title):
        batch = next(batches)
        heads = outputs_for(network, batch.readings, job.device)
        losses = head_losses(heads, embeddings, batch)
        history[step] = losses.detach()
        expected_m = heads.log_error.detach().exp().mean()
        loss = losses @ torch.where(is_in_metres, weights / expected_m, weights)
        optimiser.step(loss, progress=(step + 0.5) / steps)
    if plan.as_sure_as:
        _match_expected_errors(job, samples, network, plan.as_sure_as)
    return network, nn.functional.normalize(embeddings.detach()), _curves(history, trained)


def outputs_for(network: Network, readings: Readings, device: torch.device) -> NetworkOutputs:
    runner = Runner(device)
    return network.forward(ReadScans.of(readings, runner).prepared, runner)


@torch.no_grad()
def _match_expected_errors(job: Job, samples: Samples, network: Network, final: Network) -> None:
    """A network with fewer steps expects errors about 30% larger, and makes them only 4% larger.

    The blend and the radius are fitted to what it expects, and then used with the final network.
    So its log_error is given the final one's mean and spread. Both have learned these scans, and
    two numbers say nothing of where a held-out scan is.
    """
    scans = samples.readings.take(job.rng.integers(len(samples), size=SCANS_TO_MATCH))
    whole = aged(scans, job.access_points, job.rng)
    # No training helps with the faintest readings, so there the two expect the same already.
    faint = faintest_only(whole, job.rng.choice(FAINT_READINGS, len(whole)))
    readings = Readings.joined([whole, faint])

    def log_errors(one: Network) -> Tensor:
        return outputs_for(one, readings, job.device).log_error

    wanted = log_errors(final)
    stretch = (wanted.std() + LEAST_SPREAD) / (log_errors(network).std() + LEAST_SPREAD)
    network.heads.weight[-1] *= stretch  # It is the last of the outputs.
    network.heads.bias[-1] += (wanted - log_errors(network)).mean()


def _untrained(job: Job, places: PlaceClusters) -> tuple[Network, Tensor]:
    network = Network(job.access_points, len(job.cells))
    network.extent.fill_(extent_m(places.xy))
    for layer in network.first, network.first_strong:
        nn.init.normal_(layer.weight, std=INITIAL_WEIGHT)
    embeddings = torch.randn(len(places), EMBEDDING_WIDTH) * INITIAL_WEIGHT
    return network.to(job.device), embeddings.to(job.device).requires_grad_()


def _curves(history: Tensor, trained: Sequence[str]) -> Curves:
    means = torch.stack([part.mean(dim=0) for part in history.tensor_split(CURVE_POINTS)])
    curves = zip(HEAD_WEIGHTS, means.double().round(decimals=4).T.tolist(), strict=True)
    return {head: {"training": curve} for head, curve in curves if head in trained}
