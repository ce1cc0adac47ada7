"""Where a device is by its scans alone: a Kalman filter that switches between two models.

This is the first-order generalised pseudo-Bayesian estimator (GPB1). One model says that the device
stands, and the other that it has moved. They differ in the variance q that they add to that of the
position, P. A scan with the noise R lies e from the position, and for each model

    S            P + q + R
    likelihood   (1 + |e|² / (n S))^-(n + 1) / S, which is Student's t with 2n degrees of freedom
    gain         1 - R / S

The likelihoods update the chance that the device stands, which then weighs the two gains. Only
noise is averaged away. Most of a scan's error is a bias that stays while its device does.

The constants were set on the public surveys and on simulated walks.
"""

import math

from stream_app.engine.runtime.compiling import compiled
from stream_app.engine.tracking.fields import Fields
from stream_app.engine.tracking.step import Step

NOISE_M = 0.45
"""R is this times the scan's radius. Wider radii have more of their error in the bias."""
STANDING_TAIL = 12.0
"""n, for a device that stands. Its scans are nearly Gaussian."""
MOVING_TAIL = 1.4
"""n, for one that has moved. A far jump widens its S, so that the jump is followed at once."""
LEAST_INTERVAL_S = 1.6
"""A shorter one counts as this. It may be the time between uploads, and not between scans."""
CREEP_M_S = 0.27
"""How fast a device that seems to stand may move. It keeps a slow walker from lagging."""
WALK_M_S = 0.48
"""The same for one that has moved."""
WALK_IN_RADII = 0.88
"""Beside that, since a scan from another spot also has another bias."""
PARKED_CREEP_IN_RADII = 0.045
"""For each scan of a device that says that it has not moved, however long the interval."""
CARRIED_IN_RADII = 0.68
"""How far such a device has gone if it has moved after all, as in a lift."""
SENSED_DISTANCE_FACTOR = 1.9
"""On a reported distance, since steps in one direction add up faster than random ones."""
FIRST_CHANCE_OF_STANDING = 0.17
"""For a new track, and for a device that has just said that it moved."""
CHANCE_OF_CHANGE = 2e-4
"""From standing to moving or back, between two scans. It is also the chance that a device is wrong
to say that it has stopped."""
CHANCE_OF_RIGHT_DISTANCE = 0.9
"""That a reported distance is all that the device has moved."""
AVERAGED_SHARE = 0.3
"""Of the radius squared, that a long average removes."""


class AveragingFilter(Fields):
    xy: complex
    variance: float
    standing: float
    """The chance that the device has not moved since the scan before."""
    is_parked: bool
    square_radius: float
    """The mean of its scans', by their weights."""
    radius_m: float


@compiled
def start(state: AveragingFilter, step: Step) -> None:
    state.xy, state.variance = step.xy, NOISE_M * step.radius_m
    state.standing, state.is_parked = FIRST_CHANCE_OF_STANDING, False
    state.square_radius = step.radius_m**2


@compiled
def update(
    state: AveragingFilter, step: Step, elapsed_s: float, moved_m: float, pace: float
) -> None:
    # 1. Predict: each model's q, and the chance of the first, by what the device has said.
    seconds = pace * max(elapsed_s, LEAST_INTERVAL_S)
    standing = state.standing + CHANCE_OF_CHANGE * (1 - 2 * state.standing)
    creep_m, walk_m, in_radii = CREEP_M_S * seconds, WALK_M_S * seconds, WALK_IN_RADII
    if moved_m == 0:
        standing = standing if state.is_parked else 1 - CHANCE_OF_CHANGE
        creep_m, walk_m, in_radii = PARKED_CREEP_IN_RADII * step.radius_m, 0.0, CARRIED_IN_RADII
    elif moved_m == math.inf:
        standing = 0.0
    elif moved_m > 0:
        standing = CHANCE_OF_RIGHT_DISTANCE
        creep_m = SENSED_DISTANCE_FACTOR * moved_m * math.sqrt(pace)
        walk_m = max(walk_m, creep_m)
    noise = NOISE_M * step.radius_m
    if_standing = state.variance + noise + creep_m**2
    if_moved = state.variance + noise + walk_m**2 + (in_radii * step.radius_m) ** 2

    # 2. Weigh the two models by the scan.
    offset = step.xy - state.xy
    square = abs(offset) ** 2
    for_standing = standing * likelihood(square, if_standing, STANDING_TAIL)
    for_moved = (1 - standing) * likelihood(square, if_moved, MOVING_TAIL)
    standing = for_standing / (for_standing + for_moved)
    if_moved = widened(if_moved, square, MOVING_TAIL)

    # 3. Correct. `kept` is 1 less the gain.
    kept = noise * (standing / if_standing + (1 - standing) / if_moved)
    state.xy, state.variance = step.xy - kept * offset, (1 - kept) * noise
    state.standing = FIRST_CHANCE_OF_STANDING if moved_m > 0 else standing
    state.is_parked = moved_m == 0
    state.square_radius = kept * state.square_radius + (1 - kept) * step.radius_m**2
    state.radius_m = math.sqrt(state.square_radius * (1 - AVERAGED_SHARE * kept))


@compiled
def widened(variance: float, square: float, tail: float) -> float:
    """What Student's t makes of a variance, given the square of an offset that may exceed it."""
    return max(variance, (tail * variance + square) / (tail + 1))


@compiled
def likelihood(square: float, variance: float, tail: float) -> float:
    return math.pow(1 + square / (tail * variance), -1 - tail) / variance
