"""Recent scans: no labels, and of each one's device only what tells it from the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np

from stream_app.engine.arrays import Ints, starts_of
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.readings import Readings

MOST_SCANS = 10_000
"""That one healing goes by. Each is compared with all the others."""


@dataclass(frozen=True)
class RecentScans:
    access_points: AccessPoints
    readings: Readings
    device: Ints
    """Scans with different numbers are from different devices."""
    day: Ints
    """Since 1970, in UTC."""
    is_chosen: bool = False
    """A person picked them, so they count even if all are from one device or one day."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = AccessPoints.among(chain.from_iterable(one.access_points.names for one in parts))
        return cls(
            names,
            Readings.joined([one.readings_for(names) for one in parts]),
            np.concatenate([one.device for one in parts]),
            np.concatenate([one.day for one in parts]),
            all(one.is_chosen for one in parts),
        )

    def __len__(self) -> int:
        return len(self.readings)

    def take(self, scans: Ints) -> Self:
        readings = self.readings.take(scans)
        return replace(self, readings=readings, device=self.device[scans], day=self.day[scans])

    def heard(self, times: int) -> list[str]:
        """The access points with at least this many readings."""
        columns = np.flatnonzero(np.bincount(self.readings.columns) >= times)
        return [self.access_points.names[column] for column in columns.tolist()]

    def evened(self, rng: np.random.Generator) -> Self:
        """A bounded sample, in which no device has more scans than the next busiest."""
        _, device, counts = np.unique(self.device, return_inverse=True, return_counts=True)
        order = np.lexsort([rng.random(len(self)), device])
        rank = np.empty_like(order)
        rank[order] = np.arange(len(self)) - starts_of(counts)[device[order]]
        fair = np.flatnonzero(rank < np.sort(counts)[-2:][0])
        return self.take(
            np.sort(fair[np.lexsort([rng.random(len(fair)), rank[fair]])[:MOST_SCANS]])
        )

    def readings_for(self, access_points: AccessPoints) -> Readings:
        return self.readings.renumbered(access_points.columns(self.access_points.names))
