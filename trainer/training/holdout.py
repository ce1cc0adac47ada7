"""Holding scans out in whole groups, since scans from one spot or one hour are near copies."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from stream_app.engine.arrays import Floats, Ints, Mask
from stream_app.engine.model.frame import Frame
from stream_app.errors import InputError
from trainer.surveys.points import apart_by_cell
from trainer.surveys.survey import Survey
from trainer.training.calibration import Allowance
from trainer.training.places import PlaceClusters, grid_places
from trainer.training.samples import Fold, Samples
from trainer.training.zone_holdout import visits_or_stretches

FOLDS = 5
"""Each holds out a fifth, so that a fold's model is much like the final one."""
SPOT_M = 1.0
"""Scans within a square of this width were taken standing on one spot."""
PAUSE_BETWEEN_WALKS_S = 120
"""A longer gap between one device's scans starts another walk."""
FEWEST_GROUPS = 25
"""Five for each fold. Long walks are cut into this many stretches, and blocks are never fewer."""
SHARE_OF_SPOTS_HIDDEN = 0.2
"""From training, in a survey of several rounds. It is the same share as a fold's."""
BLOCK_WIDTHS_M = (2, 3, 4, 5, 6)
"""Of the squares in which a dense survey is held out. The narrowest that will do is taken."""
INDEPENDENT_M = 1.5
"""Scans of one pass that are nearer than this share their fading, and often their very readings."""
# These three were set on the public surveys.
UNTHINNED_ERROR = 0.85
"""Of a fold's. Errors go with the gaps between spots, and a fold lacks a fifth of the spots, so
this is 0.8 along corridors and √0.8 on open floors."""
OFF_SPOT_GAPS = 0.85
"""The error of standing off the surveyed spots, in gaps between them. Later scans come from
between the spots, and from a step beyond the outermost."""
ANOTHER_DAY_M = 1.1
"""The least error that a survey cannot show, from another way of holding the device, other people
and doors, and the labels' own slack."""
DAY_S = 86_400


