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
from trainer.healing.evidence import ChangeEvidence
from trainer.healing.expectation import hearings
from trainer.healing.weights import column_lengths, has_any, ratio
from trainer.surveys.matrices import NOT_HEARD_DBM, matrix_of

LEAST_CORRELATION = 0.2
"""Between the strengths expected of the old one and those heard of the new."""
AS_GOOD_AS_PEERS = 0.9
"""And at least this, times the correlation that borrowed readings would have, and the share
of the old one's readings that have donors to borrow from."""
LEAST_SCORE = 0.9
"""Out of 2: that correlation, and the cosine between the two access points' neighbours."""
POWER_ERROR_DB = 5
"""A pair that differs from most by less is taken to be like them, since matching errs so much."""
LEAST_VISITED = 0.25
"""The share of either one's older readings that are from visited places. In a corner of its area,
any neighbour would pass for it."""
NEIGHBOUR_COSINE = 0.3
"""Two access points are neighbours if their levels, scan by scan, are at least this alike."""
NEIGHBOUR_POWER = 8
"""Of that cosine, so that the closest neighbours count for most."""


class Replacements(NamedTuple):
    old: Ints
    """Their columns, as are those of the new."""
    new: Ints
    louder_db: Doubles

    @classmethod
    def among(cls, has_left: Mask, has_come: Mask, evidence: ChangeEvidence) -> Self:
        is_visited = _share_among(evidence.pairing.is_visited, evidence) >= LEAST_VISITED
        old, new = np.flatnonzero(has_left & is_visited), np.flatnonzero(has_come & is_visited)
        of_old, of_new = _one_to_one(_scores(old, new, evidence))
        old, new, by_older = old[of_old], new[of_new], evidence.by_older

        # Where it is both expected and heard, since a faint reading is missed more often.
        chance, heard = by_older.chance[:, old], by_older.heard[:, new]
        louder = chance * by_older.strength[:, new] - heard * by_older.expected[:, old]
        louder_db = ratio(louder.sum(axis=0), (chance * heard).sum(axis=0)).round()
        # Access points are replaced by one model, which has one power.
        usual_db = np.median(louder_db).round() if len(old) else 0
        is_usual = np.abs(louder_db - usual_db) < POWER_ERROR_DB
        return cls(old, new, np.where(is_usual, usual_db, louder_db))

    def applied_to(self, readings: Readings, scans: Mask, access_points: int) -> Readings:
        column, louder_db = np.arange(access_points), np.zeros(access_points, np.float32)
        column[self.old], louder_db[self.old] = self.new, self.louder_db
        # A successor that has moved here may have readings from where it was.
        readings = readings.keep(
            ~(scans[readings.rows] & np.isin(readings.columns, np.setdiff1d(self.new, self.old)))
        )
        is_chosen = scans[readings.rows]
        dbm = (readings.dbm + is_chosen * louder_db[readings.columns]).clip(max=-1)
        columns = np.where(is_chosen, column[readings.columns], readings.columns)
        renamed = Readings.normalised(len(readings), readings.rows, columns, dbm, readings.age_s)
        return replace(renamed, ranges=readings.ranges)


def _scores(old: Ints, new: Ints, evidence: ChangeEvidence) -> sparse.csr_array:
    """For the pairs that could be one place's. Several may, so their neighbours decide."""
    by_older = evidence.by_older
    pairs = by_older.cross_correlations(old, new)
    covered = _share_among(has_any(evidence.pairing.donors), evidence)[old[pairs.row]]
    borrowed = covered * evidence.by_peers.correlations[new[pairs.col]]
    least = np.maximum(AS_GOOD_AS_PEERS * borrowed, LEAST_CORRELATION)
    pairs.data *= (pairs.data >= least) & (old[pairs.row] != new[pairs.col])
    pairs.eliminate_zeros()
    before = _neighbours(evidence.older, old, evidence.is_same)
    after = _neighbours(evidence.newer, new, evidence.is_same)
    scores = (pairs + (before.T @ after) * (pairs > 0)).tocoo()
    # Of two that are otherwise equal, the one that is as loud is likelier.
    was = column_lengths(by_older.expected)[old[scores.row]]
    now = column_lengths(by_older.strength)[new[scores.col]]
    scores.data *= 2 * was * now / (was**2 + now**2)
    return scores.tocsr()


def _share_among(scans: Mask, evidence: ChangeEvidence) -> Doubles:
    """Of each access point's older readings, or 1 if it has none."""
    heard = hearings(evidence.older, len(evidence.is_same))
    return 1 - ratio(~scans @ heard, heard.sum(axis=0))


def _neighbours(readings: Readings, columns: Ints, is_same: Mask) -> sparse.csr_array:
    """A unit column for each of those access points, of its closeness to the unchanged ones."""
    levels = matrix_of(readings, len(is_same), (readings.dbm - NOT_HEARD_DBM).clip(min=0))
    levels = _unit_columns(levels)
    cosines = levels[:, np.flatnonzero(is_same)].T @ levels[:, columns]
    return _unit_columns((cosines * (cosines >= NEIGHBOUR_COSINE)).power(NEIGHBOUR_POWER))


def _unit_columns(matrix: sparse.csr_array) -> sparse.csr_array:
    return (matrix * ratio(np.ones(matrix.shape[1]), column_lengths(matrix))).tocsr()


def _one_to_one(scores: sparse.csr_array) -> tuple[Ints, Ints]:
    """The rows and columns of the pairs with the greatest sum."""
    if not scores.nnz:
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    unpaired = sparse.eye_array(scores.shape[0]) * LEAST_SCORE
    choices = sparse.hstack([scores, unpaired], format="csr")
    rows, columns = min_weight_full_bipartite_matching(choices, maximize=True)
    is_paired = columns < scores.shape[1]
    return rows[is_paired], columns[is_paired]
