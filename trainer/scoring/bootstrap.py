"""The cluster bootstrap: whole spots or walks are resampled, since their scans err together."""

from collections.abc import Iterator

import numpy as np

from stream_app.engine.arrays import Doubles, Ints
from trainer.scoring.errors import ErrorStatistics

DRAWS = 1000
"""For the gate, whose verdict must hardly depend on the draws."""
INTERVAL_DRAWS = 500
"""Fewer for a report's intervals, since each draw sorts every error."""


def resamplings(group: Ints, draws: int = DRAWS) -> Iterator[Ints]:
    """For each draw, how many times it takes each scan."""
    groups, group = np.unique(group, return_inverse=True)
    rng = np.random.default_rng(0)
    for _ in range(draws):
        yield np.bincount(rng.integers(len(groups), size=len(groups)), minlength=len(groups))[group]


def resampled_means(values: Doubles, group: Ints) -> Doubles:
    return np.array([np.average(values, weights=times) for times in resamplings(group)])


def intervals(errors: Doubles, group: Ints) -> dict[str, tuple[float, float]]:
    """Of 95%, with whole spots or walks resampled."""
    draws = [
        ErrorStatistics.of(np.repeat(errors, times)) for times in resamplings(group, INTERVAL_DRAWS)
    ]
    return {
        name: tuple(np.quantile([getattr(draw, name) for draw in draws], [0.025, 0.975]).tolist())
        for name in ErrorStatistics.model_fields
    }
