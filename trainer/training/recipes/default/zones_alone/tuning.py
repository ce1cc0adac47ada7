"""Fitting the blend of zones' scores, and the bars for no fix, on held-out scans."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from stream_app.engine.inputs.tensors import ReadingTensors
from stream_app.engine.recipes.default.zones_alone.estimator import (
    ZoneEstimator,
    ZoneScorer,
    blended,
)
from trainer.training.job import FoldModel, Job
from trainer.training.recipes.default.augmentation import aged
from trainer.training.recipes.default.minimising import minimise
from trainer.training.recipes.default.tuning import similarity_bar
from trainer.training.samples import Samples

PRIOR_WEIGHTS = (0.3, 1.0, 1.6, 0.4)
WEIGHTS_L2 = 100.0
TRUE_ZONE_FLOOR = 0.02
UNFAMILIAR_SHARE = 0.02


def fit_blend(
    job: Job, fold_models: Sequence[FoldModel], *, is_flattering: bool
) -> tuple[Tensor, float]:
    parts = []
    with torch.no_grad():
        for learned, held_out in fold_models:
            scorer = ZoneScorer(learned)
            cell, zone = (learned.arrays[f"places.{name}"].cpu() for name in ("cell", "zone"))
            for truth, batch in _trials(job, held_out):
                places, scores, similarity = (field.cpu() for field in scorer.score(batch))
                is_true = cell[places] == torch.from_numpy(truth.cell)[:, None]
                is_true &= zone[places] == torch.from_numpy(truth.zone)[:, None]
                parts.append((scores, is_true, similarity))
    scores, is_true, similarity = (torch.cat(field) for field in zip(*parts, strict=True))
    weights = nn.Parameter(torch.tensor(PRIOR_WEIGHTS), requires_grad=False)

    def log_loss() -> Tensor:
        return -((blended(scores, weights) * is_true).sum(dim=1) + TRUE_ZONE_FLOOR).log()

    minimise([weights], log_loss, WEIGHTS_L2)
    return weights.detach(), similarity_bar(similarity)


@torch.no_grad()
def most_unfamiliarity(job: Job, fold_models: Sequence[FoldModel]) -> float:
    found = []
    for learned, held_out in fold_models:
        estimator = ZoneEstimator(learned)
        found += [estimator.assess(one, one)[2].unfamiliarity for _, one in _trials(job, held_out)]
    return round(float(torch.cat(found).quantile(1 - UNFAMILIAR_SHARE)) + 2, 3)


def _trials(job: Job, held_out: Samples) -> Iterator[tuple[Samples, ReadingTensors]]:
    for readings in held_out.readings, aged(held_out.readings, job.access_points, job.rng):
        yield from replace(held_out, readings=readings).answerable().batches(job.device)
