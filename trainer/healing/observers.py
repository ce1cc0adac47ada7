"""The devices and days behind some newer scans, and whether enough of them confirm a change."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from stream_app.engine.arrays import Doubles, Ints, Mask
from stream_app.engine.drift.quorum import FEWEST_DAYS, FEWEST_DEVICES
from trainer.healing.recent import RecentScans
from trainer.healing.weights import ratio, sums_by

FEWEST_HEARINGS = 10
"""Of one access point, heard or missed. Fewer may be chance."""
MOST_ON_ONE_DAY = 0.9
"""A share of those. A stray few do not make a second day."""


@dataclass(frozen=True)
class Observers:
    device: Ints
    """For each scan, numbered from 0, as is `day`."""
    day: Ints
    fewest_devices: int = 1
    fewest_days: int = 1

    @classmethod
    def of(cls, recent: RecentScans) -> Self:
        device, day = (
            np.unique(one, return_inverse=True)[1] for one in (recent.device, recent.day)
        )
        if recent.is_chosen:
            return cls(device, day, min(FEWEST_DEVICES, device.max() + 1))
        return cls(device, day, FEWEST_DEVICES, FEWEST_DAYS)

    @classmethod
    def of_labels(cls, scans: int) -> Self:
        """One device on one day is enough for scans that have labels."""
        return cls(np.zeros(scans, np.int64), np.zeros(scans, np.int64))

    def of_any_day(self) -> Self:
        return replace(self, fewest_days=1)

    @property
    def are_enough(self) -> bool:
        devices, days = (len(np.unique(one)) for one in (self.device, self.day))
        return devices >= self.fewest_devices and days >= self.fewest_days

    def take(self, scans: Ints) -> Self:
        return replace(self, device=self.device[scans], day=self.day[scans])

    def confirm(self, hearings: sparse.csr_array) -> Mask:
        """For each access point. `hearings` has a row for each scan, and may hold fractions."""
        total, by_day = hearings.sum(axis=0), sums_by(self.day, hearings)
        devices, days = ((one >= 1).sum(axis=0) for one in (sums_by(self.device, hearings), by_day))
        is_enough = (devices >= self.fewest_devices) & (days >= self.fewest_days)
        if self.fewest_days > 1:
            is_enough &= by_day.max(axis=0).toarray() <= MOST_ON_ONE_DAY * total
        return np.asarray(is_enough & (total >= FEWEST_HEARINGS))

    def share(self, part: sparse.csr_array, whole: sparse.csr_array) -> Doubles:
        """For each access point, without the device that gives most of the part."""
        parts, wholes = sums_by(self.device, part), sums_by(self.device, whole)
        part_sum, whole_sum = parts.sum(axis=0), wholes.sum(axis=0)
        if self.fewest_devices > 1:
            most = parts.argmax(axis=0), np.arange(parts.shape[1])
            part_sum, whole_sum = part_sum - parts[most], whole_sum - wholes[most]
        return ratio(part_sum, whole_sum)
