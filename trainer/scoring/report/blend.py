"""How the error moves with the blend's settings, on the report's own scans."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field

from stream_app.engine.arrays import Floats
from stream_app.engine.fixes import batches, fixes_of
from stream_app.engine.model.files import Model
from stream_app.engine.model.recipe import Recipe
from stream_app.engine.recipes.default.blend import Blend
from stream_app.engine.recipes.default.scorer import SCORES, PlaceScorer
from stream_app.engine.recipes.estimator import Learned
from stream_app.engine.recipes.paper import PaperEstimator
from stream_app.engine.runtime.devices import CPU
from stream_app.engine.runtime.kernels import Runner
from trainer.scoring.errors import ErrorStatistics
from trainer.training.recipes.paper import ALPHA_CHOICES, K_CHOICES
from trainer.training.samples import Samples

MOST_GRID_SCANS = 4000
"""Each is blended again at every point of the grid."""
# The grid reaches well to either side of training's choice: a factor of 1 and a lean of 0.
SHARPNESS_CHOICES = (0.25, 0.5, 1, 2, 4)
LEAN_CHOICES = (-3, -2, -1, 0, 1, 2, 3)
SCORE_FACTORS = (0, 0.5, 1, 2, 4)


class Axis(BaseModel):
    name: str
    meaning: str
    values: list[float]
    chosen: float


class CellChoice(BaseModel):
    """The best point of the grid for one cell, picked in hindsight."""

    cell: str
    scans: int
    row: float
    column: float
    mean_m: float
    chosen_mean_m: float


class BlendReport(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True)

    scans: int
    rows: Axis
    columns: Axis
    grid_m: list[list[ErrorStatistics]]
    cells: list[CellChoice]
    # These two keep the keys that they have in stored reports.
    score_factors: list[float] = Field(serialization_alias="judge_factors")
    mean_error_m_by_score: dict[str, list[float]] = Field(serialization_alias="judges_mean_m")
    """The mean error as each score's weight is multiplied. Empty for the paper's recipe."""


@torch.inference_mode()
def blend_report(model: Model, samples: Samples) -> BlendReport:
    samples = samples.take(np.arange(0, len(samples), -(-len(samples) // MOST_GRID_SCANS)))
    manifest = model.manifest
    arrays = {name: torch.from_numpy(array) for name, array in model.arrays().items()}
    learned = Learned(manifest.cells, manifest.parameters, arrays)
    by_score = {}
    if manifest.recipe is Recipe.PAPER:
        rows, columns, answers = _paper_grid(model, learned, samples)
    else:
        blended = _default_blend(learned, samples)
        rows, columns, answers = _default_grid(blended)
        by_score = {
            score: [
                float(samples.errors(blended(_only(at, factor), 0)).mean())
                for factor in SCORE_FACTORS
            ]
            for at, score in enumerate(SCORES)
        }
    errors = np.array(
        [[samples.errors(answers(row, column)) for column in columns.values] for row in rows.values]
    )
    return BlendReport(
        scans=len(samples),
        rows=rows,
        columns=columns,
        grid_m=[[*map(ErrorStatistics.of, row)] for row in errors],
        cells=[
            _choice(str(manifest.cells[cell]), errors[..., samples.cell == cell], rows, columns)
            for cell in np.unique(samples.cell[samples.cell >= 0])
        ],
        score_factors=[*SCORE_FACTORS] if by_score else [],
        mean_error_m_by_score=by_score,
    )


def _choice(cell: str, errors: Floats, rows: Axis, columns: Axis) -> CellChoice:
    means = errors.mean(axis=2)
    row, column = np.unravel_index(means.argmin(), means.shape)
    return CellChoice(
        cell=cell,
        scans=errors.shape[2],
        row=rows.values[row],
        column=columns.values[column],
        mean_m=means.min(),
        chosen_mean_m=means[rows.values.index(rows.chosen), columns.values.index(columns.chosen)],
    )


def _paper_grid(
    model: Model, learned: Learned, samples: Samples
) -> tuple[Axis, Axis, Callable[[float, float], Floats]]:
    def answers(k: float, alpha: float) -> Floats:
        changed = replace(learned, parameters={**learned.parameters, "k": k, "alpha": alpha})
        return fixes_of(
            PaperEstimator(changed, "exact"), samples.readings, model.manifest.frame
        ).metres

    direct, wknn = answers(1, 1), {float(k): answers(k, 0) for k in K_CHOICES}
    chosen = learned.parameters
    return (
        Axis(name="K", meaning="the number of neighbours", values=[*K_CHOICES], chosen=chosen["k"]),
        Axis(
            name="\N{GREEK SMALL LETTER ALPHA}",
            meaning="the share of the network's direct estimate",
            values=[*ALPHA_CHOICES],
            chosen=chosen["alpha"],
        ),
        lambda k, alpha: wknn[k] + alpha * (direct - wknn[k]),
    )


def _default_blend(
    learned: Learned, samples: Samples
) -> Callable[[Sequence[float], float], Floats]:
    runner = Runner(CPU)
    scorer, blend = PlaceScorer(learned, "exact", runner), Blend.of(learned, runner)
    scored = [scorer.score(scorer.read(batch)) for batch in batches(samples.readings, CPU)]

    def answers(factors: Sequence[float], lean: float) -> Floats:
        changed = blend._replace(
            place_weights=blend.place_weights * np.array(factors, np.float32),
            alpha_bias=blend.alpha_bias + np.float32(lean),
        )
        return np.concatenate([changed.apply(part, runner).xy for part in scored])

    return answers


def _default_grid(
    blended: Callable[[Sequence[float], float], Floats],
) -> tuple[Axis, Axis, Callable[[float, float], Floats]]:
    return (
        Axis(
            name="Sharpness",
            meaning="a factor on the scores' weights, which acts as a smaller K when high",
            values=[*SHARPNESS_CHOICES],
            chosen=1,
        ),
        Axis(
            name="Lean",
            meaning="added to the log odds of the direct estimate's share",
            values=[*LEAN_CHOICES],
            chosen=0,
        ),
        lambda sharpness, lean: blended([sharpness] * len(SCORES), lean),
    )


def _only(score: int, factor: float) -> list[float]:
    return [factor if other == score else 1 for other in range(len(SCORES))]
