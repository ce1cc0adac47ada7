"""Training the network, and an embedding for each place."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from stream_app.engine.arrays import Doubles, Floats, Ints
from stream_app.engine.inputs.tensors import ReadingTensors
from stream_app.engine.recipes.default.network import (
    EMBEDDING_WIDTH,
    LOGIT_SCALE,
    Network,
    NetworkOutputs,
)
from stream_app.engine.recipes.default.signal import cap_strongest
from trainer.training.job import Job
from trainer.training.places import PlaceClusters
from trainer.training.recipes.default.augmentation import augmented
from trainer.training.recipes.default.edges import extent_m
from trainer.training.recipes.optimiser import AdamW
from trainer.training.record import Curves
from trainer.training.samples import Samples

BATCH_SIZE = 256
"""Scans in a step. A survey is small, so many small steps do more than a few large ones."""
LEARNING_RATE = 4e-3
"""AdamW's peak, in a one-cycle schedule."""
WARM_UP_SHARE = 0.15
"""Of the steps, in which the rate rises to that peak."""
WEIGHT_DECAY = 1e-2
"""AdamW's default."""
INITIAL_WEIGHT = 0.05
"""The standard deviation of the first layer's weights and the places' embeddings. It does not
shrink with the number of access points, since a scan's input has unit length."""
HEAD_WEIGHTS = {"place": 1.0, "cell": 0.5, "coordinates": 2.0, "expected error": 0.1}
"""Of each head's loss. That of coordinates is divided by the expected error, to suit any site."""
HEADS_OF_ZONES_ALONE = ("place", "cell")
LABEL_WIDTH_GAPS = 0.6
"""The standard deviation of the Gaussian that spreads a label over places, in gaps between them."""
FAINTEST_LABEL = 1e-4
"""A place's share of a label is 0 below this, since numbers near zero are very slow to multiply."""
MAX_PLACES_IN_SOFTMAX = 4096
"""A larger site uses a sampled softmax, so that a step's cost does not grow with it."""
FEWEST_STEPS = 200
"""Even a tiny survey needs some, to get from random weights to any answer."""
STEPS_PER_ROOT_OF_SCANS = 28
"""That is about 1,100 steps in all for 1,000 scans, and 4,200 for 20,000."""
LARGE_SURVEY = 25_000
"""Scans. The steps grow with their square root up to this, and in proportion beyond it."""
SCANS_PER_STEP_WHEN_LARGE = 150
"""Beside the batch's size, this makes 1.7 passes over each further scan."""
STEPS_FOR_ZONES_ALONE = 0.4
"""As a share of those. More gained nothing on public surveys that were cut into squares."""
CURVE_POINTS = 50
"""Of each loss curve that is kept for reports."""


def steps_for(scans: int) -> int:
    """A larger survey repeats itself more, so it needs fewer passes, down to about two."""
    by_root = STEPS_PER_ROOT_OF_SCANS * math.sqrt(min(scans, LARGE_SURVEY))
    return round(FEWEST_STEPS + by_root + max(0, scans - LARGE_SURVEY) / SCANS_PER_STEP_WHEN_LARGE)


