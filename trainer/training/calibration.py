"""Making the radius hold the truth as often as it says."""

import math

import numpy as np

from stream_app.engine.arrays import Floats

COVERAGE = 0.9
"""The promise of `accuracy_m`."""


def conformal_factor(errors: Floats, radii: Floats) -> float:
    """What to multiply radii by, so that a scan like these is held nine times in ten.

    This is split conformal prediction: of n ratios of error to radius, the ⌈0.9 (n + 1)⌉th least.
    """
    rank = min(len(errors), math.ceil(COVERAGE * (len(errors) + 1)))
    return float(np.sort(errors / radii)[rank - 1])
