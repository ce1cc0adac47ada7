"""The paper's hybrid, its ablations and its targeted augmentation, and our default."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch

from stream_app.engine.engine import Engine
from stream_app.engine.fixes import fixes_of
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.manifest import cell_numbers
from stream_app.engine.recipes.estimator import Learned
from stream_app.engine.recipes.paper import LEAST_HEARD, WEAKEST_DBM, PaperEstimator
from trainer.scoring.comparison.experiment import Experiment, MethodAnswers
from trainer.training.pipeline import train
from trainer.training.recipes import paper
from trainer.training.samples import Samples

DROPOUT = 0.1
"""The share of readings that the paper's targeted augmentation drops."""
NOISE_ON_THE_SCALE = 0.03
"""The standard deviation of its noise, on the paper's scale of signals."""
NOISE_DB = NOISE_ON_THE_SCALE * -WEAKEST_DBM / (1 - LEAST_HEARD)


def hybrid(experiment: Experiment) -> MethodAnswers:
    return _hybrid(experiment, experiment.fold.training)


def without_other_tasks(experiment: Experiment) -> MethodAnswers:
    """With no classifier there is no filter either. Its cell is its nearest neighbour's."""
    weights = paper.HEAD_WEIGHTS | {"building": 0, "floor": 0}
    return _hybrid(experiment, experiment.fold.training, weights, filters=False)


def without_the_filter(experiment: Experiment) -> MethodAnswers:
    return _hybrid(experiment, experiment.fold.training, filters=False)


def without_neighbours(experiment: Experiment) -> MethodAnswers:
    return _hybrid(experiment, experiment.fold.training, fixed={"alpha": 1})


def targeted(experiment: Experiment) -> MethodAnswers:
    """A cell's scans are tripled: a copy with dropout and noise, and one interpolated in pairs."""
    job, training = experiment.job, experiment.fold.training
    assert experiment.target is not None  # noqa: S101
    rows = np.flatnonzero(training.cell == job.cells.index(experiment.target))
    own, other, rng = training.take(rows), training.take(job.rng.permutation(rows)), job.rng
    kept = own.readings.keep(rng.random(len(own.readings.dbm)) >= DROPOUT)
    noisy = replace(kept, dbm=kept.dbm + rng.normal(0, NOISE_DB, len(kept.dbm)).astype(np.float32))
    toward = rng.random((len(rows), 1), np.float32)
    between = (
        experiment.matrix(own.readings) * (1 - toward) + experiment.matrix(other.readings) * toward
    )
    between = between.tocsr()
    # Back from the paper's scale, on which a low value may lie below the faintest signal.
    dbm = ((1 - (between.data - LEAST_HEARD) / (1 - LEAST_HEARD)) * WEAKEST_DBM).astype(np.float32)
    mixed = Readings(between.indptr.astype(np.int64), between.indices.astype(np.int64), dbm)
    added = [
        replace(own, readings=noisy),
        replace(own, readings=mixed, xy=own.xy + toward * (other.xy - own.xy)),
    ]
    return _hybrid(experiment, Samples.joined([training, *added]))


def default(experiment: Experiment) -> MethodAnswers:
    job = experiment.job
    model = train(
        [experiment.survey], seed=experiment.seed, device=str(job.device), progress=job.progress
    )
    engine = Engine(model, str(job.device))
    columns = engine.access_points.columns(job.access_point_names)
    fixes = engine.locate(experiment.test.renumbered(columns))
    cell = cell_numbers(model.manifest.cells, job.cells)[fixes.cell]
    return MethodAnswers(job.frame.to_metres(fixes.xy), cell)


def _hybrid(
    experiment: Experiment,
    training: Samples,
    weights: Mapping[str, float] = paper.HEAD_WEIGHTS,
    fixed: Mapping[str, float] | None = None,
    *,
    filters: bool = True,
) -> MethodAnswers:
    job, held_out = experiment.job, experiment.fold.held_out
    network, _ = paper.train_network(job, training, held_out, weights)

    def searching(learned: Learned) -> Learned:
        """With every neighbour in one cell, any other cell falls back to the whole site."""
        cell = learned.arrays["references.cell"]
        arrays = {**learned.arrays, "references.cell": cell if filters else torch.zeros_like(cell)}
        return replace(learned, arrays=arrays)

    tuned = paper.tuned(job, searching(paper.with_references(job, network, training)), held_out)
    final = paper.with_references(job, network, Samples.joined([training, held_out]))
    learned = replace(searching(final), parameters={**tuned.parameters, **(fixed or {})})
    fixes = fixes_of(
        PaperEstimator(learned, "exact"), experiment.test, job.frame, with_posterior=True
    )
    if weights["floor"] or fixes.posterior is None:
        return MethodAnswers(fixes.metres, fixes.cell)
    cells = final.arrays["references.cell"].numpy(force=True)
    return MethodAnswers(fixes.metres, cells[fixes.posterior.place[:, 0]])
