"""Errors summed up, in the survey's units and in metres."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from stream_app.engine.arrays import Doubles, Ints, Mask
from trainer.scoring.bootstrap import resamplings
from trainer.scoring.errors import ErrorStatistics
from trainer.scoring.predictions import Predictions

STATISTICS = ("mean", "median", "rmse", "p75", "p95", "rmse_over_mean")
DRAWS = 500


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


def intervals(errors: Doubles, group: Ints) -> dict[str, tuple[float, float]]:
    """Of 95%, with whole spots or walks resampled."""
    draws = [ErrorStatistics.of(np.repeat(errors, times)) for times in resamplings(group, DRAWS)]
    return {
        name: tuple(np.quantile([getattr(draw, name) for draw in draws], [0.025, 0.975]).tolist())
        for name in STATISTICS
    }
