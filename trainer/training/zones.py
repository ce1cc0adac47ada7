"""Fitting each place's zones, and the calibration of `zone_confidence`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import optimize, sparse, special
from scipy.spatial import KDTree

from stream_app.engine.arrays import Arrays, Floats, Ints
from stream_app.engine.recipes.estimator import Places
from stream_app.engine.zones import NO_ZONE, Zones
from trainer.surveys.points import apart_by_cell
from trainer.training.held_out_fixes import HeldOutFixes
from trainer.training.job import Job
from trainer.training.places import zone_places
from trainer.training.samples import Samples

PRIOR_CALIBRATION = (0.0, 0.8, 0.0, 0.0)
"""With few held-out scans, the confidence is the zone's share of the weight,
made a little less sure."""
CALIBRATION_L2 = 5.0
"""Beside the summed log loss, so that the prior counts for about as much as a few dozen scans."""
VOTING_REACH_IN_MEDIANS = 4
"""A scan votes if it is within this many times the usual distance to a place, and a metre."""
LABELLED_ZONE_M = 3.0
"""At a site with anchors, a label's zone reaches this far: about half of a room."""


def fit_zones(job: Job, places: Places, folds: Sequence[HeldOutFixes]) -> tuple[Arrays, Ints]:
    """The model's arrays for zones, and the zone that each held-out scan was given."""
    true_zone = np.concatenate([one.samples.zone for one in folds])
    if not job.zones:
        return {}, np.full_like(true_zone, NO_ZONE)
    if job.has_coordinates:
        found = [_zones(job, one.places).with_features(one.fixes) for one in folds]
        answered, features = (np.concatenate(field) for field in zip(*found, strict=True))
        calibration = _logistic(features, answered == true_zone)
        zones = replace(_zones(job, places), calibration=calibration)
    else:
        zones = zones_alone_of(job)
        answered = np.concatenate([zones.likeliest(one.fixes)[0] for one in folds])
    names = "of_place", "shares", "calibration"
    return {f"zones.{name}": getattr(zones, name) for name in names}, answered


def zones_alone_of(job: Job) -> Zones:
    """Each place is wholly one zone, and every fold has them all."""
    samples = job.samples
    first = np.unique(zone_places(samples), return_index=True)[1]
    of_place = np.column_stack([samples.zone[first], np.full(len(first), NO_ZONE)])
    shares = (of_place != NO_ZONE).astype(np.float32)
    calibration = np.array(PRIOR_CALIBRATION, np.float32)
    return Zones(samples.cell[first], of_place, shares, calibration, job.zones)


def _zones(job: Job, places: Places) -> Zones:
    """Each scan votes at its nearest place, and each place gets the vote of its nearest scan."""
    xy, cell = (array.numpy(force=True) for array in places)
    samples = _voters(job, xy, cell)
    points, scans = apart_by_cell(xy, cell), apart_by_cell(samples.xy, samples.cell)
    distance, nearest_place = KDTree(points).query(scans)
    # A held-out stretch has no place of its own, and so no vote.
    reach_m = np.median(distance) * VOTING_REACH_IN_MEDIANS + 1
    voting = np.flatnonzero(distance <= reach_m)
    place = np.concatenate([nearest_place[voting], np.arange(len(points))])
    zone = samples.zone[np.concatenate([voting, KDTree(scans).query(points)[1]])] + 1
    votes = sparse.csr_array((np.ones(len(place)), (place, zone)))
    first, most = votes.argmax(axis=1), votes.max(axis=1).toarray()
    votes[np.arange(len(points)), first] = 0
    counts = np.column_stack([most, votes.max(axis=1).toarray()])
    of_place = np.column_stack([first, votes.argmax(axis=1)]) - 1
    shares = (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)
    return Zones(cell, of_place, shares, np.array(PRIOR_CALIBRATION, np.float32))


def _voters(job: Job, xy: Floats, cell: Ints) -> Samples:
    """A site with anchors has places far from any scan. Each votes for its outline, or for none."""
    if not job.anchors:
        return job.samples
    labels = KDTree(apart_by_cell(job.samples.xy, job.samples.cell))
    is_far = np.isinf(
        labels.query(apart_by_cell(xy, cell), distance_upper_bound=LABELLED_ZONE_M)[0]
    )
    metres = xy.astype(np.float64)
    zone = job.outlined_zones(metres, cell)
    voting = np.flatnonzero(is_far | (zone != NO_ZONE))
    return Samples.joined([job.samples, Samples.at(metres, cell, zone).take(voting)])


def _logistic(features: np.ndarray, right: np.ndarray) -> Floats:
    """Logistic regression, with an L2 penalty on the distance from the prior weights."""
    prior = np.array(PRIOR_CALIBRATION)

    def loss(weights: np.ndarray) -> float:
        log_loss = -special.log_expit(np.where(right, 1, -1) * (features @ weights)).sum()
        return float(log_loss + CALIBRATION_L2 * np.square(weights - prior).sum())

    return np.asarray(optimize.minimize(loss, prior).x, np.float32)
