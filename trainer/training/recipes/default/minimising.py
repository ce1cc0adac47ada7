"""Fitting a few weights, which are drawn toward where they start."""

from collections.abc import Callable

import numpy as np
from scipy import optimize

from stream_app.engine.arrays import Floats

LBFGS_STEPS = 40
"""Bounds the time of each fit, since every step goes through all the scans again."""
DIFFERENCE = 1e-3
"""The change in a weight by which its gradient is measured. Losses are in single precision."""
LEAST_GAIN = 1e-7
"""A fit ends when a step lowers the loss by less than this."""


def minimised(start: Floats, losses: Callable[[Floats], Floats], l2: float) -> Floats:
    """Lowers the scans' summed losses, plus `l2` times the squared distance moved, by L-BFGS."""

    def total(weights: np.ndarray) -> float:
        each = losses(weights.astype(np.float32))
        return float(each.sum(dtype=np.float64) + l2 * np.square(weights - start).sum()) / len(each)

    def gradient(weights: np.ndarray) -> list[float]:
        """By central differences. One-sided ones stop the radius's fit well short of its best."""
        steps = DIFFERENCE * np.eye(len(weights))
        return [(total(weights + one) - total(weights - one)) / (2 * DIFFERENCE) for one in steps]

    options = {"maxiter": LBFGS_STEPS, "ftol": LEAST_GAIN}
    best = optimize.minimize(
        total, start.astype(float), method="L-BFGS-B", jac=gradient, options=options
    )
    return np.asarray(best.x, np.float32)
