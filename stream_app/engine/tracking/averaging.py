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


class AveragingFilter:
    __slots__ = ("_is_parked", "_square_radius", "_standing", "_variance", "radius_m", "xy")

    def __init__(self, xy: complex, radius_m: float) -> None:
        self.xy, self.radius_m = xy, radius_m
        self._standing = FIRST_CHANCE_OF_STANDING
        self._variance = NOISE_M * radius_m
        self._square_radius = radius_m * radius_m
        self._is_parked = False

    def update(
        self, xy: complex, radius_m: float, elapsed_s: float, moved_m: float, pace: float
    ) -> None:
        """`moved_m` is NaN if the device has not said, and infinite if it has not said how far."""
        # 1. Predict: each model's q, and the chance of the first, by what the device has said.
        square_radius = radius_m * radius_m
        seconds = pace * (elapsed_s if elapsed_s > LEAST_INTERVAL_S else LEAST_INTERVAL_S)  # noqa: FURB136
        standing = self._standing + CHANCE_OF_CHANGE * (1.0 - 2.0 * self._standing)
        creep_m, walk_m, in_radii = CREEP_M_S * seconds, WALK_M_S * seconds, WALK_IN_RADII
        if is_parked := moved_m == 0.0:
            standing = standing if self._is_parked else 1.0 - CHANCE_OF_CHANGE
            creep_m, walk_m, in_radii = PARKED_CREEP_IN_RADII * radius_m, 0.0, CARRIED_IN_RADII
        elif moved_m == math.inf:
            standing = 0.0
        elif moved_m > 0.0:
            standing = CHANCE_OF_RIGHT_DISTANCE
            creep_m = SENSED_DISTANCE_FACTOR * moved_m * math.sqrt(pace)
            walk_m = max(walk_m, creep_m)
        noise = NOISE_M * radius_m
        if_standing = self._variance + noise + creep_m * creep_m
        if_moved = self._variance + noise + walk_m * walk_m + in_radii * in_radii * square_radius

        # 2. Weigh the two models by the scan.
        offset = xy - self.xy
        square = offset.real * offset.real + offset.imag * offset.imag
        misfit = 1.0 + square / (STANDING_TAIL * if_standing)
        for_standing = standing / if_standing * misfit ** (-1.0 - STANDING_TAIL)
        misfit = 1.0 + square / (MOVING_TAIL * if_moved)
        for_moved = (1.0 - standing) / if_moved * misfit ** (-1.0 - MOVING_TAIL)
        standing = for_standing / (for_standing + for_moved)
        if square > if_moved:
            if_moved = (MOVING_TAIL * if_moved + square) / (MOVING_TAIL + 1.0)

        # 3. Update.
        kept = noise * (standing / if_standing + (1.0 - standing) / if_moved)
        self.xy = xy - kept * offset
        self._variance = (1.0 - kept) * noise
        self._square_radius = square_radius + kept * (self._square_radius - square_radius)
        self.radius_m = math.sqrt(self._square_radius * (1.0 - AVERAGED_SHARE * kept))
        self._standing = FIRST_CHANCE_OF_STANDING if moved_m > 0.0 else standing
        self._is_parked = is_parked

    def stands(self) -> bool:
        """Whether the device likelier than not has stayed where it was at the scan before."""
        return self._standing > 1 / 2
