"""The statistics of positioning errors."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from stream_app.engine.arrays import Doubles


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
