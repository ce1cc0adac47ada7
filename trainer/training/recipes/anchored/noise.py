"""The shape of a site's noise: how heavy its tails are, and how much longer its upper side is."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from stream_app.engine.arrays import Doubles

MOST_ERRORS = 4000
"""More would hardly change four numbers."""
PRIOR_ERRORS = 30
"""The usual shape counts for about as much as this many independent errors."""


class NoiseShape(NamedTuple):
    """A two-piece Student's t, as in `Regime`. The defaults are usual for ranges indoors."""

    tail: float = 8
    noise_factor: float = 1.05
    skew: float = 2
    shift: float = 0.45
    """How many scales its peak lies below the middle of the errors."""

    @classmethod
    def of(cls, errors: Doubles, independent: int) -> "NoiseShape":
        """By maximum likelihood. The errors are in scales, and worth so many independent ones."""
        errors = errors[:: -(-len(errors) // MOST_ERRORS)]
        usual = np.array([*np.log(cls()[:3]), cls().shift])

        def shape_of(unknowns: Doubles) -> "NoiseShape":
            tail, noise_factor, skew = np.exp(unknowns[:3]).tolist()
            return cls(tail, noise_factor, skew, float(unknowns[3]))

        def loss(unknowns: Doubles) -> float:
            misfit = -independent * shape_of(unknowns).log_density(errors).mean()
            return (
                float(misfit + PRIOR_ERRORS * np.square(unknowns - usual).sum() / 2) / independent
            )

        return shape_of(optimize.minimize(loss, usual, method="L-BFGS-B", tol=1e-5).x)

    def log_density(self, errors: Doubles) -> Doubles:
        centred, root = (errors + self.shift) / self.noise_factor, self.skew**0.5
        scaled = centred * np.where(centred > 0, 1 / root, root)
        # Student's t is written out, since scipy.stats would add 0.7 s to every training's imports.
        width = self.noise_factor * (root + 1 / root) / 2
        area = width * self.tail**0.5 * special.beta(self.tail / 2, 1 / 2)
        return np.asarray(-(self.tail + 1) / 2 * np.log1p(scaled**2 / self.tail) - np.log(area))