@dataclass(frozen=True)
class Holdout:
    samples: Samples
    group: Ints
    """Scans of one group are held out together."""
    spot: Ints | None = None
    """Given where other groups stand on a held-out group's very spots. Later scans also come
    from between spots, so some spots are then hidden from training too."""
    is_by_walk: bool = False

    @classmethod
    def by_spot(cls, samples: Samples) -> Self:
        return cls(samples, grid_places(samples, SPOT_M))

    @classmethod
    def for_survey(cls, samples: Samples) -> Self:
        """By walk for a survey taken on the move, by round for a repeated one, or by area."""
        if is_on_the_move(samples) and (walk := _walks(samples)).max() < len(samples) / 2:
            return cls(samples, walk, is_by_walk=True)
        spot = grid_places(samples, SPOT_M)
        round_ = _numbered(samples.cell, samples.device, np.nan_to_num(samples.time_s // DAY_S))
        first_scans = np.unique(_numbered(spot, round_), return_index=True)[1]
        revisited = np.bincount(spot[first_scans]) > 1
        # Rows that name no device each get one of their own, and make no rounds.
        if revisited.mean() > 1 / 2 and FOLDS <= round_.max() + 1 < len(samples) / 2:
            return cls(samples, round_, spot)
        return cls._by_area(samples)

    @classmethod
    def _by_area(cls, samples: Samples) -> Self:
        """By spot, or by blocks wide enough that most held-out scans have no near copy."""
        holdout = cls.by_spot(samples)
        for width_m in BLOCK_WIDTHS_M:
            blocks = grid_places(samples, width_m)
            if holdout.usual_gap_m() >= INDEPENDENT_M or blocks.max() + 1 < FEWEST_GROUPS:
                break
            holdout = cls(samples, blocks)
        return holdout

    def folds(self, most: int, rng: np.random.Generator) -> list[Fold]:
        """Each holds out another fifth of the groups, and never all of a cell."""
        fifth = (rng.permutation(self.group.max() + 1) % FOLDS)[self.group]
        folds = self._folds((fifth == number for number in range(FOLDS)), most, rng)
        # In a tiny survey, chance must not decide whether anything can be held out.
        groups = (self.group == group for group in range(self.group.max() + 1))
        folds = folds or self._folds(groups, 1, rng)
        if not folds:
            raise InputError("The survey has too few places to hold any out: add more scans.")
        return folds

    def allowance(self) -> Allowance:
        """From its held-out scans' errors to those of scans on a later day."""
        if self.is_by_walk:  # A held-out walk keeps to no spots, just like a later one.
            return Allowance(added_m=ANOTHER_DAY_M)
        off_spot_m = OFF_SPOT_GAPS * PlaceClusters.of(self.samples, SPOT_M).gap_m
        return Allowance(UNTHINNED_ERROR, max(ANOTHER_DAY_M, off_spot_m))

    def usual_gap_m(self) -> float:
        """From a held-out scan to the nearest that is trained on. No seed changes it."""
        points = apart_by_cell(self.samples.xy, self.samples.cell)
        fifth, gaps = np.random.default_rng(0).permutation(self.group.max() + 1) % FOLDS, []
        for number in range(FOLDS):
            held_out = fifth[self.group] == number
            gaps.append(KDTree(points[~held_out]).query(points[held_out])[0])
        return float(np.median(np.concatenate(gaps)))

    def _folds(self, parts: Iterable[Mask], most: int, rng: np.random.Generator) -> list[Fold]:
        folds: list[Fold] = []
        for part in parts:
            held_out = self._leaving_each_cell(part, np.ones(len(part), dtype=bool))
            training = ~held_out
            if self.spot is not None:
                # Where no other round went, the survey would have a void that it has not now.
                held_out &= np.isin(self.spot, self.spot[training])
                hidden = rng.random(self.spot.max() + 1) < SHARE_OF_SPOTS_HIDDEN
                training &= ~self._leaving_each_cell(hidden[self.spot], training)
            if held_out.any() and training.sum() > 1 and len(folds) < most:
                masks = training, held_out
                folds.append(Fold(*(self.samples.take(np.flatnonzero(mask)) for mask in masks)))
        return folds

    def _leaving_each_cell(self, taken: Mask, among: Mask) -> Mask:
        cell = self.samples.cell
        return taken & np.isin(cell, cell[among & ~taken])


def groups_of(survey: Survey, frame: Frame) -> Ints:
    """A number for each scan: its walk if the survey was taken on the move, or else its spot.

    With zones alone, it is its visit.
    """
    zones = sorted(set(survey.zone))
    samples = Samples.of(survey, survey.access_points, survey.cells, frame, zones)
    if not survey.is_placed.all():
        return visits_or_stretches(samples)
    holdout = Holdout.for_survey(samples) if is_on_the_move(samples) else Holdout.by_spot(samples)
    return np.unique(holdout.group, return_inverse=True)[1]


def walks_of(samples: Samples) -> Ints | None:
    """The groups of a survey that was taken on the move."""
    return Holdout.for_survey(samples).group if is_on_the_move(samples) else None


def has_enough_spots(cell: Ints, metres: Floats, fewest: int = FEWEST_GROUPS) -> bool:
    """By default, for cross-validation to tell one method from another."""
    return len(np.unique(np.column_stack([cell, metres // SPOT_M]), axis=0)) >= fewest


def is_on_the_move(samples: Samples) -> bool:
    return bool(_numbered(samples.cell, *samples.xy.T).max() > len(samples) / 2)


def _numbered(*columns: np.ndarray) -> Ints:
    """A number for each distinct row."""
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1]


def _walks(samples: Samples) -> Ints:
    """Runs of one device's scans with no long pause. A very long run is cut into several."""
    order = samples.by_device_and_time()
    changed = np.diff(samples.device[order], prepend=-1) != 0
    begins = changed | (np.diff(samples.time_s[order], prepend=0) > PAUSE_BETWEEN_WALKS_S)
    steps = np.arange(len(order))
    since_beginning = steps - np.maximum.accumulate(steps * begins)
    walk = np.empty_like(order)
    walk[order] = np.cumsum(since_beginning % max(1, len(order) // FEWEST_GROUPS) == 0) - 1
    return walk
