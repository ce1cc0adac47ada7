"""Sums, shares and weighted averages over scans, which healing and the gate have in common."""

import numpy as np
from scipy import sparse

from stream_app.engine.arrays import Doubles, Floats, Ints, Mask


def equal_weights(device: Ints) -> Doubles:
    """For each scan, so that each device's add up to one."""
    _, number, counts = np.unique(device, return_inverse=True, return_counts=True)
    return 1 / counts[number]


def weighted_median(values: Doubles | Floats, weights: Doubles) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def ratio(part: Doubles, whole: Doubles) -> Doubles:
    """0 where there is no whole."""
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)


def sums_by(group: Ints, rows: sparse.csr_array) -> sparse.csr_array:
    """A row for each group."""
    return sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group))))) @ rows


def has_any(weights: sparse.csr_array) -> Mask:
    """For each row."""
    return np.asarray(weights.sum(axis=1) > 0)


def column_lengths(matrix: sparse.csr_array) -> Doubles:
    return np.asarray(np.sqrt(matrix.power(2).sum(axis=0)))
