"""Holding out scans that have a zone alone. Those of one visit to a zone are near copies."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np

from stream_app.engine.arrays import Ints, starts_of
from stream_app.errors import InputError
from trainer.training.places import zone_places
from trainer.training.samples import Fold, Samples

FOLDS = 3
"""Few, since each trains a network, and enough that a zone keeps most of its scans in each."""
ENOUGH_SCANS = 1500
"""No further fold is made once so many have been held out."""
PAUSE_BETWEEN_VISITS_S = 600
"""A device that was silent for longer may have been elsewhere."""
LEAST_ABSENCE_S = 60
"""A sooner return is the same visit. It may be two surveyors, in a file that names no devices."""
FEWEST_SCANS_IN_VISIT = 3
"""Where scans have no times and a zone's rows are seldom together, their order shows no visits."""
LEAST_SHARE_OF_ZONES = 0.2
"""Devices or visits are held out if this share of the zones have several."""


class Grouping(StrEnum):
    """From the most like later scans to the least. A model's `tuned_on` is one of these."""

    DEVICES = "held-out devices"
    VISITS = "held-out visits"
    STRETCHES = "held-out stretches of the same visits"


@dataclass(frozen=True)
class ZoneHoldout:
    samples: Samples
    grouping: Grouping
    group: Ints
    """Scans of one group are held out together. Each group is within one zone."""

    @classmethod
    def for_survey(cls, samples: Samples) -> Self:
        place, device = zone_places(samples), _named_devices(samples)
        for grouping, key in (Grouping.DEVICES, device), (Grouping.VISITS, _visits(samples)):
            group = _within(place, key)
            if (_groups_of_each(place, group) > 1).mean() >= LEAST_SHARE_OF_ZONES:
                return cls(samples, grouping, group)
        return cls(samples, Grouping.STRETCHES, _within(place, _stretches(samples)))

    def folds(self, rng: np.random.Generator) -> list[Fold]:
        """Each holds out the same devices, or the same round of visits, from every zone.

        Otherwise a held-out scan would be drawn to the next room, where its own device's scans of
        a minute later were learned. No zone is ever held out whole.
        """
        place, device = zone_places(self.samples), _named_devices(self.samples)
        if self.grouping is Grouping.DEVICES:
            device = np.unique(device, return_inverse=True)[1]
            turn = rng.permutation(device.max() + 1)[device] % FOLDS
        else:
            turn = (self.group - starts_of(_groups_of_each(place, self.group))[place]) % FOLDS
        folds: list[Fold] = []
        for number in rng.permutation(FOLDS):
            held_out = (turn == number) & np.isin(place, place[turn != number])
            if held_out.any() and sum(len(fold.held_out) for fold in folds) < ENOUGH_SCANS:
                masks = ~held_out, held_out
                folds.append(Fold(*(self.samples.take(np.flatnonzero(mask)) for mask in masks)))
        if not folds and self.grouping is Grouping.DEVICES:  # Its devices all had one turn.
            return replace(self, grouping=Grouping.VISITS).folds(rng)
        if not folds:
            raise InputError("Each zone has only one scan: take about ten in each.")
        return folds


def visits_or_stretches(samples: Samples) -> Ints:
    """A number for each scan: its visit, or its stretch if its zone had only one visit."""
    place = zone_places(samples)
    visit = _within(place, _visits(samples))
    is_only = _groups_of_each(place, visit)[place] == 1
    return _within(visit, is_only * _stretches(samples))


def _within(outer: Ints, inner: Ints) -> Ints:
    """A number for each pair, so that those with the same first are numbered in a row."""
    return np.unique(outer << 32 | inner, return_inverse=True)[1]


def _groups_of_each(place: Ints, group: Ints) -> Ints:
    return np.bincount(place[np.unique(group, return_index=True)[1]])


def _named_devices(samples: Samples) -> Ints:
    """Rows that name no device each have a number of their own. Here they share one."""
    return np.where(np.bincount(samples.device)[samples.device] > 1, samples.device + 1, 0)


def _visits(samples: Samples) -> Ints:
    """Runs of one device's scans in one zone, by their times or else by their order."""
    device = _named_devices(samples)
    pair = _within(device, zone_places(samples))
    by_time = np.lexsort([samples.time_s, device])
    run = np.cumsum(np.diff(pair[by_time], prepend=-1) != 0)[by_time.argsort()]
    if np.isnan(samples.time_s).all() and run.max() * FEWEST_SCANS_IN_VISIT > len(run):
        return device
    order = np.lexsort([samples.time_s, pair])
    gap_s = np.diff(samples.time_s[order], prepend=np.nan)
    has_been_away = (np.diff(run[order], prepend=0) != 0) & ~(gap_s < LEAST_ABSENCE_S)
    begins = has_been_away | (gap_s > PAUSE_BETWEEN_VISITS_S)
    begins |= np.diff(pair[order], prepend=-1) != 0
    return np.asarray(np.cumsum(begins)[order.argsort()])


def _stretches(samples: Samples) -> Ints:
    """Which of its zone's FOLDS stretches of time each scan is in."""
    place = zone_places(samples)
    scans = np.bincount(place)
    rank = np.lexsort([samples.time_s, place]).argsort() - starts_of(scans)[place]
    return np.asarray(rank * FOLDS // scans[place])
