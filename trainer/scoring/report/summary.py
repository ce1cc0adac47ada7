"""Errors summed up, in the survey's units and in metres."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from stream_app.engine.arrays import Doubles, Ints, Mask
from trainer.scoring.bootstrap import resamplings
from trainer.scoring.errors import Errors
from trainer.scoring.predictions import Outcomes

STATISTICS = ("mean", "median", "rmse", "p75", "p95", "rmse_over_mean")
DRAWS = 500


class Part(BaseModel):
    """Some of the scans, such as a floor's."""

    name: str
    scans: int
    error: Errors
    """In the survey's units."""
    error_m: Errors
    building_accuracy: float
    cell_accuracy: float
    radius_coverage: float | None

    @classmethod
    def of(cls, name: str, outcomes: Outcomes, scans: Mask) -> Self:
        held = outcomes.held[scans & outcomes.located]
        return cls(
            name=name,
            scans=scans.sum(),
            error=Errors.of(outcomes.error[scans]),
            error_m=Errors.of(outcomes.error_m[scans]),
            building_accuracy=outcomes.right_building[scans].mean(),
            cell_accuracy=outcomes.right_cell[scans].mean(),
            radius_coverage=held.mean() if len(held) else None,
        )


def intervals(errors: Doubles, group: Ints) -> dict[str, tuple[float, float]]:
    """Of 95%, with whole spots or walks resampled."""
    draws = [Errors.of(np.repeat(errors, times)) for times in resamplings(group, DRAWS)]
    return {
        name: tuple(np.quantile([getattr(draw, name) for draw in draws], [0.025, 0.975]).tolist())
        for name in STATISTICS
    }
