"""Where a candidate names zones worse than a live version of zones alone, on the same scans."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stream_app.engine.arrays import Doubles, Ints, Mask
from stream_app.engine.engine import Engine
from stream_app.text import printable, some_of
from trainer.labels.screening import groups_for
from trainer.releases.gate.regressions import FEWEST_FOR_SMALL_LOSSES, lower_bound
from trainer.scoring.predictions import Predictions
from trainer.surveys.survey import Survey

NEGLIGIBLE = 0.03
"""A share of scans. A smaller loss is let pass, since another seed alone can cause it."""
NEVER_WORSE_THAN = 0.15
"""A share of scans. A greater loss is refused, even if it is not beyond noise."""
MUCH_WORSE = 0.4
"""A share of one zone's scans. Zones are small and many, so a lower bar would be met by chance."""
FEWEST_IN_A_ZONE = 10
"""A zone with fewer scans is checked only as part of the whole."""
FEWEST_LOST = 5
"""Scans. A loss of fewer says nothing, whatever share of all they are."""
MOST_OVERCONFIDENCE = 0.15
"""By which the mean confidence may exceed the share of right answers."""
MOST_OVERCONFIDENCE_GAINED = 0.05
"""A candidate is not blamed for a confidence that the live version has too."""
MOST_ZONES_NAMED = 3
"""In one objection."""


@dataclass(frozen=True)
class PairedZones:
    """Both versions' answers. A scan with no fix is wrong."""

    new: Predictions
    old: Predictions
    renamed: Mapping[str, str]

    @classmethod
    def of(cls, candidate: Engine, live: Engine, scans: Survey, renamed: Mapping[str, str]) -> Self:
        return cls(Predictions.of(candidate, scans), Predictions.of(live, scans), renamed)

    @cached_property
    def compared(self) -> Mask:
        """A new zone is always a gain, which must not hide a loss on the old ones."""
        return (self.new.scored | self.old.scored) & self._is_old(self.old.survey.zone)

    @cached_property
    def group(self) -> Ints:
        return groups_for(self.old.survey, self.old.manifest.frame, by_zone=True)

    @cached_property
    def right(self) -> tuple[Doubles, Doubles]:
        """The candidate's, and the live version's."""
        after, before = self.new.right_zone, self.old.right_if_renamed(self.renamed)
        return after.astype(np.float64), before.astype(np.float64)

    def regressions(self) -> list[str]:
        return [*self._worse(), *self._overconfident()]

    def much_worse_zones(self, among: Mask) -> Iterator[str]:
        zone, (after, before), found = self.old.survey.zone, self.right, []
        names, number = np.unique(zone[among], return_inverse=True)
        lost, scans = np.bincount(number, (before - after)[among]), np.bincount(number)
        is_suspect = (scans >= FEWEST_IN_A_ZONE) & (lost > MUCH_WORSE * scans)
        for name in names[is_suspect]:
            part = among & (zone == name)
            if lower_bound(before - after, self.group, part) > 0:
                now, was = after[part].mean(), before[part].mean()
                found.append(f"{printable(name)} ({now:.0%} right against {was:.0%})")
        if found:
            yield some_of(found, MOST_ZONES_NAMED)

    def _is_old(self, zones: np.ndarray) -> Mask:
        old = self.old.manifest.zones
        known = {*old, *(self.renamed.get(zone, "") for zone in old)} - {""}
        return np.array([zone in known for zone in zones])

    def _worse(self) -> Iterator[str]:
        # The live version has fewer zones to choose from, which flatters it beside a new one.
        fair = self.compared & (self._is_old(self.new.zone) | ~self.new.located)
        after, before = self.right
        if (lost := (before - after)[fair].sum()) >= FEWEST_LOST:
            loss = lost / fair.sum()
            is_beyond_noise = lower_bound(before - after, self.group, fair) > 0
            if fair.sum() >= FEWEST_FOR_SMALL_LOSSES:
                is_worse = loss > NEVER_WORSE_THAN or (is_beyond_noise and loss > NEGLIGIBLE)
            else:
                is_worse = is_beyond_noise and loss > MUCH_WORSE
            if is_worse:
                now, was = after[fair].mean(), before[fair].mean()
                yield f"it is worse overall: {now:.0%} of zones are right against {was:.0%}"
        yield from map("it is much worse in {}".format, self.much_worse_zones(self.compared))

    def _overconfident(self) -> Iterator[str]:
        new, old, (after, before) = self.new, self.old, self.right
        if (both := self.compared & new.located & old.located).sum() < FEWEST_FOR_SMALL_LOSSES:
            return
        excess, old_excess = new.zone_confidence - after, old.zone_confidence - before
        if (
            lower_bound(excess, self.group, both) > MOST_OVERCONFIDENCE
            and (excess - old_excess)[both].mean() > MOST_OVERCONFIDENCE_GAINED
        ):
            yield (
                f"it has lost its calibration: it is {new.zone_confidence[both].mean():.0%} sure"
                f" where {after[both].mean():.0%} of its zones are right"
            )