def train_network(
    job: Job, samples: Samples, places: PlaceClusters, emphasis: Doubles | None, title: str
) -> tuple[Network, Tensor, Curves]:
    """`emphasis` says, for each cell, how much more often than usual its scans are drawn."""
    # A fold's network trains as long as the final one, or the two would not be equally sure.
    steps = steps_for(len(job.samples))
    if not job.has_coordinates:
        steps = max(CURVE_POINTS, round(STEPS_FOR_ZONES_ALONE * steps))
    network = Network(job.access_points, len(job.cells))
    network.extent.fill_(extent_m(places.xy))
    for layer in network.first, network.first_strong:
        nn.init.normal_(layer.weight, std=INITIAL_WEIGHT)
    network.to(job.device)
    embeddings = nn.Parameter(
        torch.randn(len(places), EMBEDDING_WIDTH).to(job.device) * INITIAL_WEIGHT
    )
    optimiser = AdamW(
        [*network.parameters(), embeddings], LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, total_steps=steps, pct_start=WARM_UP_SHARE
    )
    # A place that was scanned often is drawn more, but not in proportion.
    cumulative = np.cumsum(
        np.sqrt(places.counts) * (1 if emphasis is None else emphasis[places.cell])
    )
    history = torch.zeros(steps, len(HEAD_WEIGHTS), device=job.device)
    trained = HEAD_WEIGHTS if job.has_coordinates else HEADS_OF_ZONES_ALONE
    head_weights = history.new_tensor(
        [HEAD_WEIGHTS[head] * (head in trained) for head in HEAD_WEIGHTS]
    )
    for step in job.progress(range(steps), title):
        drawn = np.searchsorted(cumulative, job.rng.random(BATCH_SIZE) * cumulative[-1])
        scans = places.some_scan(drawn, job.rng)
        readings, xy = augmented(samples, places, scans, job.access_points, job.rng)
        heads = network(cap_strongest(ReadingTensors.of(readings, job.device))[0])
        place_loss = _place_loss(heads, embeddings, places, drawn, xy)
        cell_loss, error_m, error_loss = _other_losses(heads, places.cell[drawn], xy)
        expected_m = heads.log_error.detach().exp().mean()
        losses = torch.stack([place_loss, cell_loss, error_m / expected_m, error_loss])
        history[step] = torch.stack([place_loss, cell_loss, error_m, error_loss]).detach()
        optimiser.zero_grad()
        (losses @ head_weights).backward()
        optimiser.step()
        schedule.step()
    means = torch.stack([part.mean(dim=0) for part in history.tensor_split(CURVE_POINTS)])
    curves = {
        head: {"training": curve}
        for head, curve in zip(
            HEAD_WEIGHTS, means.double().round(decimals=4).T.tolist(), strict=True
        )
        if head in trained
    }
    return network, nn.functional.normalize(embeddings.detach()), curves


def _place_loss(
    heads: NetworkOutputs, embeddings: Tensor, places: PlaceClusters, drawn: Ints, xy: Floats
) -> Tensor:
    """Cross-entropy against a label that is spread over the places around the truth."""
    near = places.neighbours[drawn]
    squares = np.square(places.xy[near] - xy[:, None]).sum(axis=2)
    squares[np.isinf(places.distances[drawn])] = np.inf
    closeness = squares / (-2 * (LABEL_WIDTH_GAPS * places.gap_m) ** 2)
    label = torch.from_numpy(closeness).to(embeddings).softmax(dim=1)
    label[label < FAINTEST_LABEL] = 0
    if len(places) > MAX_PLACES_IN_SOFTMAX:
        # The batch's own neighbourhoods stand in for a site that is too large to score whole.
        sampled, near = np.unique(near, return_inverse=True)
        embeddings = embeddings.index_select(0, torch.from_numpy(sampled).to(embeddings.device))
    logits = (LOGIT_SCALE * heads.embedding) @ nn.functional.normalize(embeddings).T
    chosen = logits.log_softmax(dim=1).gather(1, torch.from_numpy(near).to(logits.device))
    return -(label * chosen).sum(dim=1).mean()


def _other_losses(heads: NetworkOutputs, cell: Ints, xy: Floats) -> tuple[Tensor, Tensor, Tensor]:
    error: Tensor = (heads.xy - torch.from_numpy(xy).to(heads.xy)).norm(dim=1)
    return (
        nn.functional.cross_entropy(heads.cell, torch.from_numpy(cell).to(error.device)),
        error.mean(),
        # The negative log likelihood of an exponential error, which trains only its scale.
        (error.detach() / heads.log_error.exp() + heads.log_error).mean(),
    )
