"""Recognising a new access point that hangs where another did.

The survey's own readings of the old one then serve for the new, and they are sharper than any
that could be borrowed from scans with no labels.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from stream_app.engine.arrays import Doubles, Ints, Mask
from stream_app.engine.inputs.readings import Readings
from trainer.healing.expectation import Expectation, column_lengths
from trainer.healing.witnesses import ratio

LEAST_COSINE = 0.7
"""Between the strengths expected of the old one and those heard of the new."""
AS_GOOD_AS_PEERS = 0.95
"""And at least this, times the cosine that borrowed readings would have."""
LEAST_VISITED = 0.5
"""Of the old one's readings. In a corner of its area, any neighbour would pass for it."""


class Replacements(NamedTuple):
    old: Ints
    """Their columns, as are those of the new."""
    new: Ints
    louder_db: Doubles

    @classmethod
    def among(
        cls,
        has_left: Mask,
        has_come: Mask,
        by_older: Expectation,
        by_peers: Expectation,
        visited: Doubles,
    ) -> Self:
        old, new = np.flatnonzero(has_left & (visited >= LEAST_VISITED)), np.flatnonzero(has_come)
        expected, heard = by_older.expected[:, old], by_older.strength[:, new]
        pairs = (expected.T @ heard).tocoo()
        pairs.data /= column_lengths(expected)[pairs.row] * column_lengths(heard)[pairs.col]
        least = (AS_GOOD_AS_PEERS * by_peers.cosines()[new]).clip(min=LEAST_COSINE)
        pairs.data *= pairs.data >= least[pairs.col]
        of_old, of_new = _one_to_one(pairs.tocsr())
        old, new = old[of_old], new[of_new]

        # Where both are expected and heard, since a faint reading is missed more often.
        chance, heard = by_older.chance[:, old], by_older.heard[:, new]
        louder = chance * by_older.strength[:, new] - heard * by_older.expected[:, old]
        return cls(old, new, ratio(louder.sum(axis=0), (chance * heard).sum(axis=0)))

    def applied_to(self, readings: Readings, scans: Mask, access_points: int) -> Readings:
        column, louder_db = np.arange(access_points), np.zeros(access_points, np.float32)
        column[self.old], louder_db[self.old] = self.new, self.louder_db.round()
        # A successor that has moved here may have readings from where it was.
        readings = readings.keep(
            ~(scans[readings.rows] & np.isin(readings.columns, np.setdiff1d(self.new, self.old)))
        )
        is_chosen = scans[readings.rows]
        dbm = (readings.dbm + is_chosen * louder_db[readings.columns]).clip(max=-1)
        columns = np.where(is_chosen, column[readings.columns], readings.columns)
        renamed = Readings.normalised(len(readings), readings.rows, columns, dbm, readings.age_s)
        return replace(renamed, ranges=readings.ranges)


def _one_to_one(cosines: sparse.csr_array) -> tuple[Ints, Ints]:
    """The rows and columns of the pairs with the greatest sum. One radio has several addresses."""
    cosines.eliminate_zeros()
    if not cosines.nnz:
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    unpaired = sparse.eye_array(cosines.shape[0]) * LEAST_COSINE / 2
    choices = sparse.hstack([cosines, unpaired], format="csr")
    rows, columns = min_weight_full_bipartite_matching(choices, maximize=True)
    is_paired = columns < cosines.shape[1]
    return rows[is_paired], columns[is_paired]
