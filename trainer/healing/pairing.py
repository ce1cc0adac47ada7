"""Which older and newer scans were taken at one place, by their labels or by their signals."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from stream_app.engine.arrays import Doubles, Floats, Ints, Mask, starts_of
from stream_app.engine.inputs.readings import Readings
from trainer.healing.observers import Observers
from trainer.healing.weights import equal_weights, has_any, ratio, sums_by, weighted_median
from trainer.surveys.matrices import NOT_HEARD_DBM, best_matches, unit_rows

NEAREST_SPOTS = 8
"""That stand for a point, so that no one scan's noise is copied."""
REACH_M = 8.0
"""A scan from further off than this hears other access points."""
SOFTNESS_M = 1.5
"""Added in quadrature to a spot's distance, so that one on the very point does not take all."""
MATCHES = 5
"""The scans that stand for one that sounds like them."""
FEWEST_READINGS = 3
"""Of unchanged access points. With fewer, a scan matches too many places."""
LEAST_KEPT = 1 / 3
"""Unless they are this share of its readings, since it is then where little is heard."""
LEAST_SIMILARITY = 0.6
"""Times the usual one. A scan that matches less is from beyond the survey, or is false."""
SAME_DAY = 0.8
"""Times its similarity, so that a peer is from another day wherever there is one."""


class Pairing(NamedTuple):
    """Weights that add up to 1 in each row, or to 0 for a scan with no counterpart."""

    donors: sparse.csr_array
    """For each older scan, on newer ones."""
    matches: sparse.csr_array
    """For each newer scan, on older ones."""
    peers: sparse.csr_array
    """For each newer scan, on other newer ones."""
    is_visited: Mask
    """For each older scan: some newer scan was near it, even if too few were to be its donors."""
    is_by_labels: bool = False


class OlderPoints(NamedTuple):
    """Where the older scans were taken."""

    points: Doubles
    around: sparse.csr_array
    """For each of those scans, weights on a scan from each of the spots around it."""

    @classmethod
    def of(cls, points: Doubles) -> Self:
        return cls(points, _nearby(points, points, np.random.default_rng(0)))


def by_labels(older: Doubles, newer: Doubles, rng: np.random.Generator) -> Pairing:
    donors, matches = _nearby(older, newer, rng), _nearby(newer, older, rng)
    return Pairing(donors, matches, _nearby(newer, newer, rng), has_any(donors), is_by_labels=True)


def by_signals(
    older: sparse.csr_array, taken: OlderPoints, newer: sparse.csr_array, observers: Observers
) -> Pairing:
    """From `signatures`. A newer scan is given no coordinates: it only lies among older ones."""
    points, around = taken
    match, similarity = best_matches(newer, older, MATCHES)
    is_matched = is_like_the_usual(similarity[:, 0], observers.device)
    matches = _weights(match, is_matched[:, None] * (similarity > 0), len(points))

    # A scan that sounds like many would be everyone's donor, so its usual similarity is taken off:
    # cross-domain similarity local scaling (Conneau et al., 2018).
    hubness = np.where(is_matched, similarity.mean(axis=1) / 2, np.inf).astype(np.float32)
    donor, score = best_matches(older, newer, MATCHES, lambda _, cosines: cosines - hubness)
    apart_m = np.linalg.norm(points[match[donor, 0]] - points[:, None], axis=2)
    donors = _weights(donor, (score > 0) & (apart_m <= REACH_M), newer.shape[0])
    # A surveyed scan's own noise picks its donors, so it shares those of the spots around it.
    donors = around @ donors
    devices = (sums_by(observers.device, donors.T) > 0).sum(axis=0)
    donors = _normalised(donors * (devices >= observers.fewest_devices)[:, None])
    is_visited = around @ has_any(matches.T) > 0
    return Pairing(donors, matches, _peers(newer, observers), is_visited)


def _peers(scans: sparse.csr_array, observers: Observers) -> sparse.csr_array:
    """They are other devices', unless there is only one."""
    device, day = observers.device, observers.day
    if observers.fewest_devices == 1:
        device = np.arange(len(device))

    def of_others(rows: slice, cosines: Floats) -> Floats:
        of_day = np.where(day[rows, None] == day, np.float32(SAME_DAY), np.float32(1))
        return np.where(device[rows, None] == device, 0, cosines * of_day)

    peer, similarity = best_matches(scans, scans, MATCHES, of_others)
    return _weights(peer, similarity > 0, len(device))


def signatures(readings: Readings, is_unchanged: Mask) -> sparse.csr_array:
    """Rows whose dot products are the scans' similarities: cosines between squared levels."""
    kept = readings.keep(is_unchanged[readings.columns] & (readings.dbm > NOT_HEARD_DBM))
    is_enough = (kept.counts >= FEWEST_READINGS) | (kept.counts >= LEAST_KEPT * readings.counts)
    kept = kept.keep(is_enough[kept.rows])
    return unit_rows(kept, len(is_unchanged), np.square(kept.dbm - NOT_HEARD_DBM))


def is_like_the_usual(similarity: Floats | Doubles, device: Ints) -> Mask:
    """For each newer scan. In what is usual, every device has the same say."""
    if not (is_some := similarity > 0).any():
        return is_some
    usual = weighted_median(similarity, is_some * equal_weights(device))
    return np.asarray(similarity > LEAST_SIMILARITY * usual)


def _nearby(points: Doubles, others: Doubles, rng: np.random.Generator) -> sparse.csr_array:
    """For each point, 1 / distance³ on one scan from each of the nearest spots within reach."""
    _, spot, counts = np.unique(others.round(), axis=0, return_inverse=True, return_counts=True)
    by_spot, starts = spot.argsort(), starts_of(counts)
    tree = KDTree(others[by_spot[starts[:-1]]])
    distances, spots = tree.query(points, NEAREST_SPOTS, distance_upper_bound=REACH_M)
    spots = spots.clip(max=len(counts) - 1)
    scans = by_spot[rng.integers(starts[spots], starts[spots + 1])]
    return _weights(scans, (np.square(distances) + SOFTNESS_M**2) ** -1.5, len(others))


def _weights(chosen: Ints, weights: Doubles | Mask, among: int) -> sparse.csr_array:
    rows, ranks = np.nonzero(weights)
    entries = weights[rows, ranks].astype(np.float64), (rows, chosen[rows, ranks])
    return _normalised(sparse.csr_array(entries, (len(chosen), among)))


def _normalised(weights: sparse.csr_array) -> sparse.csr_array:
    return sparse.diags_array(ratio(np.ones(weights.shape[0]), weights.sum(axis=1))) @ weights
