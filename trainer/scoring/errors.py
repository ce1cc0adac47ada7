"""The statistics of positioning errors."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from stream_app.engine.arrays import Doubles, Mask
from trainer.scoring.predictions import Predictions

FINE_BELOW_M = 2
"""Under this, a tenth of a metre is over 5% of a length."""


class ErrorStatistics(BaseModel):
    """Of no errors, each is NaN, which JSON has as null."""

    mean: float
    median: float
    rmse: float
    p75: float
    p95: float
    rmse_over_mean: float

    @classmethod
    def of(cls, errors: Doubles) -> Self:
        if len(errors) == 0:
            return cls(**dict.fromkeys(cls.model_fields, np.nan))
        mean, rmse = errors.mean(), np.sqrt(np.square(errors).mean())
        median, p75, p95 = np.quantile(errors, [0.5, 0.75, 0.95])
        ratio = rmse / mean if mean else 1
        return cls(mean=mean, median=median, rmse=rmse, p75=p75, p95=p95, rmse_over_mean=ratio)


class SubsetScores(BaseModel):
    """Some of the scans, such as a floor's."""

    name: str
    scans: int
    no_fix: int
    scored: int
    """Those that hear two known access points, which the errors and accuracies are of."""
    error: ErrorStatistics
    """In the survey's units."""
    error_m: ErrorStatistics
    building_accuracy: float | None
    cell_accuracy: float | None
    radius_coverage: float | None

    @classmethod
    def of(cls, name: str, predictions: Predictions, scans: Mask) -> Self:
        scored, located = scans & predictions.scored, scans & predictions.located
        return cls(
            name=name,
            scans=scans.sum(),
            no_fix=scans.sum() - located.sum(),
            scored=scored.sum(),
            error=ErrorStatistics.of(predictions.error[scored]),
            error_m=ErrorStatistics.of(predictions.error_m[scored]),
            building_accuracy=mean_of(predictions.right_building[scored]),
            cell_accuracy=mean_of(predictions.right_cell[scored]),
            radius_coverage=mean_of(predictions.within_radius[located]),
        )


class CellScores(SubsetScores):
    building: str
    floor: int


def mean_of(values: Doubles | Mask) -> float | None:
    return float(values.mean()) if len(values) else None


def in_metres(length_m: float, typical_m: float | None = None) -> str:
    """With a second decimal where it says something of this length, or of those beside it."""
    return f"{length_m:,.{2 if abs(typical_m or length_m) < FINE_BELOW_M else 1}f}"
