"""Whether two ways of locating the same scans agree, where there are no labels to go by.

Each device counts equally, so that one that floods or lies cannot decide.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stream_app.engine.arrays import Doubles, Floats, Ints, Mask
from stream_app.engine.drift.quorum import FEWEST_DEVICES
from stream_app.engine.model.manifest import Manifest
from trainer.healing.weights import equal_weights, weighted_median
from trainer.releases.gate.compatibility import FAR_IN_RADII
from trainer.releases.gate.locations import ScanLocations
from trainer.releases.gate.verdict import Agreement

FEWEST_SCANS = 30
"""Fewer, on the whole site or on one floor, show no pattern."""
ENOUGH_SAME = 0.6
"""A share of scans on the same floor, or in the same zone, that is enough whatever chance gives."""
LEAST_KAPPA = 0.25
"""A smaller share must have come this far from chance toward all: Cohen's kappa."""
SHIFT_OF_ONE_PATCH_IN_RADII = 1.5
"""Scans within a radius err together. For n such patches this is divided by √n."""


@dataclass(frozen=True)
class PairedLocations:
    tested: ScanLocations
    reference: ScanLocations
    device: Ints
    radius_m: Floats
    """The live version's."""
    live: Manifest
    renamed: Mapping[str, str]

    def agreement(self) -> Agreement | None:
        """None if too few scans have both."""
        if (part := self._usable).sum() < FEWEST_SCANS:
            return None
        agrees, median_m = np.equal(*self._classes), None
        if self.live.has_coordinates:
            agrees &= self._distance_m <= FAR_IN_RADII * self.radius_m
            median_m = round(self._median(self._distance_m, part), 2)
        share = round(self._mean(agrees, part), 4)
        return Agreement(scans=part.sum(), share=share, median_m=median_m)

    def objections(self, most_shift_in_radii: float) -> list[str]:
        """The first, for the whole site or for a floor with scans and devices enough."""
        parts = {"": self._usable}
        for number, cell in enumerate(self.live.cells):
            part = self._usable & (self.reference.cell == number)
            if len(np.unique(self.device[part])) >= FEWEST_DEVICES:
                parts[f" from {cell}"] = part
        for where, part in parts.items():
            if part.sum() >= FEWEST_SCANS and (found := self._fault(part, most_shift_in_radii)):
                return [f"recent scans{where} {found}"]
        return []

    @cached_property
    def _usable(self) -> Mask:
        return self.tested.is_given & self.reference.is_given

    @cached_property
    def _classes(self) -> tuple[Ints, Ints]:
        """Of each scan by both: a number for its floor, or with zones alone for its zone."""
        both = self.tested, self.reference
        values = np.concatenate([one.cell for one in both])
        if not self.live.has_coordinates:
            values = np.array([self.renamed.get(zone) or zone for one in both for zone in one.zone])
        tested, reference = np.unique(values, return_inverse=True)[1].reshape(2, -1)
        return tested, reference

    @cached_property
    def _offset_m(self) -> Doubles:
        return self.tested.metres - self.reference.metres

    @cached_property
    def _distance_m(self) -> Doubles:
        return np.asarray(np.linalg.norm(self._offset_m, axis=1))

    def _fault(self, part: Mask, most_shift_in_radii: float) -> str | None:
        tested, reference = self._classes
        weights = equal_weights(self.device[self._usable])
        answered = np.bincount(tested[self._usable], weights, reference.max() + 1) / weights.sum()
        same, chance = self._mean(tested == reference, part), self._mean(answered[reference], part)
        if same < min(ENOUGH_SAME, chance + LEAST_KAPPA * (1 - chance)):
            where = "on another floor" if self.live.has_coordinates else "in another zone"
            return f"{where} {1 - same:.0%} of the time"
        if not self.live.has_coordinates:
            return None
        part = part & (tested == reference)
        distance_m = self._median(self._distance_m, part)
        radius_m = self._median(self.radius_m, part)
        shift_m = np.linalg.norm([self._median(axis, part) for axis in self._offset_m.T])
        patches = np.column_stack([reference, self.reference.metres // radius_m])[part]
        noise = SHIFT_OF_ONE_PATCH_IN_RADII / np.sqrt(len(np.unique(patches, axis=0)))
        # A shift must also explain at least half of the distance, or it is only scatter.
        if shift_m > max(max(most_shift_in_radii, noise) * radius_m, distance_m / 2):
            return f"about {shift_m:,.1f} m to one side"
        return f"about {distance_m:,.1f} m off" if distance_m > FAR_IN_RADII * radius_m else None

    def _mean(self, values: Mask | Doubles, part: Mask) -> float:
        return float(np.average(values[part], weights=equal_weights(self.device[part])))

    def _median(self, values: Doubles | Floats, part: Mask) -> float:
        return weighted_median(values[part], equal_weights(self.device[part]))
