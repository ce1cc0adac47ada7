"""Where a candidate does worse than the live version on the same labelled scans."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stream_app.engine.arrays import Doubles, Ints, Mask
from stream_app.engine.engine import Engine
from trainer.labels.outliers import gross_error_m
from trainer.labels.surveyed_area import SurveyedArea
from trainer.scoring.bootstrap import resampled_means
from trainer.scoring.predictions import Predictions
from trainer.surveys.survey import Survey
from trainer.training.holdout import groups_of

WRONG_CELL_M = 5.0
"""Added to a scan's error for a wrong floor, so that one number covers both."""
CONFIDENCE = 0.9
"""A loss is beyond noise if this share of bootstrap draws shows it."""
NEGLIGIBLE = 0.02
"""A share of the live error.
Less is let pass, since another seed alone moves an error by as much."""
NEVER_WORSE_THAN = 0.15
"""A share of the live error. More is refused, even on too few scans to be beyond noise."""
MUCH_WORSE = 0.5
"""A share of one cell's error. Cells are small and many, so a lower bar would be met by chance."""
LEAST_MUCH_WORSE_M = 1
"""A smaller loss in one cell is let pass, however small its error was."""
FULL_ALLOWANCE_RADIUS_M = 2.0
"""With a smaller radius, as ranges give, the losses in metres that are let pass shrink with it."""
FEWEST_FOR_SMALL_LOSSES = 30
"""Fewer scans can show only that it is much worse: equal versions differ by 15% on a dozen."""
FEWEST_IN_A_CELL = 10
"""A cell with fewer scans is checked only as part of the whole."""
LEAST_COVERAGE = 0.75
"""A radius that holds a smaller share of scans has lost its calibration."""
MOST_COVERAGE_LOST = 0.05
"""A share of scans. A candidate is not blamed for a narrow radius that the live version has too."""
WIDEST_RADII = 2.0
"""Times the live version's. A radius could otherwise hold by saying nothing."""
MOST_LOCATED_LOST = 0.05
"""A share of scans. Errors are scored with or without a fix, so lost fixes need their own bar."""


