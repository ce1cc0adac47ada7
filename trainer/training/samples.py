"""Labelled scans in the form that recipes learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from stream_app.engine.arrays import Doubles, Floats, Ints
from stream_app.engine.fixes import batches
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS, Readings
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.manifest import Cell
from stream_app.engine.runtime.devices import CPU
from stream_app.engine.zones import NO_ZONE
from trainer.surveys.survey import Survey

_EACH_SCAN = ("cell", "xy", "device", "time_s", "zone", "motion")


@dataclass(frozen=True)
class Samples:
    readings: Readings
    cell: Ints
    xy: Floats
    """Metres from the site's origin, and zeros for zones alone."""
    device: Ints
    time_s: Doubles
    zone: Ints
    motion: Doubles
    """As `Survey.motion`."""

    @classmethod
    def of(
        cls,
        survey: Survey,
        access_points: AccessPoints,
        cells: list[Cell],
        frame: Frame,
        zones: Sequence[str] = (),
    ) -> Self:
        numbers = {zone: number for number, zone in enumerate(zones)}
        return cls(
            survey.readings_for(access_points).known(),
            survey.cell_among(cells),
            frame.to_metres(survey.xy)
            if survey.has_coordinates
            else np.zeros_like(survey.xy, "f4"),
            survey.device_numbers(),
            survey.time_s,
            np.array([numbers.get(zone, NO_ZONE) for zone in survey.zone], np.int64),
            survey.motion,
        )

    @classmethod
    def at(cls, xy: Doubles, cell: Ints, zone: Ints, readings: Readings | None = None) -> Self:
        """Scans of no device or time. By default they heard nothing."""
        none = np.zeros(0, np.int64)
        if readings is None:
            readings = Readings.normalised(len(xy), none, none, none.astype(np.float32))
        unsaid = np.full((len(xy), 3), np.nan)
        return cls(readings, cell, xy.astype("f4"), np.arange(len(xy)), unsaid[:, 0], zone, unsaid)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in _EACH_SCAN)
        return cls(Readings.joined([part.readings for part in parts]), *arrays)

    def __len__(self) -> int:
        return len(self.readings)

    def take(self, scans: Ints) -> Self:
        arrays = (getattr(self, name)[scans] for name in _EACH_SCAN)
        return type(self)(self.readings.take(scans), *arrays)

    def by_device_and_time(self) -> Ints:
        """The order in which each device's scans make a track."""
        return np.lexsort([self.time_s, self.device])

    def with_signals(self, fewest: int = 1) -> Self:
        return self.take(np.flatnonzero(self.readings.counts >= fewest))

    def answerable(self) -> Self:
        return self.take(np.flatnonzero(self.readings.most_of_a_kind >= MIN_KNOWN_ACCESS_POINTS))

    def batches(self) -> Iterator[Self]:
        """As many scans at a time as an estimator takes."""
        first = 0
        for batch in batches(self.readings, CPU):
            yield self.take(first + np.arange(len(batch)))
            first += len(batch)

    def errors(self, xy: Floats) -> Floats:
        return np.asarray(np.linalg.norm(xy - self.xy, axis=1))


class Fold(NamedTuple):
    training: Samples
    held_out: Samples
