"""Bringing older scans up to date with access points that have since come or gone.

New labels seldom cover every place. Left as it is, a new access point would be learned as a sign
of the few places that were labelled again, and would pull every later scan toward them.

This is hot-deck imputation: an older scan takes the new access points' readings from donors, which
are newer scans that were labelled near it, weighted by 1 / distance³.

Ranges are never borrowed, since a donor's is off by as much as the donor is away. Those to an
anchor that has since been moved are left out.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from stream_app.engine.arrays import Doubles, Ints, Mask, starts_of
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.frame import Frame
from trainer.healing.moved_anchors import moved_anchors
from trainer.surveys.matrices import chances_and_levels, matrix_of
from trainer.surveys.points import apart_by_cell
from trainer.surveys.survey import Survey

DONOR_SPOTS = 8
"""The nearest newer spots that give to one older scan, so that no one scan's noise is copied."""
REACH_M = 8.0
"""A donor further off than this hears other access points."""
SOFTNESS_M = 1.5
"""Added in quadrature to a donor's distance, so that one on the very spot does not take all."""
EXPECTED_HEARINGS = 20
"""An access point has come or gone if the other survey's scans say that this one should have heard
it so often, and it all but never did."""
AT_MOST_SHARE = 0.03
"""Of those expected hearings: "all but never"."""
UPDATED_SHARE = 0.75
"""The rest stay as they were, in case the change is undone or is only one device's."""


def with_imputed_changes(parts: Sequence[Survey], frame: Frame) -> Survey:
    """The parts, the oldest first, as one survey."""
    survey = Survey.joined(parts)
    # A zone with no coordinates is one spot, apart from all others as a floor is.
    zone = (np.unique(survey.zone, return_inverse=True)[1] + 1) * ~survey.is_placed
    metres = np.nan_to_num(frame.to_metres(survey.xy))
    points = apart_by_cell(metres, survey.cell + len(survey.cells) * zone)
    starts, rng = starts_of(np.array([*map(len, parts)])), np.random.default_rng(0)
    updated = [
        _updated(survey, points, np.arange(first, end), np.arange(end, len(survey)), rng)
        for first, end in pairwise(starts)
    ]
    return replace(survey, readings=Readings.joined(updated))


def _updated(
    survey: Survey, points: Doubles, old: Ints, new: Ints, rng: np.random.Generator
) -> Readings:
    own, later = survey.readings.take(old), survey.readings.take(new)
    if not len(new):
        return own
    if (ranges := own.ranges) and later.ranges:
        moved = moved_anchors(ranges, points[old], later.ranges, points[new])
        ranges = ranges.keep(~np.isin(ranges.columns, moved))
    from_new, from_old = (
        _donors(points[old], points[new], rng),
        _donors(points[new], points[old], rng),
    )
    count = len(survey.access_points)
    has_come = _is_absent(own, from_new, _hearings(later, count))
    has_gone = _is_absent(later, from_old, _hearings(own, count))
    is_updated = (from_new.sum(axis=1) > 0) & (rng.random(len(old)) < UPDATED_SHARE)

    arrivals = later.keep(has_come[later.columns])
    borrowed = (from_new @ chances_and_levels(arrivals, count, arrivals.dbm)).tocoo()
    chance = borrowed.data.real
    heard = is_updated[borrowed.row] & (rng.random(len(chance)) < chance)
    kept = own.keep(~(is_updated[own.rows] & has_gone[own.columns]))
    return Readings.normalised(
        len(old),
        np.concatenate([kept.rows, borrowed.row[heard]]),
        np.concatenate([kept.columns, borrowed.col[heard]]),
        np.concatenate([kept.dbm, borrowed.data.imag[heard] / chance[heard]], dtype=np.float32),
        None if kept.age_s is None else np.pad(kept.age_s, (0, int(heard.sum()))),
    ).with_ranges(ranges)


def _donors(points: Doubles, others: Doubles, rng: np.random.Generator) -> sparse.csr_array:
    """For each point, weights on one scan from each of the nearest spots that are within reach."""
    _, spot, counts = np.unique(others.round(), axis=0, return_inverse=True, return_counts=True)
    by_spot, starts = spot.argsort(), starts_of(counts)
    tree = KDTree(others[by_spot[starts[:-1]]])
    distances, spots = tree.query(points, DONOR_SPOTS, distance_upper_bound=REACH_M)
    rows, ranks = np.nonzero(np.isfinite(distances))
    weights = (np.square(distances[rows, ranks]) + SOFTNESS_M**2) ** -1.5
    weights /= np.bincount(rows, weights)[rows]
    donors = by_spot[rng.integers(starts[spots[rows, ranks]], starts[spots[rows, ranks] + 1])]
    return sparse.csr_array((weights, (rows, donors)), (len(points), len(others)))


def _is_absent(readings: Readings, donors: sparse.csr_array, theirs: sparse.csr_array) -> Mask:
    expected = donors.sum(axis=0) @ theirs
    heard = (donors.sum(axis=1) > 0) @ _hearings(readings, theirs.shape[1])
    return np.asarray((expected >= EXPECTED_HEARINGS) & (heard <= AT_MOST_SHARE * expected))


def _hearings(readings: Readings, access_points: int) -> sparse.csr_array:
    return matrix_of(readings, access_points, np.ones(len(readings.dbm)))
