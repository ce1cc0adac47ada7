"""Which access points have gone, come, moved or been replaced between older and newer scans."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from stream_app.engine.arrays import Ints, Mask
from trainer.healing.changes import AccessPointChanges
from trainer.healing.evidence import ChangeEvidence
from trainer.healing.replacements import Replacements
from trainer.healing.weights import has_any, ratio, sums_by

SILENT_SHARE = 0.05
"""The share of its expected hearings under which an access point is silent."""
UNEXPECTED = 0.7
"""The share of its strength beyond what was expected, over which an access point is new.
An unchanged one has 0.1 to 0.4 on the public surveys."""
MISPLACED = 0.3
"""One that has moved has over this share both beyond what was expected and short of it."""
WORSE_THAN_PEERS = 0.6
"""And the older scans' correlation with it is under this, times that of its scans' peers."""
MOVED_WEIGHT = 2
"""Beside one that is merely unknown or missing, since it leads a scan to the wrong place."""
FEWEST_SCANS_IN_A_CELL = 30
"""For the share of its readings that have changed to be more than chance."""


class FoundChanges(NamedTuple):
    """A successor is neither new nor moved, and what it replaces has not gone."""

    is_gone: Mask
    is_new: Mask
    is_moved: Mask
    replacements: Replacements
    is_doubtful: Mask
    """It is not as it was, whether or not that is enough to change the survey."""

    @classmethod
    def of(cls, evidence: ChangeEvidence) -> Self:
        observers, by_older, by_peers = evidence.observers, evidence.by_older, evidence.by_peers
        heard, chance = by_older.heard, by_older.chance
        is_expected = observers.confirm(chance)
        is_unheard = observers.share(heard, chance) <= SILENT_SHARE
        is_silent = is_expected & is_unheard
        # One device that still hears it may be the only one with the right band.
        is_gone = is_expected & (heard.sum(axis=0) <= SILENT_SHARE * chance.sum(axis=0))

        surplus = observers.share(by_older.surplus, by_older.strength)
        deficit = observers.share(by_older.deficit, by_older.expected)
        is_misplaced = is_expected & (np.minimum(surplus, deficit) > MISPLACED)
        is_misplaced &= by_older.correlations < WORSE_THAN_PEERS * by_peers.correlations
        has_come = observers.confirm(heard) & ~is_silent & (is_misplaced | (surplus > UNEXPECTED))
        is_learnable = has_come & evidence.keeps_to_an_area()
        is_moved, is_new = is_learnable & is_misplaced, is_learnable & ~is_misplaced

        # Its successor's hearings confirm that it has left, so it needs none of its own.
        has_left = (is_unheard & has_any(chance.T) & ~has_come) | is_moved
        replaced = Replacements.among(has_left, has_come, evidence)
        is_gone[replaced.old] = is_new[replaced.new] = is_moved[replaced.new] = False
        is_doubtful = is_silent | is_misplaced | (surplus > UNEXPECTED)
        return cls(is_gone, is_new, is_moved, replaced, is_doubtful)

    def most_changed_share(self, evidence: ChangeEvidence, cell: Ints, was_heard: Mask) -> float:
        """Of the strength that was heard or expected, in the cell where that share is greatest.

        One that has gone counts only if it `was_heard`: it may be in a band that no device has.
        """
        is_changed = (self.is_gone & was_heard) | self.is_new | self.is_moved
        is_changed[self.replacements.old] = is_changed[self.replacements.new] = True
        in_cell = sums_by(cell, evidence.pairing.matches.T)
        both = in_cell @ (evidence.by_older.strength + evidence.by_older.expected)
        shares = ratio(both @ np.where(self.is_moved, MOVED_WEIGHT, is_changed), both.sum(axis=1))
        return float(shares[in_cell.sum(axis=1) >= FEWEST_SCANS_IN_A_CELL].max(initial=0))

    def named(self, names: Sequence[str]) -> AccessPointChanges:
        gone, new, moved = (
            [names[column] for column in np.flatnonzero(is_so).tolist()]
            for is_so in (self.is_gone, self.is_new, self.is_moved)
        )
        pairs = zip(self.replacements.old, self.replacements.new, strict=True)
        replaced = {names[old]: names[successor] for old, successor in pairs}
        return AccessPointChanges(gone=gone, new=new, moved=moved, replaced=replaced)
