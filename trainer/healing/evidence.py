"""What newer scans say of older ones, once they have been paired."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from stream_app.engine.arrays import Mask
from stream_app.engine.inputs.readings import Readings
from trainer.healing.expectation import Expectation
from trainer.healing.observers import Observers
from trainer.healing.pairing import Pairing
from trainer.healing.weights import has_any, weighted_median

LEAST_CORRELATION = 0.4
"""With its scans' peers, for an access point that keeps to an area. A hotspot has about 0."""
OF_USUAL_CORRELATION = 0.6
"""And at least this, times that of the site's access points. A small site's are all high."""


class ChangeEvidence(NamedTuple):
    """Scans that were paired by their signals count only where their peers agree with them.

    Those that were paired by their labels need no peer to agree.
    """

    older: Readings
    newer: Readings
    pairing: Pairing
    observers: Observers
    is_same: Mask
    """The access points that are taken to be unchanged."""
    by_older: Expectation
    by_peers: Expectation

    @classmethod
    def of(
        cls, older: Readings, newer: Readings, pairing: Pairing, observers: Observers, is_same: Mask
    ) -> Self:
        by_older = Expectation.of(newer, pairing.matches, older, is_same)
        by_peers = Expectation.of(newer, pairing.peers, newer, is_same)
        return cls(older, newer, pairing, observers, is_same, by_older, by_peers)

    @property
    def matched_share(self) -> float:
        return float(has_any(self.pairing.matches).mean())

    def keeps_to_an_area(self) -> Mask:
        """For each access point: its levels agree with what peers heard at the same places."""
        if self.pairing.is_by_labels:
            return np.ones_like(self.is_same)
        correlations, hearings = self.by_peers.correlations, self.by_older.heard.sum(axis=0)
        usual = weighted_median(correlations, hearings) if hearings.any() else 0
        return correlations > max(LEAST_CORRELATION, OF_USUAL_CORRELATION * usual)

    def heard_by_peers(self, readings: sparse.csr_array) -> sparse.csr_array:
        """Those of the newer scans' readings whose access points a peer has heard too."""
        return readings if self.pairing.is_by_labels else readings * (self.by_peers.chance > 0)
