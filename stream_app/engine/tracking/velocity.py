"""Where a device is, by scans whose errors are largely fresh each time: ranges and receivers.

Averaging such scans pays even on the move, so long as the average does not lag. This is a Kalman
filter on the position and the velocity, as complex numbers, that switches between three models
(GPB1, as in the averaging filter). Over an interval t, the device

    stands     its velocity is 0
    walks on   p ← p + v t, with a white acceleration
    turns      its velocity is drawn afresh, which also covers setting off and jumping

Each model is corrected by the scan and weighed by its likelihood, and the three are merged into
the Gaussian that has their mean and covariance.

The constants were set on simulated walks of 0 to 1.3 m/s, with errors of 0.1 to 2 m and a scan
every 0.1 to 5 s.
"""

import math
from typing import NamedTuple

from stream_app.engine.runtime.compiling import compiled
from stream_app.engine.tracking.averaging import likelihood, widened
from stream_app.engine.tracking.fields import Fields
from stream_app.engine.tracking.step import Step

CREEP_M2_S = 0.001
"""What a second adds to the variance of a position that seems to stand."""
ACCELERATION_M2_S3 = 0.012
"""What a second adds to the variance of a walker's velocity."""
SPEED_M_S = 1.0
"""The root mean square of a velocity that is drawn afresh."""
STARTS_PER_S = 0.02
"""How often a device that stands sets off, and one that walks stops."""
TURNS_PER_S = 0.05
"""How often a walker turns."""
STEADY_TAIL = 8.0
"""Of Student's t, for a device that stands or walks on. Its scans are nearly Gaussian."""
TURNING_TAIL = 1.3
"""For one that turns. A far jump widens its variance, so that the jump is followed at once."""
SHORTEST_INTERVAL_S = 0.02
"""No radio scans this often, so scans that are closer were stamped as they were uploaded."""
UNKNOWN_INTERVAL_S = 1.0
"""What is taken in place of such an interval."""
STANDING_AVERAGED_SHARE = 0.15
"""Of the radius squared, that a long average removes. Reflections stay while a device does."""
WALKING_AVERAGED_SHARE = 0.5
"""The same on the move, where they change from scan to scan."""


class VelocityFilter(Fields):
    p: complex
    v: complex
    # Covariances, each named by its pair of states.
    pp: float
    pv: float
    vv: float

    standing: float
    """The chance that the device has not moved since the scan before."""
    square_radius: float
    """The mean of its scans', by their weights."""
    radius_m: float


class MotionModel(NamedTuple):
    """What one model makes of the state. Its position is measured from the scan's answer."""

    weight: float
    p: complex
    v: complex
    pp: float
    pv: float
    vv: float


@compiled
def restart(state: VelocityFilter, xy: complex, radius_m: float, noise_share: float) -> None:
    state.p, state.v, state.standing = xy, 0j, 1 / 2
    state.pp, state.pv, state.vv = noise_share * radius_m**2, 0.0, SPEED_M_S**2
    state.square_radius = radius_m**2


@compiled
def update(
    state: VelocityFilter, step: Step, elapsed_s: float, moved_m: float, noise_share: float
) -> None:
    # 1. Predict by each model, and correct it by the scan.
    t = elapsed_s if elapsed_s >= SHORTEST_INTERVAL_S else UNKNOWN_INTERVAL_S
    unchanged, has_moved = math.exp(-STARTS_PER_S * t), moved_m > 0
    was_standing = 0.0 if has_moved else state.standing
    stands = 0.0 if has_moved else was_standing * unchanged + (1 - was_standing) * (1 - unchanged)
    walks = (1 - was_standing) * unchanged * math.exp(-TURNS_PER_S * t)
    p, v, pp, pv, vv = state.p - step.xy, state.v, state.pp, state.pv, state.vv
    noise, gained, fresh = noise_share * step.radius_m**2, ACCELERATION_M2_S3 * t, SPEED_M_S**2
    standing = MotionModel(stands, p, 0j, pp + CREEP_M2_S * t, 0.0, 0.0)
    walked_pp, walked_pv = pp + (2 * pv + (vv + gained / 3) * t) * t, pv + (vv + gained / 2) * t
    walking = MotionModel(walks, p + v * t, v, walked_pp, walked_pv, vv + gained)
    turning = MotionModel(1 - stands - walks, p, 0j, pp + fresh * t**2, fresh * t, fresh)
    models = (
        _corrected(standing, noise, STEADY_TAIL),
        _corrected(walking, noise, STEADY_TAIL),
        _corrected(turning, noise, TURNING_TAIL),
    )

    # 2. Merge them.
    total, p, v = 0.0, 0j, 0j
    for one in models:
        total, p, v = total + one.weight, p + one.weight * one.p, v + one.weight * one.v
    p, v, pp, pv, vv = p / total, v / total, 0.0, 0.0, 0.0
    for one in models:
        share, off_p, off_v = one.weight / total, one.p - p, one.v - v
        pp += share * (one.pp + abs(off_p) ** 2)
        pv += share * (one.pv + (off_p * off_v.conjugate()).real)
        vv += share * (one.vv + abs(off_v) ** 2)
    state.p, state.v, state.pp, state.pv, state.vv = step.xy + p, v, pp, pv, vv
    state.standing = models[0].weight / total

    # 3. The radius. `kept` is the earlier scans' weight.
    kept = max(1 - pp / noise, 0.0)
    averaged = state.standing * STANDING_AVERAGED_SHARE
    averaged += (1 - state.standing) * WALKING_AVERAGED_SHARE
    state.square_radius = kept * state.square_radius + (1 - kept) * step.radius_m**2
    state.radius_m = math.sqrt(state.square_radius * (1 - averaged * kept))


@compiled
def _corrected(model: MotionModel, noise: float, tail: float) -> MotionModel:
    square = abs(model.p) ** 2
    weight = model.weight * likelihood(square, model.pp + noise, tail)
    variance = widened(model.pp + noise, square, tail)
    kept, gain = noise / variance, model.pv / variance
    p, v = kept * model.p, model.v - gain * model.p
    return MotionModel(
        weight, p, v, (1 - kept) * noise, kept * model.pv, model.vv - gain * model.pv
    )
