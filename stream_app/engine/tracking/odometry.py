"""Where a device is by its odometry and its scans: a Kalman filter with an augmented state.

The state has three complex numbers: the position p, the scans' bias b, and the odometry's gain g.
A product with g turns and stretches a step, so g holds the errors of heading and of scale, and the
filter stays linear. For a reported displacement u and a scan's answer z:

    p ← p + g · u    with noise that grows with the distance walked
    b ← rho · b      a Gauss-Markov process in that distance, since nearby scans err alike
    z = p + b + noise

A sequential test says how far to trust it all. Each scan adds to the log odds the agreement between
its own step s since the scan before and the odometry's m = g · u, which is s·m / (|s|² + |u|²).

The constants were set on the mall's training walks, and on the other public surveys with simulated
odometry.
"""

import math

from stream_app.engine.runtime.compiling import compiled
from stream_app.engine.tracking.averaging import widened
from stream_app.engine.tracking.fields import Fields
from stream_app.engine.tracking.parameters import TrackerParameters
from stream_app.engine.tracking.step import Step

SCALED = math.log(10)
"""Every variance here is scaled by this, which makes it the square of a radius for nine in ten."""
BIAS_SHARE = 0.86
"""Of a scan's variance. The rest is noise."""
SLOW_NOISE_S = 60.0
"""People and doors move, so scans far apart in time have up to one variance more of noise. At this
interval they have half of that."""
TAIL = 8.0
"""Of Student's t, as in the averaging filter. It keeps one wild scan from dragging the track."""
USUAL_RADIUS_RATE = 0.1
"""How quickly a track's usual radius follows that of its scans, in logarithms."""
SLIP_IN_RADII = 0.12
"""The position's variance grows by this times the usual radius, for each metre walked."""
STEP_VARIANCE = 0.18
"""It also grows by this times the square of each reported distance."""
GAIN_VARIANCE = 0.07
"""Between devices, where the site's north is known: about 12% in scale and 7° in heading."""
UNKNOWN_GAIN_VARIANCE = SCALED
"""Any heading at all."""
GAIN_DRIFT_PER_M = 1e-3
"""Added to the gain's variance, as a compass is bent by the steel around it."""
FIRST_TRUST = 0.47
"""The chance that a new device's odometry is right."""
AGREEMENT_WEIGHT = 2.8
"""In log odds. A step on which the scans and the odometry agree exactly adds about half of it."""
AGREEMENT_ASKED = 0.05
"""Of a step's length squared, so that random steps lose trust."""
STRAY_IN_RADII = 0.6
"""A position further than this from that of the scans alone suggests that the gain is wrong."""
STRAY_GAIN_RATE = 0.12
"""For each further multiple of that distance squared, the gain's variance goes this share of the
way to that of an unknown one."""
STRAY_WEIGHT = 0.15
"""And the log odds fall by this."""
MOST_TRUST_LOG_ODDS = 9.0
"""So that odometry that fails after a long good walk is soon outvoted."""
OUTVOTED_LOG_ODDS = -4.1
"""Below this the filter starts again from the scans, and learns the heading afresh."""
RESTART_LOG_ODDS = -3.3
"""What it then starts with."""
_TINY = 1e-12
"""Square metres, for a step so short that its square is 0."""


class OdometryFilter(Fields):
    is_in_use: bool
    """Whether its device has ever sent odometry."""
    p: complex
    b: complex
    g: complex
    # Covariances, each named by its pair of states.
    pp: float
    pb: float
    bb: float
    pg: complex
    bg: complex
    gg: float

    log_odds: float
    last_xy: complex
    usual_radius_m: float


@compiled
def take_into_use(state: OdometryFilter, parameters: TrackerParameters) -> None:
    if not state.is_in_use:
        state.is_in_use, state.g = True, complex(parameters.east_x, parameters.east_y)
        state.gg = GAIN_VARIANCE if state.g != 0 else UNKNOWN_GAIN_VARIANCE
        state.log_odds = math.log(FIRST_TRUST / (1 - FIRST_TRUST))


@compiled
def restart(state: OdometryFilter, xy: complex, radius_m: float) -> None:
    """It keeps what it has learned of the device's odometry."""
    state.p = state.last_xy = xy
    state.usual_radius_m, state.pp = radius_m, radius_m**2
    state.bb = BIAS_SHARE * state.pp
    state.pb = -state.bb
    state.b = state.pg = state.bg = 0j


