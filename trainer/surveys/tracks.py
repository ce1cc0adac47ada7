"""Which labelled scans follow one another in a device's track."""

from typing import NamedTuple, Self

import numpy as np

from stream_app.engine.arrays import Doubles, Ints
from stream_app.engine.tracking.track import SILENCE_MS


class TrackSteps(NamedTuple):
    """Pairs of scans of one device, close enough in time for the tracker to join them."""

    before: Ints
    after: Ints

    @classmethod
    def among(cls, scans: Ints, device: np.ndarray, time_s: Doubles) -> Self:
        """`scans` must be in order of device and then of time."""
        before, after = scans[:-1], scans[1:]
        is_soon = time_s[after] - time_s[before] <= SILENCE_MS / 1000
        follows = is_soon & (device[before] == device[after])
        return cls(before[follows], after[follows])

    def false_floor_changes(self, cell: Ints, true_cell: Ints) -> int:
        """The steps at which the answer changes to a cell that the device is not in."""
        now = cell[self.after]
        return int(((now != cell[self.before]) & (now != true_cell[self.after])).sum())
