"""Which access points have gone, come, moved or been replaced between older and newer scans."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from stream_app.engine.arrays import Doubles, Mask
from stream_app.engine.inputs.readings import Readings
from trainer.healing.expectation import Expectation, has_any, hearings
from trainer.healing.pairing import Pairing
from trainer.healing.replacements import Replacements
from trainer.healing.witnesses import Witnesses, ratio

ALL_BUT_NEVER = 0.05
"""The share of its expected hearings under which an access point is silent."""
UNEXPECTED = 0.7
"""The share of its strength beyond what was expected, over which an access point is new.
An unchanged one has 0.1 to 0.4."""
MISPLACED = 0.3
"""One that has moved has over this share both beyond what was expected and short of it."""
WORSE_THAN_PEERS = 0.6
"""And the older scans' correlation with it is under this, times that of its scans' peers."""
LEAST_CORRELATION = 0.4
"""With its scans' peers, for one that keeps to an area. A travelling hotspot has about 0."""


class ChangeEvidence(NamedTuple):
    """What newer scans say of older ones."""

    pairing: Pairing
    by_older: Expectation
    by_peers: Expectation
    witnesses: Witnesses
    visited: Doubles
    """For each access point, the share of its older readings whose scans have donors."""

    @classmethod
    def of(
        cls, older: Readings, newer: Readings, pairing: Pairing, witnesses: Witnesses, is_same: Mask
    ) -> Self:
        heard = hearings(older, len(is_same))
        return cls(
            pairing,
            Expectation.of(newer, pairing.matches, older, is_same),
            Expectation.of(newer, pairing.peers, newer, is_same),
            witnesses,
            ratio(has_any(pairing.donors) @ heard, heard.sum(axis=0)),
        )


@dataclass(frozen=True)
class Comparison:
    """A replaced access point and its successor are neither gone nor new."""

    is_gone: Mask
    is_new: Mask
    is_moved: Mask
    replacements: Replacements
    is_doubtful: Mask
    """It is not as it was, whether or not that is enough to change the survey."""

    @classmethod
    def of(cls, evidence: ChangeEvidence) -> Self:
        _, by_older, by_peers, witnesses, visited = evidence
        is_missed, heard = witnesses.bear_out(by_older.chance), by_older.heard
        is_silent = is_missed & (witnesses.share(heard, by_older.chance) <= ALL_BUT_NEVER)
        # One device that still hears it may be the only one with the right band.
        is_gone = is_missed & (heard.sum(axis=0) <= ALL_BUT_NEVER * by_older.chance.sum(axis=0))

        surplus = witnesses.share(by_older.surplus, by_older.strength)
        deficit = witnesses.share(by_older.deficit, by_older.expected)
        steadiness = by_peers.correlations()
        is_misplaced = is_missed & (np.minimum(surplus, deficit) > MISPLACED)
        is_misplaced &= by_older.correlations() < WORSE_THAN_PEERS * steadiness
        is_learnable = witnesses.bear_out(heard) & ~is_silent
        if not witnesses.is_surveyor:
            is_learnable &= steadiness > LEAST_CORRELATION
        is_new = is_learnable & (surplus > UNEXPECTED) & ~is_misplaced

        replacements = Replacements.among(is_silent, is_new, by_older, by_peers, visited)
        is_gone[replacements.old] = is_new[replacements.new] = False
        is_doubtful = is_silent | is_misplaced | (surplus > UNEXPECTED)
        return cls(is_gone, is_new, is_learnable & is_misplaced, replacements, is_doubtful)

    @property
    def is_changed(self) -> Mask:
        is_changed = self.is_gone | self.is_new | self.is_moved
        is_changed[self.replacements.old] = is_changed[self.replacements.new] = True
        return is_changed
