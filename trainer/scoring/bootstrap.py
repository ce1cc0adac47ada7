"""Resampling whole groups of scans, since those of one spot or walk err together."""

from collections.abc import Iterator

import numpy as np

from stream_app.engine.arrays import Doubles, Ints

DRAWS = 1000


def resamplings(group: Ints, draws: int = DRAWS) -> Iterator[Ints]:
    """For each draw, how many times it takes each scan."""
    groups, group = np.unique(group, return_inverse=True)
    rng = np.random.default_rng(0)
    for _ in range(draws):
        yield np.bincount(rng.integers(len(groups), size=len(groups)), minlength=len(groups))[group]


def resampled_means(values: Doubles, group: Ints) -> Doubles:
    return np.array([np.average(values, weights=times) for times in resamplings(group)])
