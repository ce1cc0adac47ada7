"""What some newer scans heard, beside what the scans that stand for them say they should have."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from stream_app.engine.arrays import Doubles, Floats, Ints, Mask
from stream_app.engine.inputs.readings import Readings
from trainer.healing.weights import column_lengths, has_any, ratio
from trainer.surveys.matrices import chances_and_levels, matrix_of

UNDER_WEAKEST_DB = 3
"""A scan would have heard what is this far under its weakest reading, and nothing fainter."""


@dataclass(frozen=True)
class Expectation:
    """Its matrices have a row for each newer scan, which is empty if none stands for it.

    A strength is in dB above the least that the scan could hear, so that silence is 0, and a radio
    is not expected to hear what is too faint for it.
    """

    heard: sparse.csr_array
    """1 for each reading."""
    strength: sparse.csr_array
    chance: sparse.csr_array
    expected: sparse.csr_array
    """The strength times the chance."""
    offset_db: Floats
    """How much louder each scan's radio hears the unchanged access points."""

    @classmethod
    def of(
        cls, scans: Readings, weights: sparse.csr_array, others: Readings, is_unchanged: Mask
    ) -> Self:
        count = len(is_unchanged)
        scans = scans.keep(has_any(weights)[scans.rows])
        mean = weights @ chances_and_levels(others, count, others.dbm)
        heard = hearings(scans, count)

        shared = heard.multiply(mean) @ is_unchanged
        own = matrix_of(scans, count, scans.dbm).multiply(mean.real) @ is_unchanged
        offset_db = ratio(own - shared.imag, shared.real).astype(np.float32)

        least_dbm = np.zeros(len(scans), np.float32)
        np.minimum.at(least_dbm, scans.rows, scans.dbm - UNDER_WEAKEST_DB)
        mean = mean.tocoo()
        expected = mean.data.imag + mean.data.real * (offset_db - least_dbm)[mean.row]
        audible = expected > 0
        at = mean.row[audible], mean.col[audible]
        return cls(
            heard,
            matrix_of(scans, count, (scans.dbm - least_dbm[scans.rows]).astype(np.float64)),
            sparse.csr_array((mean.data.real[audible], at), mean.shape),
            sparse.csr_array((expected[audible], at), mean.shape),
            offset_db,
        )

    @property
    def surplus(self) -> sparse.csr_array:
        return (self.strength - self.expected).maximum(0)

    @property
    def deficit(self) -> sparse.csr_array:
        return (self.expected - self.strength).maximum(0)

    def scan_cosines(self) -> Doubles:
        """For each scan, between its strengths and those expected."""
        lengths = column_lengths(self.strength.T) * column_lengths(self.expected.T)
        return ratio((self.strength * self.expected).sum(axis=1), lengths)

    @cached_property
    def correlations(self) -> Doubles:
        """For each access point, between its strengths and those expected.

        It is near 0 for one that is heard alike everywhere.
        """
        every = np.arange(self.heard.shape[1])
        return self._correlations((self.expected * self.strength).sum(axis=0), every, every)

    def cross_correlations(self, expected: Ints, heard: Ints) -> sparse.coo_array:
        """Between what is expected of some access points, and what is heard of others."""
        pairs = (self.expected[:, expected].T @ self.strength[:, heard]).tocoo()
        pairs.data = self._correlations(pairs.data, expected[pairs.row], heard[pairs.col])
        return pairs

    def _correlations(self, products: Doubles, expected: Ints, heard: Ints) -> Doubles:
        """Pearson's, from the sums of products of those columns."""
        scans, sums, squares = max(1, int(has_any(self.heard).sum())), [], []
        for matrix, columns in (self.expected, expected), (self.strength, heard):
            sums.append(matrix.sum(axis=0)[columns])
            squares.append(matrix.power(2).sum(axis=0)[columns] - sums[-1] ** 2 / scans)
        spread = np.sqrt((squares[0] * squares[1]).clip(min=0))
        return ratio(products - sums[0] * sums[1] / scans, spread)


def hearings(readings: Readings, access_points: int) -> sparse.csr_array:
    return matrix_of(readings, access_points, np.ones(len(readings.dbm)))


def is_heard(readings: Readings, access_points: int) -> Mask:
    return np.bincount(readings.columns, minlength=access_points) > 0
