"""Readings as sparse matrices, with a row for each scan and a column for each access point."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from stream_app.engine.arrays import Floats
from stream_app.engine.inputs.readings import Readings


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
