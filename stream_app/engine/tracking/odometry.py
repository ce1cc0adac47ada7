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

from stream_app.engine.tracking.parameters import TrackerParameters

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


class OdometryFilter:
    """Its covariances are named by their pair of states. Those with g are complex."""

    __slots__ = (
        *("_b", "_g", "_p"),
        *("_bb", "_bg", "_gg", "_pb", "_pg", "_pp"),
        *("_last_xy", "_log_odds", "_usual_radius_m"),
    )

    def __init__(self, xy: complex, radius_m: float, parameters: TrackerParameters) -> None:
        self._g = complex(parameters.east_x, parameters.east_y)
        self._gg = GAIN_VARIANCE if self._g else UNKNOWN_GAIN_VARIANCE
        self._log_odds = math.log(FIRST_TRUST / (1.0 - FIRST_TRUST))
        self.restart(xy, radius_m)

    def restart(self, xy: complex, radius_m: float) -> None:
        """It keeps what it has learned of the device's odometry."""
        self._p = self._last_xy = xy
        self._usual_radius_m, self._pp = radius_m, radius_m * radius_m
        self._bb = BIAS_SHARE * self._pp
        self._pb = -self._bb
        self._b = self._pg = self._bg = 0j

    def update(
        self,
        xy: complex,
        radius_m: float,
        elapsed_s: float,
        displacement: complex,
        moved_m: float,
        bias_length: float,
    ) -> None:
        # A scan that is vaguer than its track's others is worse than its radius says, and one that
        # is sharper is better.
        self._usual_radius_m *= (radius_m / self._usual_radius_m) ** USUAL_RADIUS_RATE
        radius_m *= radius_m / self._usual_radius_m
        variance = radius_m * radius_m
        p, b, g = self._p, self._b, self._g
        pp, pb, bb = self._pp, self._pb, self._bb
        pg, bg, gg = self._pg, self._bg, self._gg

        if moved_m:
            # 1. Test the odometry's move against the scans' own.
            move, own = g * displacement, xy - self._last_xy
            square = moved_m * moved_m + _TINY
            agreement = own.real * move.real + own.imag * move.imag - AGREEMENT_ASKED * square
            agreement /= own.real * own.real + own.imag * own.imag + square
            self._log_odds += AGREEMENT_WEIGHT * agreement

            # 2. Predict.
            rho, back = 1.0 / (1.0 + moved_m / (bias_length * radius_m)), displacement.conjugate()
            gg += GAIN_DRIFT_PER_M * moved_m
            new_pg = pg + displacement * gg
            pp += (back * (pg + new_pg)).real
            pp += (SLIP_IN_RADII * self._usual_radius_m + STEP_VARIANCE * moved_m) * moved_m
            pb = rho * (pb + (back * bg).real)
            bb += (1.0 - rho * rho) * (BIAS_SHARE * variance - bb)
            p, b, pg, bg = p + move, b * rho, new_pg, bg * rho

        # 3. Correct, by each state's covariance with the scan's answer z.
        pz, bz, zg = pp + pb, pb + bb, pg + bg
        zz = pz + bz + variance * (1.0 - BIAS_SHARE + elapsed_s / (elapsed_s + SLOW_NOISE_S))
        innovation, self._last_xy = xy - p - b, xy
        if (square := SCALED * (innovation * innovation.conjugate()).real) > zz:
            zz = (TAIL * zz + square) / (TAIL + 1.0)
        p_gain, b_gain, g_gain = pz / zz, bz / zz, zg.conjugate() / zz
        self._p, self._b = p + innovation * p_gain, b + innovation * b_gain
        self._g, self._gg = g + innovation * g_gain, gg - (zg * g_gain).real
        self._pp, self._pb, self._bb = pp - pz * p_gain, pb - bz * p_gain, bb - bz * b_gain
        self._pg, self._bg = pg - zg * p_gain, bg - zg * b_gain

    def blend(self, xy: complex, radius_m: float, scan_radius_m: float) -> tuple[complex, float]:
        """Weighs its position against that of the scans alone, by the trust that it has earned."""
        offset = self._p - xy
        if (stray := abs(offset) / (STRAY_IN_RADII * scan_radius_m)) > 1.0:
            excess = stray * stray - 1.0
            self._log_odds -= STRAY_WEIGHT * excess
            self._gg += min(1.0, STRAY_GAIN_RATE * excess) * (UNKNOWN_GAIN_VARIANCE - self._gg)
        if self._log_odds > MOST_TRUST_LOG_ODDS:
            self._log_odds = MOST_TRUST_LOG_ODDS
        elif self._log_odds < OUTVOTED_LOG_ODDS:
            self.restart(xy, radius_m)
            self._gg, self._log_odds = UNKNOWN_GAIN_VARIANCE, RESTART_LOG_ODDS
            return xy, radius_m
        # The geometric mean with the usual radius undoes the scaling of the scans' own.
        own, trust = math.sqrt(abs(self._pp)) * self._usual_radius_m, self._trust()
        return xy + offset * trust, math.sqrt(trust * own + (1.0 - trust) * radius_m * radius_m)

    def dead_reckoning(self, displacement: complex, moved_m: float) -> tuple[complex, float]:
        """How far a position moves with no scan to check it, and the radius of that move."""
        trust = self._trust()
        variance = self._gg + STEP_VARIANCE + SCALED * (1.0 - trust)
        return self._g * displacement * trust, math.sqrt(variance) * moved_m

    def _trust(self) -> float:
        return 1.0 / (1.0 + math.exp(-self._log_odds))