@dataclass(frozen=True)
class PairedPredictions:
    """Both versions' answers. Errors are winsorised, so that no one label can decide."""

    new: Predictions
    old: Predictions
    fair_error_m: Doubles
    """The candidate's, with an answer in a newly surveyed place moved to the nearest older one.
    The live version cannot answer in those places, which flatters it in the older ones."""

    @classmethod
    def of(
        cls, candidate: Engine, live: Engine, scans: Survey, for_live: Survey | None = None
    ) -> Self:
        """`for_live` has the same scans, if that version is to get other readings for them."""
        new, old = Predictions.of(candidate, scans), Predictions.of(live, for_live or scans)
        frame, area = live.manifest.frame, SurveyedArea(live)
        answers, labels = frame.to_metres(new.xy), frame.to_metres(old.survey.xy)
        is_drawn_off = area.holds(labels, old.true_cell) & SurveyedArea(candidate).holds(
            candidate.manifest.frame.to_metres(new.xy), new.cell
        )
        moved_m = np.linalg.norm(area.nearest_within(answers, old.true_cell) - labels, axis=1)
        return cls(new, old, np.where(is_drawn_off, np.minimum(moved_m, new.error_m), new.error_m))

    @cached_property
    def compared(self) -> Mask:
        """A label far from both answers says nothing of either, and would dilute the rest."""
        is_near = np.minimum(self.new.error_m, self.old.error_m) < self._cap_m
        return (self.new.scored | self.old.scored) & is_near

    @property
    def left_out(self) -> int:
        return int(((self.new.scored | self.old.scored) & ~self.compared).sum())

    @cached_property
    def group(self) -> Ints:
        """Only of the compared scans, since an outlying coordinate would upset the grouping."""
        group, scans = np.full(len(self.compared), -1), np.flatnonzero(self.compared)
        group[scans] = groups_of(self.old.survey.take(scans), self.old.manifest.frame)
        return group

    @cached_property
    def costs(self) -> tuple[Doubles, Doubles]:
        """The candidate's, and the live version's."""
        after, before = (
            np.minimum(error_m, self._cap_m) + WRONG_CELL_M * ~one.right_cell
            for one, error_m in ((self.new, self.fair_error_m), (self.old, self.old.error_m))
        )
        return after, before

    def by_cell(self, among: Mask) -> Iterator[tuple[str, Mask]]:
        for number, cell in enumerate(self.old.survey.cells):
            if (part := among & (self.old.survey.cell == number)).sum() >= FEWEST_IN_A_CELL:
                yield str(cell), part

    def regressions(self) -> list[str]:
        return [*self._worse(), *self._miscalibrated()]

    @cached_property
    def _cap_m(self) -> float:
        return gross_error_m(self.old)

    @cached_property
    def allowance(self) -> float:
        """The factor on each loss in metres that is let pass."""
        radii_m = self.old.radius_m[self.compared]
        return min(1, float(np.median(radii_m)) / FULL_ALLOWANCE_RADIUS_M)

    def _lower_bound(self, excess: Doubles, part: Mask) -> float:
        return lower_bound(excess, self.group, part)

    def _is_much_worse(self, part: Mask) -> bool:
        after, before = self.costs
        least_m = max(MUCH_WORSE * before[part].mean(), LEAST_MUCH_WORSE_M * self.allowance)
        excess = after - before
        return excess[part].mean() > least_m and self._lower_bound(excess, part) > 0

    def _worse(self) -> Iterator[str]:
        new, old, compared, (after, before) = self.new, self.old, self.compared, self.costs
        excess = after - before
        # A new floor is always a gain, which must not hide a loss on the old ones.
        if (known := compared & (old.true_cell >= 0)).any():
            loss, usual = excess[known].mean(), before[known].mean()
            is_real = self._lower_bound(excess, known) > 0 or loss > NEVER_WORSE_THAN * usual
            if known.sum() < FEWEST_FOR_SMALL_LOSSES:
                is_real = self._is_much_worse(known)
            if is_real and loss > NEGLIGIBLE * usual:
                yield f"it is worse overall: {usual + loss:.2f} m against {usual:.2f} m"
        for cell, part in self.by_cell(known):
            loss, usual = excess[part].mean(), before[part].mean()
            if self._is_much_worse(part):
                yield f"it is much worse on {cell}: {usual + loss:.2f} m against {usual:.2f} m"
        if self._lower_bound(old.located.astype(float) - new.located, compared) > MOST_LOCATED_LOST:
            now, usual = new.located[compared].mean(), old.located[compared].mean()
            yield f"it locates {now:.0%} of scans against {usual:.0%}"

    def _miscalibrated(self) -> Iterator[str]:
        new, old = self.new, self.old
        if not (both := self.compared & new.located & old.located).any():
            return
        coverage, old_coverage = new.within_radius[both].mean(), old.within_radius[both].mean()
        is_low = self._lower_bound(LEAST_COVERAGE - new.within_radius.astype(np.float64), both) > 0
        if is_low and coverage < old_coverage - MOST_COVERAGE_LOST:
            yield f"it has lost its calibration: its radius holds {coverage:.0%} of scans"
        widening = float(np.median(new.radius_m[both] / old.radius_m[both]))
        if widening > WIDEST_RADII and old_coverage >= LEAST_COVERAGE:
            yield f"it has lost its calibration: its radius is {widening:.1f} times as wide"


def lower_bound(excess: Doubles, group: Ints, part: Mask) -> float:
    """A one-sided confidence bound on the mean excess, by the cluster bootstrap."""
    return float(np.quantile(resampled_means(excess[part], group[part]), 1 - CONFIDENCE))
