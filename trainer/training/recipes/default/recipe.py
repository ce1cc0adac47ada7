"""The order of the default recipe's steps."""

import math
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from stream_app.engine.model.manifest import building_numbers
from stream_app.engine.recipes.default.blend import Blend
from stream_app.engine.recipes.default.network import Network
from stream_app.engine.recipes.estimator import Learned
from trainer.training.calibration import Allowance
from trainer.training.holdout import FOLDS, Holdout
from trainer.training.job import FittedRecipe, FoldModel, Job
from trainer.training.places import PlaceClusters, spacing_for
from trainer.training.recipes.default import tuning
from trainer.training.recipes.default.edges import beyond_radius_m, edge_log_odds
from trainer.training.recipes.default.network import TrainingPlan, train_network
from trainer.training.recipes.default.radio_map import radio_map_arrays
from trainer.training.recipes.default.tiles import Tiles
from trainer.training.recipes.default.trials import Trial, trials_of, whole_scans
from trainer.training.recipes.default.uncertainty import fit_uncertainty
from trainer.training.record import Curves
from trainer.training.samples import Fold, Samples


class FoldsNeeded(NamedTuple):
    """Cross-validation stops once it has held out this many groups and scans, or at the most."""

    groups: int
    scans: int
    most: int

    def of(self, holdout: Holdout) -> int:
        share = max(self.groups / (holdout.group.max() + 1), self.scans / len(holdout.group))
        return min(self.most, math.ceil(FOLDS * share))


BLEND_FOLDS = FoldsNeeded(groups=20, scans=500, most=3)
"""Its few weights are fitted to mean errors, which settle quickly."""
RADIUS_FOLDS = FoldsNeeded(groups=70, scans=800, most=FOLDS)
"""It hangs on the worst tenth of errors, most of which may come from one or two groups."""
STEPS_OF_ALL_FOLDS = 1.5
"""In times the final network's. With five folds, their scans then err about 4% more."""
RADIUS_STEPS_POWER = 0.05
"""The radius grows by the final network's steps over a fold's, to this power, which is 6% at most.
Its places and direct estimate agree better than a fold's, even on a day when it errs as much."""
MAX_TUNING_SCANS = 3000
"""Over all folds. Every step of fitting the blend goes through them all."""


@dataclass(frozen=True)
class Options:
    """The paper's ideas for future work. `benchmarks.ablation` measures each of them."""

    blend_for_site: bool = True
    blend_for_cell: bool = False
    weigh_by_variance: bool = True
    emphasise_hard_cells: bool = False


DEFAULTS = Options()


def fit(job: Job, options: Options = DEFAULTS) -> FittedRecipe:
    holdout = Holdout.for_survey(job.samples)
    spacing_m = spacing_for(job.samples, holdout.group, job.rng)
    if job.validation is None:
        folds, allowance = holdout.folds(RADIUS_FOLDS.of(holdout), job.rng), holdout.allowance()
        plan = TrainingPlan(f"Training 1/{len(folds) + 1}")
        learned, losses = learn(job, job.samples, spacing_m, plan)
        fold_models = cross_validate(job, folds, spacing_m, learned)
        trials = blend_trials(job, fold_models[: BLEND_FOLDS.of(holdout)])
        blend = tuned_blend(job, trials, options)
        if options.emphasise_hard_cells:
            emphasis = tuning.relative_cell_errors(blend, trials)
            plan = TrainingPlan("Training again", emphasis=emphasis)
            learned, losses = learn(job, job.samples, spacing_m, plan)
    else:
        learned, losses = learn(job, job.samples, spacing_m, TrainingPlan("Training"))
        fold_models, allowance = [(learned, job.validation)], Allowance()
        trials = trials_of(job, learned, job.validation, MAX_TUNING_SCANS)
        blend = tuned_blend(job, trials, options)

    parameters = {"spacing_m": spacing_m, "least_similarity": tuning.least_similarity(trials)}

    def with_arrays(part: Learned, arrays: dict[str, Tensor]) -> Learned:
        added = {name: array.to(job.device) for name, array in arrays.items()}
        return Learned(job.cells, parameters, {**part.arrays, **added})

    blended = [(with_arrays(part, blend.arrays()), scans) for part, scans in fold_models]
    places_xy = learned.arrays["tiles.xy"][learned.arrays["tiles.filled"]].numpy(force=True)
    uncertainty = fit_uncertainty(job, blended, allowance, beyond_radius_m(places_xy))
    uncertainty.radius_weights[0] -= RADIUS_STEPS_POWER * math.log(_share_of_steps(fold_models))
    fitted = blend.arrays() | uncertainty.arrays()
    return FittedRecipe(
        with_arrays(learned, fitted),
        [(with_arrays(part, fitted), scans) for part, scans in fold_models],
        losses,
        job.tuned_on,
        allowance,
    )


def cross_validate(
    job: Job, folds: Sequence[Fold], spacing_m: float, final: Learned
) -> list[FoldModel]:
    share, fold_models = _share_of_steps(folds), []
    for number, fold in enumerate(folds, 2):
        title = f"Training {number}/{len(folds) + 1}"
        plan = TrainingPlan(title, share, as_sure_as=Network.of(final))
        fold_models.append((learn(job, fold.training, spacing_m, plan)[0], fold.held_out))
    return fold_models


def _share_of_steps(folds: Sized) -> float:
    return min(1, STEPS_OF_ALL_FOLDS / len(folds))


def blend_trials(job: Job, fold_models: Sequence[FoldModel]) -> list[Trial]:
    most = MAX_TUNING_SCANS // len(fold_models)
    return [trial for fold in fold_models for trial in trials_of(job, *fold, most)]


def learn(
    job: Job, samples: Samples, spacing_m: float, plan: TrainingPlan
) -> tuple[Learned, Curves]:
    """All but the blend and the uncertainty."""
    places = PlaceClusters.of(samples, spacing_m)
    tiles = Tiles.of(places)
    radio_map = radio_map_arrays(samples.readings, places, tiles, job.access_points)
    edge = edge_log_odds(places.xy, building_numbers(job.cells)[places.cell])
    tables = tiles.arrays(places, len(job.cells)) | radio_map | {"tiles.edge": edge[tiles.places]}
    arrays = {name: torch.from_numpy(table).to(job.device) for name, table in tables.items()}
    network, embeddings, losses = train_network(job, samples, places, plan)
    arrays |= {f"network.{name}": array for name, array in network.state_dict().items()}
    arrays["tiles.embedding"] = embeddings[tiles.places] * arrays["tiles.filled"][:, :, None]
    return Learned(job.cells, {}, arrays), losses


def tuned_blend(job: Job, trials: list[Trial], options: Options) -> Blend:
    blend = tuning.prior_blend(job.cells)
    fitted = ["place_weights", "alpha_bias", "alpha_slope"]
    if not options.weigh_by_variance:
        fitted.remove("alpha_slope")
        blend.alpha_slope[:] = 0
    if options.blend_for_site:
        blend = tuning.with_cell_weights(blend, trials)
        blend = tuning.with_least_error(blend, fitted, whole_scans(trials))
    if options.blend_for_cell:
        blend = tuning.with_cell_alphas(blend, whole_scans(trials))
    return blend
