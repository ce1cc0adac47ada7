"""Fitting the blend, and the bar for no fix, on held-out scans."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_app.engine.arrays import Doubles, Floats
from stream_app.engine.model.manifest import Cell, building_numbers
from stream_app.engine.recipes.default.blend import Blend
from trainer.training.recipes.default.minimising import minimised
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
    return Blend(
        building_of_cell=building_numbers(cells),
        alpha_cell_bias=np.zeros(len(cells), np.float32),
        **{name: np.array(weights, np.float32) for name, weights in PRIOR_WEIGHTS.items()},
    )


def with_cell_weights(blend: Blend, trials: Sequence[Trial]) -> Blend:
    """By likelihood, which is what makes floor_confidence mean what it says."""

    def log_loss(weights: Floats) -> Floats:
        results = trial_results(blend._replace(cell_weights=weights), trials)
        return np.asarray(-np.log(results.chance_of_true_cell + TRUE_CELL_FLOOR))

    return blend._replace(cell_weights=minimised(blend.cell_weights, log_loss, CELL_L2))


def with_least_error(
    blend: Blend, fields: Sequence[str], trials: Sequence[Trial], l2: float = PLACE_L2
) -> Blend:
    """Only those of its fields are fitted."""
    starts = [getattr(blend, field) for field in fields]
    ends = np.cumsum([len(start) for start in starts])
    usual_error = trial_results(blend, trials).errors.mean() + 1e-3

    def changed(weights: Floats) -> Blend:
        parts: list[Any] = np.split(weights, ends[:-1])
        return blend._replace(**dict(zip(fields, parts, strict=True)))

    def errors(weights: Floats) -> Floats:
        return np.asarray(trial_results(changed(weights), trials).errors / usual_error)

    return changed(minimised(np.concatenate(starts), errors, l2))


def with_cell_alphas(blend: Blend, trials: Sequence[Trial]) -> Blend:
    blend = with_least_error(blend, ["alpha_cell_bias"], trials, CELL_ALPHA_L2)
    scans = np.bincount(trial_results(blend, trials).cell, minlength=len(blend.alpha_cell_bias))
    blend.alpha_cell_bias[scans < FEWEST_SCANS_FOR_CELL_ALPHA] = 0
    return blend


def least_similarity(trials: Sequence[Trial]) -> float:
    """How like a surveyed scan nearly every scan from inside the site is."""
    similarity = np.concatenate([trial.scored.similarity for trial in whole_scans(trials)])
    return min(MOST_SIMILARITY_ASKED, round(float(np.quantile(similarity, UNLIKE_SHARE)), 3))


def relative_cell_errors(blend: Blend, trials: Sequence[Trial]) -> Doubles:
    """Each cell's error over the site's, held between a half and two."""
    errors, cells = trial_results(blend, trials).errors, len(blend.alpha_cell_bias)
    cell = np.concatenate([trial.truth.cell for trial in trials])
    relative = np.bincount(cell, errors / errors.mean(), cells)
    return np.asarray(
        (relative + PRIOR_SCANS) / (np.bincount(cell, minlength=cells) + PRIOR_SCANS)
    ).clip(0.5, 2)
