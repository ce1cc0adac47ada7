"""Making the radius hold the truth as often as it says."""

import math
from typing import NamedTuple

import numpy as np

from stream_app.engine.arrays import Floats

COVERAGE = 0.9
"""The promise of `accuracy_m`."""
LEAST_ERROR_M = 0.01
"""The radius is fitted to errors' logarithms."""


class Allowance(NamedTuple):
    """How later scans' errors differ from those of held-out ones. By default they do not."""

    factor: float = 1
    added_m: float = 0
    """In quadrature, as an independent error is."""

    def later(self, errors_m: Floats) -> Floats:
        later = np.hypot(self.factor * errors_m, self.added_m)
        return np.asarray(later.clip(min=LEAST_ERROR_M), np.float32)


def conformal_factor(errors: Floats, radii: Floats) -> float:
    """What to multiply radii by, so that a scan like these is held nine times in ten.

    This is split conformal prediction: of n ratios of error to radius, the ⌈0.9 (n + 1)⌉th least.
    """
    rank = min(len(errors), math.ceil(COVERAGE * (len(errors) + 1)))
    return float(np.sort(errors / radii)[rank - 1])
