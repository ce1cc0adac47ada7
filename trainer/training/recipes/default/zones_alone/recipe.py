"""The order of the steps for zones alone. The network and its training are the default recipe's."""

import numpy as np
import torch

from stream_app.engine.recipes.estimator import Learned
from trainer.training.job import FittedRecipe, Job
from trainer.training.places import PlaceClusters
from trainer.training.recipes.default.network import TrainingPlan, train_network
from trainer.training.recipes.default.zones_alone import tuning
from trainer.training.recipes.default.zones_alone.zone_map import zone_map_arrays
from trainer.training.record import Curves
from trainer.training.samples import Samples
from trainer.training.zone_holdout import ZoneHoldout


def fit(job: Job) -> FittedRecipe:
    if job.validation is None:
        holdout = ZoneHoldout.for_survey(job.samples)
        folds, grouping = holdout.folds(job.rng), holdout.grouping
        titles = [f"Training {done + 1}/{len(folds) + 1}" for done in range(len(folds) + 1)]
        fold_models = [
            (learn(job, fold.training, title)[0], fold.held_out)
            for fold, title in zip(folds, titles, strict=False)
        ]
        learned, losses = learn(job, job.samples, titles[-1])
    else:
        learned, losses = learn(job, job.samples, "Training")
        fold_models, grouping = [(learned, job.validation)], None

    weights, bar = tuning.fit_weights_and_bar(job, fold_models, grouping)

    def tuned(part: Learned) -> Learned:
        arrays = {**part.arrays, "blend.weights": weights.to(job.device)}
        return Learned(job.cells, {"most_unfamiliarity": bar}, arrays)

    fold_models = [(tuned(part), scans) for part, scans in fold_models]
    return FittedRecipe(tuned(learned), fold_models, losses, grouping or job.tuned_on)


def learn(job: Job, samples: Samples, title: str) -> tuple[Learned, Curves]:
    """All but the blend and the bar for no fix."""
    places = PlaceClusters.of_zones(samples)
    tables = zone_map_arrays(samples.readings, places, job.access_points) | {
        "places.cell": places.cell,
        "places.zone": samples.zone[places.scans[places.starts[:-1]]],
        "places.scans": places.counts.astype(np.float32),
    }
    arrays = {name: torch.from_numpy(table).to(job.device) for name, table in tables.items()}
    plan = TrainingPlan(title)
    network, arrays["places.embedding"], losses = train_network(job, samples, places, plan)
    arrays |= {f"network.{name}": array for name, array in network.state_dict().items()}
    return Learned(job.cells, {}, arrays), losses
