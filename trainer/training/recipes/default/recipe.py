"""The order of the default recipe's steps."""

import math
from dataclasses import dataclass

import torch

from stream_app.engine.arrays import Doubles
from stream_app.engine.recipes.default.blend import Blend
from stream_app.engine.recipes.estimator import Learned
from trainer.training.holdout import FOLDS, Holdout
from trainer.training.job import FittedRecipe, Job
from trainer.training.places import PlaceClusters, spacing_for
from trainer.training.recipes.default import tuning
from trainer.training.recipes.default.network import train_network
from trainer.training.recipes.default.radio_map import radio_map_arrays
from trainer.training.recipes.default.tiles import Tiles
from trainer.training.recipes.default.trials import Trial, trials_of, whole_scans
from trainer.training.record import Curves
from trainer.training.samples import Samples

# The blend has about twenty weights, which this many held-out walks or spots, and scans, can fit.
ENOUGH_HELD_OUT_GROUPS = 20
ENOUGH_HELD_OUT_SCANS = 500
MAX_FOLDS = 3
"""Each fold trains a whole network, so this bounds the time at four times that of one."""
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
        fold_models, trials = cross_validate(job, holdout, spacing_m)
        blend = tuned_blend(job, trials, options, holdout.off_spot_m())
        emphasis = (
            tuning.relative_cell_errors(blend, trials) if options.emphasise_hard_cells else None
        )
        learned, losses = learn(job, job.samples, spacing_m, "Training", emphasis)
    else:
        learned, losses = learn(job, job.samples, spacing_m, "Training")
        fold_models = [(learned, job.validation)]
        trials = trials_of(job, learned, job.validation, MAX_TUNING_SCANS)
        blend = tuned_blend(job, trials, options)

    parameters = {"spacing_m": spacing_m, "least_similarity": tuning.least_similarity(trials)}
    weights = {name: array.to(job.device) for name, array in blend.arrays().items()}

    def with_blend(part: Learned) -> Learned:
        return Learned(job.cells, parameters, {**part.arrays, **weights})

    return FittedRecipe(
        with_blend(learned), [(with_blend(part), scans) for part, scans in fold_models], losses
    )


def cross_validate(
    job: Job, holdout: Holdout, spacing_m: float
) -> tuple[list[tuple[Learned, Samples]], list[Trial]]:
    """Grouped five-fold cross-validation, which stops once enough scans have been held out."""
    groups, scans = holdout.group.max() + 1, len(holdout.group)
    share = max(ENOUGH_HELD_OUT_GROUPS / groups, ENOUGH_HELD_OUT_SCANS / scans)
    folds = holdout.folds(min(MAX_FOLDS, math.ceil(FOLDS * share)), job.rng)
    fold_models, trials = [], []
    for number, fold in enumerate(folds, 1):
        learned, _ = learn(job, fold.training, spacing_m, f"Tuning {number}/{len(folds)}")
        fold_models.append((learned, fold.held_out))
        trials += trials_of(job, learned, fold.held_out, MAX_TUNING_SCANS // len(folds))
    return fold_models, trials


def learn(
    job: Job, samples: Samples, spacing_m: float, title: str, emphasis: Doubles | None = None
) -> tuple[Learned, Curves]:
    """All but the blend."""
    places = PlaceClusters.of(samples, spacing_m)
    tiles = Tiles.of(places)
    radio_map = radio_map_arrays(samples.readings, places, tiles, job.access_points)
    arrays = {
        name: torch.from_numpy(table).to(job.device)
        for name, table in (tiles.arrays(places) | radio_map).items()
    }
    network, embeddings, losses = train_network(job, samples, places, emphasis, title)
    arrays |= {f"network.{name}": array for name, array in network.state_dict().items()}
    arrays["tiles.embedding"] = embeddings[tiles.places] * arrays["tiles.filled"][:, :, None]
    return Learned(job.cells, {}, arrays), losses


def tuned_blend(job: Job, trials: list[Trial], options: Options, off_spot_m: float = 0) -> Blend:
    blend = tuning.prior_blend(job.cells)
    fitted = [blend.place_weights, blend.alpha_bias, blend.alpha_slope]
    if not options.weigh_by_variance:
        fitted.pop().zero_()
    if options.blend_for_site:
        tuning.fit_cell_weights(blend, trials)
        tuning.fit_to_least_error(blend, fitted, whole_scans(trials))
    if options.blend_for_cell:
        tuning.fit_cell_alphas(blend, whole_scans(trials))
    tuning.fit_radius(blend, trials, off_spot_m)
    return blend
