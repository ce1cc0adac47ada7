"""Which room: the chances of places, summed by the zones that they lie in.

A place on the answer's floor, at a distance d from the answer, has the weight
chance^TEMPERING_POWER / (1 + (d / reach)²)². The zone with the most weight wins. Its confidence is
a logistic regression on its share of the weight, the floor's confidence and the radius.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from stream_app.engine.arrays import Arrays, Doubles, Floats, Ints
from stream_app.engine.fixes import Fixes

NO_ZONE = -1
TEMPERING_POWER = 0.5
"""Places' chances are fitted to give the best point, which makes them too sure for a sum."""
REACH_IN_RADII = 0.5
"""A place this far from the answer keeps a quarter of its weight."""
_LEAST_SHARE = 1e-3
"""Keeps logits finite."""
_LEAST_REACH_M = 1e-3
"""The weights divide by the reach."""


@dataclass(frozen=True)
class Zones:
    cell_of_place: Ints
    of_place: Ints
    """The two zones that most of each place's scans were in."""
    shares: Floats
    calibration: Floats
    """A weight for each of the features."""
    names: Sequence[str] = ()

    @classmethod
    def of(cls, arrays: Arrays, cell_of_place: Ints, names: Sequence[str]) -> Self:
        of_place, shares, calibration = (
            arrays[f"zones.{name}"] for name in ("of_place", "shares", "calibration")
        )
        return cls(cell_of_place, of_place, shares, calibration, names)

    def likeliest(self, fixes: Fixes) -> tuple[Ints, Doubles]:
        """Each answer's zone, or NO_ZONE, and the chance that it is right."""
        if alone := fixes.zone_alone:
            return self.of_place[alone.place, 0], alone.confidence.astype(np.float64)
        zone, features = self.with_features(fixes)
        return zone, 1 / (1 + np.exp(-features @ self.calibration))

    def with_features(self, fixes: Fixes) -> tuple[Ints, Doubles]:
        if fixes.held_zones:
            zone, share = fixes.held_zones
        else:
            present, shares = self.shares_of(fixes)
            zone, share = present[shares.argmax(axis=1)], shares.max(axis=1)
        sure = np.column_stack([share, fixes.cell_confidence]).clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
        features = [np.ones(len(zone)), *np.log(sure / (1 - sure)).T, np.log1p(fixes.radius_m)]
        return zone, np.column_stack(features)

    def shares_of(self, fixes: Fixes) -> tuple[Ints, Doubles]:
        """The zones that any answer has weight in, and a row of their shares for each answer."""
        assert fixes.posterior is not None  # noqa: S101
        _, place, chance, x, y = fixes.posterior
        # The answer also rests on the direct estimate and the track, so places near it count more.
        squares = np.square(x - fixes.metres[:, :1]) + np.square(y - fixes.metres[:, 1:])
        reach_squared = np.square(REACH_IN_RADII * fixes.inside_radius_m + _LEAST_REACH_M)
        weights = chance**TEMPERING_POWER / np.square(1 + squares / reach_squared[:, None])
        weights *= self.cell_of_place[place] == fixes.cell[:, None]

        # Only the zones in the batch get a column, since a site may have thousands.
        zones = self.of_place[place].reshape(len(place), -1) + 1
        present = np.bincount(zones.ravel(), minlength=1) > 0
        present[0] = True
        width = int(present.sum())
        slots = (present.cumsum() - 1)[zones] + width * np.arange(len(place))[:, None]
        votes = (weights[:, :, None] * self.shares[place]).ravel()
        totals = np.bincount(slots.ravel(), votes, width * len(place)).reshape(-1, width)
        shares = totals / totals.sum(axis=1, keepdims=True).clip(min=1e-30)
        return np.flatnonzero(present) - 1, shares
