"""What newer scans say of older ones, once they have been paired."""

from typing import NamedTuple, Self

from stream_app.engine.arrays import Mask
from stream_app.engine.inputs.readings import Readings
from trainer.healing.expectation import Expectation, has_any
from trainer.healing.pairing import Pairing
from trainer.healing.witnesses import Witnesses


class ChangeEvidence(NamedTuple):
    older: Readings
    newer: Readings
    pairing: Pairing
    witnesses: Witnesses
    is_same: Mask
    """The access points that are taken to be unchanged."""
    by_older: Expectation
    by_peers: Expectation

    @classmethod
    def of(
        cls, older: Readings, newer: Readings, pairing: Pairing, witnesses: Witnesses, is_same: Mask
    ) -> Self:
        by_older = Expectation.of(newer, pairing.matches, older, is_same)
        by_peers = Expectation.of(newer, pairing.peers, newer, is_same)
        return cls(older, newer, pairing, witnesses, is_same, by_older, by_peers)

    @property
    def matched_share(self) -> float:
        return float(has_any(self.pairing.matches).mean())
