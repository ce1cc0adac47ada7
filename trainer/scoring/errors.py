"""The statistics of positioning errors."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from stream_app.engine.arrays import Doubles, Mask
from trainer.scoring.predictions import Predictions


class ErrorStatistics(BaseModel):
    mean: float
    median: float
    rmse: float
    p75: float
    p95: float
    rmse_over_mean: float

    @classmethod
    def of(cls, errors: Doubles) -> Self:
        mean, rmse = errors.mean(), np.sqrt(np.square(errors).mean())
        median, p75, p95 = np.quantile(errors, [0.5, 0.75, 0.95])
        ratio = rmse / mean if mean else 1
        return cls(mean=mean, median=median, rmse=rmse, p75=p75, p95=p95, rmse_over_mean=ratio)


class SubsetScores(BaseModel):
    """Some of the scans, such as a floor's."""

    name: str
    scans: int
    error: ErrorStatistics
    """In the survey's units."""
    error_m: ErrorStatistics
    building_accuracy: float
    cell_accuracy: float
    radius_coverage: float | None

    @classmethod
    def of(cls, name: str, predictions: Predictions, scans: Mask) -> Self:
        is_within = predictions.within_radius[scans & predictions.located]
        return cls(
            name=name,
            scans=scans.sum(),
            error=ErrorStatistics.of(predictions.error[scans]),
            error_m=ErrorStatistics.of(predictions.error_m[scans]),
            building_accuracy=predictions.right_building[scans].mean(),
            cell_accuracy=predictions.right_cell[scans].mean(),
            radius_coverage=is_within.mean() if len(is_within) else None,
        )
