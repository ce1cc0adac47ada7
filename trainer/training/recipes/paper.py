"""The paper's recipe: its loss, optimiser, choice of checkpoint, and search for K and alpha."""

import copy
import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, smooth_l1_loss

from stream_app.engine.fixes import Fixes, fixes_of
from stream_app.engine.inputs.tensors import ReadingTensors
from stream_app.engine.recipes.estimator import Learned
from stream_app.engine.recipes.paper import PaperEstimator, PaperNetwork
from trainer.training.calibration import conformal_factor
from trainer.training.holdout import Holdout
from trainer.training.job import FittedRecipe, Job
from trainer.training.recipes.optimiser import AdamW
from trainer.training.record import Curves
from trainer.training.samples import Fold, Samples

# The paper's own settings.
EPOCHS = 25
BATCH_SIZE = 512
LEARNING_RATE = 8e-4
WEIGHT_DECAY = 1e-4
LABEL_SMOOTHING = 0.05
SMOOTH_L1_BETA = 0.02
HEAD_WEIGHTS = {"building": 0.4, "floor": 0.8, "coordinates": 12.0}
K_CHOICES = (3, 5, 7, 9, 11)
ALPHA_CHOICES = (0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3)

SMALLEST_SPREAD_M = 0.5
"""Neighbours that are all on one spot would otherwise give a radius of nothing."""
MOST_SCANS_FOR_A_CURVE = 1024
"""Held-out scans on which each epoch's loss is taken. It is only drawn in reports."""


def fit(job: Job) -> FittedRecipe:
    training, tuning = split(job)
    network, losses = train_network(job, training, tuning)
    fold_model = learned = tuned(job, with_references(job, network, training), tuning)
    if job.validation is None:
        # Once the choices are made, the held-out scans can be neighbours too.
        learned = replace(with_references(job, network, job.samples), parameters=learned.parameters)
    return FittedRecipe(learned, [(fold_model, tuning)], losses, job.tuned_on)


def split(job: Job) -> Fold:
    if job.validation is not None:
        return Fold(job.samples, job.validation)
    return Holdout.by_spot(job.samples).folds(1, job.rng)[0]


def train_network(
    job: Job, training: Samples, tuning: Samples, weights: Mapping[str, float] = HEAD_WEIGHTS
) -> tuple[PaperNetwork, Curves]:
    network = PaperNetwork(job.access_points, job.cells)
    network.corner = torch.from_numpy(training.xy.min(axis=0))
    network.span = torch.from_numpy(np.ptp(training.xy, axis=0)).clamp(min=1)
    network.to(job.device)
    optimiser = AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    head_weights = network.span.new_tensor([weights[head] for head in HEAD_WEIGHTS])
    curves: Curves = {head: {"training": [], "held out": []} for head in HEAD_WEIGHTS}
    surveyed = tuning.take(np.flatnonzero(tuning.cell >= 0)[:MOST_SCANS_FOR_A_CURVE])
    best_error, best = math.inf, network
    for _ in job.progress(range(EPOCHS), "Training"):
        network.train()
        # Even batches, since batch normalisation cannot take a last batch of one scan.
        order, history = job.rng.permutation(len(training)), []
        for scans in np.array_split(order, math.ceil(len(order) / BATCH_SIZE)):
            optimiser.zero_grad()
            losses = _losses(network, training.take(scans), job.device)
            (losses @ head_weights).backward()
            optimiser.step()
            history.append(losses.detach())
        _, direct = _forward(network, tuning, job.device)
        if (error := float(tuning.errors(direct.numpy(force=True)).mean())) < best_error:
            best_error, best = error, copy.deepcopy(network)
        means = {"training": torch.stack(history).mean(dim=0)}
        if len(surveyed):
            means["held out"] = _losses(network, surveyed, job.device)
        for name, by_head in means.items():
            for head, loss in zip(HEAD_WEIGHTS, by_head.tolist(), strict=True):
                curves[head][name].append(round(loss, 4))
    return best, curves


def _losses(network: PaperNetwork, samples: Samples, device: torch.device) -> Tensor:
    heads = network(ReadingTensors.of(samples.readings, device))
    cell, xy = torch.from_numpy(samples.cell).to(device), torch.from_numpy(samples.xy).to(device)
    building, floor = network.building_of_cell[cell], network.floor_of_cell[cell]
    unit_xy = (xy - network.corner) / network.span
    return torch.stack(
        [
            cross_entropy(heads.building, building, label_smoothing=LABEL_SMOOTHING),
            cross_entropy(heads.floor, floor, label_smoothing=LABEL_SMOOTHING),
            smooth_l1_loss(heads.unit_xy, unit_xy, beta=SMOOTH_L1_BETA),
        ]
    )


@torch.no_grad()
def _forward(
    network: PaperNetwork, samples: Samples, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Each scan's embedding and direct estimate."""
    network.eval()
    parts = [network(ReadingTensors.of(part, device)) for part in samples.readings.split(4096)]
    embeddings = torch.cat([heads.embedding for heads in parts])
    return embeddings, torch.cat([network.metres(heads) for heads in parts])


def with_references(job: Job, network: PaperNetwork, samples: Samples) -> Learned:
    references = _without_copies(samples)
    arrays = {f"network.{name}": array for name, array in network.state_dict().items()} | {
        "references.embedding": _forward(network, references, job.device)[0],
        "references.xy": torch.from_numpy(references.xy).to(job.device),
        "references.cell": torch.from_numpy(references.cell).to(job.device),
    }
    return Learned(job.cells, {}, arrays)


def _without_copies(samples: Samples) -> Samples:
    """Equal scans in a cell become one, at their mean position: copies cut HNSW's recall."""
    numbers: dict[tuple[int, bytes, bytes], int] = {}
    group = np.array(
        [
            numbers.setdefault((cell, scan.columns.tobytes(), scan.dbm.tobytes()), len(numbers))
            for cell, scan in zip(samples.cell.tolist(), samples.readings.split(1), strict=True)
        ]
    )
    _, first, counts = np.unique(group, return_index=True, return_counts=True)
    xy = np.column_stack([np.bincount(group, axis) / counts for axis in samples.xy.T])
    return replace(samples.take(first), xy=xy.astype(np.float32))


def tuned(job: Job, learned: Learned, tuning: Samples) -> Learned:
    # With these, the estimator's radius is the bare spread of the neighbours.
    spread_only = {"radius_m": 0.0, "radius_per_spread": 1.0}

    def fixes_with(k: int, alpha: float) -> Fixes:
        parameters = {"k": k, "alpha": alpha, **spread_only}
        return answers(job, replace(learned, parameters=parameters), tuning)

    direct = fixes_with(1, alpha=1).metres
    errors = {}
    for k in K_CHOICES:
        wknn = fixes_with(k, alpha=0).metres
        for alpha in ALPHA_CHOICES:
            errors[k, alpha] = tuning.errors(wknn + alpha * (direct - wknn)).mean()
    k, alpha = min(errors, key=errors.__getitem__)

    chosen = fixes_with(k, alpha)
    spread = chosen.radius_m
    typical = max(float(np.median(spread)), SMALLEST_SPREAD_M)
    factor = conformal_factor(tuning.errors(chosen.metres), typical + spread)
    radius = {"radius_m": factor * typical, "radius_per_spread": factor}
    return replace(learned, parameters={"k": k, "alpha": alpha, **radius})


def answers(job: Job, learned: Learned, samples: Samples) -> Fixes:
    return fixes_of(PaperEstimator(learned, "exact"), samples.readings, job.frame)
