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
from stream_app.engine.recipes.paper import WEAKEST_DBM, PaperEstimator
from trainer.scoring.comparison.experiment import Answers, Contest
from trainer.training.pipeline import train
from trainer.training.recipes import paper
from trainer.training.samples import Samples

DROPOUT, NOISE_ON_THE_SCALE = 0.1, 0.03
NOISE_DB = NOISE_ON_THE_SCALE * -WEAKEST_DBM / 0.75


def hybrid(contest: Contest) -> Answers:
    return _hybrid(contest, contest.fold.training)


def without_other_tasks(contest: Contest) -> Answers:
    """With no classifier there is no filter either. Its cell is its nearest neighbour's."""
    weights = paper.HEAD_WEIGHTS | {"building": 0, "floor": 0}
    return _hybrid(contest, contest.fold.training, weights, filters=False)


def without_the_filter(contest: Contest) -> Answers:
    return _hybrid(contest, contest.fold.training, filters=False)


def without_neighbours(contest: Contest) -> Answers:
    return _hybrid(contest, contest.fold.training, fixed={"alpha": 1})


def targeted(contest: Contest) -> Answers:
    """A cell's scans are tripled: a copy with dropout and noise, and one interpolated in pairs."""
    job, training = contest.job, contest.fold.training
    assert contest.target is not None  # noqa: S101
    rows = np.flatnonzero(training.cell == job.cells.index(contest.target))
    own, other, rng = training.take(rows), training.take(job.rng.permutation(rows)), job.rng
    kept = own.readings.keep(rng.random(len(own.readings.dbm)) >= DROPOUT)
    noisy = replace(kept, dbm=kept.dbm + rng.normal(0, NOISE_DB, len(kept.dbm)).astype(np.float32))
    toward = rng.random((len(rows), 1), np.float32)
    between = contest.matrix(own.readings) * (1 - toward) + contest.matrix(other.readings) * toward
    between = between.tocsr()
    # Back from the paper's scale, on which values under 0.25 lie below the faintest signal.
    dbm = ((1 - (between.data - 0.25) / 0.75) * WEAKEST_DBM).astype(np.float32)
    mixed = Readings(between.indptr.astype(np.int64), between.indices.astype(np.int64), dbm)
    added = [
        replace(own, readings=noisy),
        replace(own, readings=mixed, xy=own.xy + toward * (other.xy - own.xy)),
    ]
    return _hybrid(contest, Samples.joined([training, *added]))


def default(contest: Contest) -> Answers:
    job = contest.job
    model = train(
        [contest.survey], seed=contest.seed, device=str(job.device), progress=job.progress
    )
    engine = Engine(model, str(job.device))
    columns = engine.access_points.columns(job.access_point_names)
    fixes = engine.locate(contest.test.renumbered(columns))
    cell = cell_numbers(model.manifest.cells, job.cells)[fixes.cell]
    return Answers(job.frame.to_metres(fixes.xy), cell)


def _hybrid(
    contest: Contest,
    training: Samples,
    weights: Mapping[str, float] = paper.HEAD_WEIGHTS,
    fixed: Mapping[str, float] | None = None,
    *,
    filters: bool = True,
) -> Answers:
    job, held_out = contest.job, contest.fold.held_out
    network, _ = paper.train_network(job, training, held_out, weights)

    def searching(learned: Learned) -> Learned:
        """With every neighbour in one cell, any other cell falls back to the whole site."""
        cell = learned.arrays["references.cell"]
        arrays = {**learned.arrays, "references.cell": cell if filters else torch.zeros_like(cell)}
        return replace(learned, arrays=arrays)

    tuned = paper.tuned(job, searching(paper.with_references(job, network, training)), held_out)
    final = paper.with_references(job, network, Samples.joined([training, held_out]))
    learned = replace(searching(final), parameters={**tuned.parameters, **(fixed or {})})
    fixes = fixes_of(PaperEstimator(learned, "exact"), contest.test, job.frame, with_beliefs=True)
    if weights["floor"] or fixes.beliefs is None:
        return Answers(fixes.metres, fixes.cell)
    cells = final.arrays["references.cell"].numpy(force=True)
    return Answers(fixes.metres, cells[fixes.beliefs.place[:, 0]])
