"""Matching scans with no labels to a survey, on access points that are not known to be unchanged.

A match shows which have changed, and that makes the next match better.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from stream_app.engine.arrays import Ints, Mask
from stream_app.engine.inputs.readings import Readings
from trainer.healing.change_days import outdated
from trainer.healing.detection import FoundChanges
from trainer.healing.evidence import ChangeEvidence
from trainer.healing.expectation import hearings, is_heard
from trainer.healing.observers import Observers
from trainer.healing.pairing import OlderPoints, by_signals, is_like_the_usual, signatures

REMATCHES = 2
"""Each leaves out the access points that were found changed, and takes in their successors."""


@dataclass(frozen=True)
class Matching:
    older: Readings
    points: OlderPoints
    newer: Readings
    observers: Observers
    access_points: int

    def take(self, scans: Ints) -> Self:
        """With only those newer scans."""
        if len(scans) == len(self.newer):
            return self
        return replace(self, newer=self.newer.take(scans), observers=self.observers.take(scans))

    def outdated(self) -> Mask:
        first = self._first
        chance = first.by_older.chance + first.by_peers.chance * ~self._is_surveyed
        return outdated(hearings(self.newer, self.access_points), chance, self.observers)

    def heard_before(self, is_outdated: Mask) -> Mask:
        """The access points in those scans, from the devices that have scanned since."""
        device = self.observers.device
        scans = np.flatnonzero(is_outdated & np.isin(device, device[~is_outdated]))
        return is_heard(self.newer.take(scans), self.access_points)

    def settled(self) -> tuple[ChangeEvidence, FoundChanges]:
        evidence = self._first
        found, every = FoundChanges.of(evidence), np.ones(len(self.older), bool)
        # No device is believed where other devices hear something else, or have not been.
        is_confirmed = is_like_the_usual(evidence.by_peers.scan_cosines(), self.observers.device)
        newer = self.newer.keep(is_confirmed[self.newer.rows])
        for _ in range(REMATCHES):
            renamed = found.replacements.applied_to(self.older, every, self.access_points)
            is_same = self._is_shared & ~found.is_doubtful
            evidence = self._evidence(renamed, newer, is_same, found.replacements.new)
            found = FoundChanges.of(evidence)
        return evidence, found

    @cached_property
    def _is_surveyed(self) -> Mask:
        return is_heard(self.older, self.access_points)

    @cached_property
    def _is_shared(self) -> Mask:
        heard = hearings(self.newer, self.access_points)
        return self._is_surveyed & self.observers.of_any_day().confirm(heard)

    @cached_property
    def _first(self) -> ChangeEvidence:
        return self._evidence(self.older, self.newer, self._is_shared, np.zeros(0, np.int64))

    def _evidence(
        self, renamed: Readings, newer: Readings, is_same: Mask, successors: Ints
    ) -> ChangeEvidence:
        is_usable = is_same.copy()
        is_usable[successors] = True
        old, new = signatures(renamed, is_usable), signatures(newer, is_usable)
        pairing = by_signals(old, self.points, new, self.observers)
        return ChangeEvidence.of(self.older, newer, pairing, self.observers, is_same)