@compiled
def predict(
    state: OdometryFilter, step: Step, displacement: complex, moved_m: float, bias_length: float
) -> None:
    move, own, state.last_xy = state.g * displacement, step.xy - state.last_xy, step.xy
    agreement = (own * move.conjugate()).real - AGREEMENT_ASKED * moved_m**2
    state.log_odds += AGREEMENT_WEIGHT * agreement / (abs(own) ** 2 + moved_m**2 + _TINY)

    state.usual_radius_m *= math.pow(step.radius_m / state.usual_radius_m, USUAL_RADIUS_RATE)
    radius_m, back = _scaled_radius_m(state, step), displacement.conjugate()
    rho = 1 / (1 + moved_m / (bias_length * radius_m))
    state.p += move
    state.b *= rho
    state.gg += GAIN_DRIFT_PER_M * moved_m
    state.pp += (back * (2 * state.pg + state.gg * displacement)).real
    state.pp += (SLIP_IN_RADII * state.usual_radius_m + STEP_VARIANCE * moved_m) * moved_m
    state.pb = rho * (state.pb + (back * state.bg).real)
    state.pg += state.gg * displacement
    state.bb += (1 - rho**2) * (BIAS_SHARE * radius_m**2 - state.bb)
    state.bg *= rho


@compiled
def correct(state: OdometryFilter, step: Step, elapsed_s: float) -> None:
    noise_share = 1 - BIAS_SHARE + elapsed_s / (elapsed_s + SLOW_NOISE_S)
    # Each state's covariance with the scan's answer z, and z's own variance.
    pz, bz, zg = state.pp + state.pb, state.pb + state.bb, state.pg + state.bg
    zz = pz + bz + noise_share * _scaled_radius_m(state, step) ** 2
    innovation = step.xy - state.p - state.b
    zz = widened(zz, SCALED * abs(innovation) ** 2, TAIL)
    state.p += pz / zz * innovation
    state.b += bz / zz * innovation
    state.g += zg.conjugate() / zz * innovation
    state.pp -= pz * pz / zz
    state.pb -= pz * bz / zz
    state.bb -= bz * bz / zz
    state.pg -= pz * zg / zz
    state.bg -= bz * zg / zz
    state.gg -= abs(zg) ** 2 / zz


@compiled
def blend(state: OdometryFilter, step: Step, xy: complex, radius_m: float) -> tuple[complex, float]:
    """Weighs its position against that of the scans alone, by the trust that it has earned."""
    excess = max((abs(state.p - xy) / (STRAY_IN_RADII * step.radius_m)) ** 2 - 1, 0.0)
    state.gg += min(STRAY_GAIN_RATE * excess, 1.0) * (UNKNOWN_GAIN_VARIANCE - state.gg)
    state.log_odds = min(state.log_odds - STRAY_WEIGHT * excess, MOST_TRUST_LOG_ODDS)
    if state.log_odds < OUTVOTED_LOG_ODDS:
        restart(state, xy, radius_m)
        state.gg, state.log_odds = UNKNOWN_GAIN_VARIANCE, RESTART_LOG_ODDS
    # The geometric mean with the usual radius undoes the scaling of the scans' own.
    square, trust = math.sqrt(abs(state.pp)) * state.usual_radius_m, _trust(state)
    return xy + trust * (state.p - xy), math.sqrt(trust * square + (1 - trust) * radius_m**2)


@compiled
def dead_reckoning(
    state: OdometryFilter, displacement: complex, moved_m: float
) -> tuple[complex, float]:
    """How far a position moves with no scan to check it, and the radius of that move."""
    variance = state.gg + STEP_VARIANCE + SCALED * (1 - _trust(state))
    return _trust(state) * state.g * displacement, math.sqrt(variance) * moved_m


@compiled
def _scaled_radius_m(state: OdometryFilter, step: Step) -> float:
    """A scan that is vaguer than its track's others is worse than it says, and a sharper better."""
    return step.radius_m**2 / state.usual_radius_m


@compiled
def _trust(state: OdometryFilter) -> float:
    return 1 / (1 + math.exp(-state.log_odds))
