"""Readings as sparse matrices, with a row for each scan and a column for each access point."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from stream_app.engine.arrays import Floats, Ints
from stream_app.engine.inputs.readings import Readings

NOT_HEARD_DBM = -105
"""Just under UJIIndoorLoc's faintest reading, so that distances compare with the paper's."""
PRODUCTS_AT_ONCE = 1 << 19
"""Few enough to stay in the processor's cache while the best are picked out."""


def matrix_of(readings: Readings, access_points: int, values: NDArray[Any]) -> sparse.csr_array:
    """`values` has an entry for each reading."""
    indices = readings.columns.astype(np.int32), readings.starts.astype(np.int32)  # For sklearn.
    return sparse.csr_array((values, *indices), (len(readings), access_points))


def unit_rows(readings: Readings, access_points: int, values: Floats) -> sparse.csr_array:
    """With rows of length 1, so that their dot products are cosines."""
    lengths = np.sqrt(np.bincount(readings.rows, np.square(values)))
    return matrix_of(readings, access_points, (values / lengths[readings.rows]).astype(np.float32))


def chances_and_levels(readings: Readings, access_points: int, dbm: Floats) -> sparse.csr_array:
    """1 + i · dBm for each reading, so that one product averages two things over the same entries.

    In a weighted mean of these rows, the real part is the chance of hearing the access point, and
    the imaginary part over the real is its mean level when it is heard.
    """
    return matrix_of(readings, access_points, 1 + 1j * dbm)


def best_matches(
    scans: sparse.csr_array,
    others: sparse.csr_array,
    count: int,
    scored: Callable[[slice, Floats], Floats] = lambda _, products: products,
) -> tuple[Ints, Floats]:
    """For each scan, the others with the greatest dot products, the best first, and those.

    `scored` may adjust the products of a slice of the scans before the best are chosen.
    """
    # It is four times as quick as SciPy's product. Most trainings never need to import it.
    from sklearn.utils.extmath import safe_sparse_dot  # noqa: PLC0415

    columns, step = others.T.tocsr(), max(1, PRODUCTS_AT_ONCE // others.shape[0])
    best = np.zeros((scans.shape[0], min(count, others.shape[0])), np.int64)
    scores = np.zeros(best.shape, scans.dtype)
    for first in range(0, len(best), step):
        rows = slice(first, first + step)
        left = scored(rows, safe_sparse_dot(scans[rows], columns, dense_output=True))
        each = np.arange(len(left))
        for rank in range(best.shape[1]):  # For a few, this is quicker than a partial sort.
            best[rows, rank] = chosen = left.argmax(axis=1)
            scores[rows, rank], left[each, chosen] = left[each, chosen], -np.inf
    return best, scores
