"""Fitting the blend, and the bar for no fix, on held-out scans."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from stream_app.engine.arrays import Doubles
from stream_app.engine.model.manifest import Cell, building_numbers
from stream_app.engine.recipes.default.blend import Blend
from trainer.training.recipes.default.minimising import minimise
from trainer.training.recipes.default.trials import Trial, trial_results, whole_scans

PRIOR_WEIGHTS = {
    "cell_weights": (0.3, 0.05, 0.6, 0.6, 0.4, 1.0),
    "place_weights": (0.6, 1.0, 1.0, 3.6, 0.2, 1.0),
    "alpha_bias": (0.0,),
    "alpha_slope": (1.2,),
}
"""Fitting starts here, and is drawn back here. They were set on the public surveys."""
CELL_L2 = 100.0
"""On the weights that choose the cell, beside their log loss."""
PLACE_L2 = 30.0
"""On the places' weights and alpha, beside errors in units of the mean error."""
CELL_ALPHA_L2 = 10.0
"""On each cell's own alpha, beside the same errors."""
FEWEST_SCANS_FOR_CELL_ALPHA = 100
"""A cell with fewer held-out scans keeps the site's alpha."""
PRIOR_SCANS = 10
"""Imaginary scans with the site's error, so that a small cell does not seem hard by chance."""
TRUE_CELL_FLOOR = 1e-3
"""Added to the chance of the true cell, so that one mislabelled scan has a bounded loss."""
UNLIKE_SHARE = 0.02
"""The share of the site's own scans that may count as like no surveyed scan."""
MOST_SIMILARITY_ASKED = 0.48
"""A cosine. The bar is never higher,
since later scans are less like the survey than held-out ones."""


def prior_blend(cells: Sequence[Cell]) -> Blend:
    blend = Blend(len(cells)).requires_grad_(requires_grad=False)
    blend.building_of_cell = torch.from_numpy(building_numbers(cells))
    for name, weights in PRIOR_WEIGHTS.items():
        blend.get_parameter(name).copy_(torch.tensor(weights))
    return blend


def fit_cell_weights(blend: Blend, trials: Sequence[Trial]) -> None:
    """By likelihood, which is what makes floor_confidence mean what it says."""

    def log_loss() -> Tensor:
        return -(trial_results(blend, trials).chance_of_true_cell + TRUE_CELL_FLOOR).log()

    minimise([blend.cell_weights], log_loss, CELL_L2)


def fit_to_least_error(
    blend: Blend, parameters: list[nn.Parameter], trials: Sequence[Trial], l2: float = PLACE_L2
) -> None:
    usual_error = float(trial_results(blend, trials).errors.mean()) + 1e-3
    minimise(parameters, lambda: trial_results(blend, trials).errors / usual_error, l2)


def fit_cell_alphas(blend: Blend, trials: Sequence[Trial]) -> None:
    fit_to_least_error(blend, [blend.alpha_cell_bias], trials, CELL_ALPHA_L2)
    scans = torch.bincount(trial_results(blend, trials).cell, minlength=len(blend.alpha_cell_bias))
    blend.alpha_cell_bias[scans < FEWEST_SCANS_FOR_CELL_ALPHA] = 0


def least_similarity(trials: Sequence[Trial]) -> float:
    """How like a surveyed scan nearly every scan from inside the site is."""
    similarity = torch.cat([trial.scored.similarity for trial in whole_scans(trials)])
    return min(MOST_SIMILARITY_ASKED, round(float(similarity.quantile(UNLIKE_SHARE)), 3))


def relative_cell_errors(blend: Blend, trials: Sequence[Trial]) -> Doubles:
    """Each cell's error over the site's, held between a half and two."""
    errors, cells = trial_results(blend, trials).errors.numpy(), len(blend.alpha_cell_bias)
    cell = torch.cat([trial.cell for trial in trials]).numpy()
    relative = np.bincount(cell, errors / errors.mean(), cells)
    return np.asarray(
        (relative + PRIOR_SCANS) / (np.bincount(cell, minlength=cells) + PRIOR_SCANS)
    ).clip(0.5, 2)
