"""The paper's recipe: its loss, optimiser, choice of checkpoint, and search for K and alpha."""

import copy
import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, smooth_l1_loss

from stream_app.engine.engine import estimate_all
from stream_app.engine.estimator import Batch, Estimates, Learned
from stream_app.engine.paper import PaperEstimator, PaperNetwork
from trainer.calibration import conformal_factor
from trainer.holdout import Holdout
from trainer.recipes.job import Fit, Job
from trainer.samples import Samples

EPOCHS = 25
BATCH_SIZE = 512
LEARNING_RATE = 8e-4
WEIGHT_DECAY = 1e-4
LABEL_SMOOTHING = 0.05
SMOOTH_L1_BETA = 0.02
BUILDING_WEIGHT, FLOOR_WEIGHT, COORDINATE_WEIGHT = 0.4, 0.8, 12.0
K_CHOICES = (3, 5, 7, 9, 11)
ALPHA_CHOICES = (0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3)

SMALLEST_SPREAD_M = 0.5


def fit(job: Job) -> Fit:
    training, tuning = job.samples, job.validation
    if tuning is None:
        ((training, tuning),) = Holdout.by_spot(job.samples).folds(1, job.rng)
    network = _train(job, training, tuning)
    learned = _tune(job, _with_references(job, network, training), tuning)
    estimates = _estimate(job, learned, tuning)
    if job.validation is None:
        # Once the choices are made, the held-out scans can be neighbours too.
        learned = replace(
            _with_references(job, network, job.samples), parameters=learned.parameters
        )
    return Fit(learned, tuning.errors(estimates.xy.numpy()), estimates.cell.numpy() == tuning.cell)


def _train(job: Job, training: Samples, tuning: Samples) -> PaperNetwork:
    network = PaperNetwork(job.access_points, job.cells)
    network.corner = torch.from_numpy(training.xy.min(axis=0))
    network.span = torch.from_numpy(np.ptp(training.xy, axis=0)).clamp(min=1)
    network.to(job.device)
    optimiser = torch.optim.AdamW(
        network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True
    )
    best_error, best = math.inf, network
    for _ in job.progress(range(EPOCHS), "Training"):
        network.train()
        # Even batches, since batch normalisation cannot take a last batch of one scan.
        order = job.rng.permutation(len(training))
        for scans in np.array_split(order, math.ceil(len(order) / BATCH_SIZE)):
            optimiser.zero_grad()
            _loss(network, training.take(scans), job.device).backward()
            optimiser.step()
        _, direct = _forward(network, tuning, job.device)
        if (error := float(tuning.errors(direct.numpy(force=True)).mean())) < best_error:
            best_error, best = error, copy.deepcopy(network)
    return best


def _loss(network: PaperNetwork, samples: Samples, device: torch.device) -> Tensor:
    heads = network(Batch.of(samples.readings, device))
    cell, xy = torch.from_numpy(samples.cell).to(device), torch.from_numpy(samples.xy).to(device)
    building, floor = network.building_of_cell[cell], network.floor_of_cell[cell]
    unit_xy = (xy - network.corner) / network.span
    return (
        BUILDING_WEIGHT * cross_entropy(heads.building, building, label_smoothing=LABEL_SMOOTHING)
        + FLOOR_WEIGHT * cross_entropy(heads.floor, floor, label_smoothing=LABEL_SMOOTHING)
        + COORDINATE_WEIGHT * smooth_l1_loss(heads.unit_xy, unit_xy, beta=SMOOTH_L1_BETA)
    )


@torch.no_grad()
def _forward(
    network: PaperNetwork, samples: Samples, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Each scan's embedding and direct estimate."""
    network.eval()
    parts = [network(Batch.of(part, device)) for part in samples.readings.split(4096)]
    embeddings = torch.cat([heads.embedding for heads in parts])
    return embeddings, torch.cat([network.metres(heads) for heads in parts])


def _with_references(job: Job, network: PaperNetwork, samples: Samples) -> Learned:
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


def _tune(job: Job, learned: Learned, tuning: Samples) -> Learned:
    # With these, the estimator's radius is the bare spread of the neighbours.
    spread_only = {"radius_m": 0.0, "radius_per_spread": 1.0}

    def estimates_with(k: int, alpha: float) -> Estimates:
        parameters = {"k": k, "alpha": alpha, **spread_only}
        return _estimate(job, replace(learned, parameters=parameters), tuning)

    direct = estimates_with(1, alpha=1).xy
    errors = {}
    for k in K_CHOICES:
        wknn = estimates_with(k, alpha=0).xy
        for alpha in ALPHA_CHOICES:
            errors[k, alpha] = tuning.errors(torch.lerp(wknn, direct, alpha).numpy()).mean()
    k, alpha = min(errors, key=errors.__getitem__)

    chosen = estimates_with(k, alpha)
    spread = chosen.radius.numpy()
    typical = max(float(np.median(spread)), SMALLEST_SPREAD_M)
    factor = conformal_factor(tuning.errors(chosen.xy.numpy()), typical + spread)
    radius = {"radius_m": factor * typical, "radius_per_spread": factor}
    return replace(learned, parameters={"k": k, "alpha": alpha, **radius})


def _estimate(job: Job, learned: Learned, samples: Samples) -> Estimates:
    return estimate_all(PaperEstimator(learned, "exact"), samples.readings, job.device)[0]
