"""Labelled scans in the form that recipes learn from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stream_app.engine.access_points import AccessPoints
from stream_app.engine.engine import MIN_KNOWN_ACCESS_POINTS
from stream_app.engine.frame import Frame
from stream_app.engine.manifest import Cell
from stream_app.engine.readings import Doubles, Floats, Ints, Readings
from trainer.surveys.survey import Survey


@dataclass(frozen=True)
class Samples:
    readings: Readings
    cell: Ints
    xy: Floats
    """Metres from the site's origin."""
    device: Ints
    time_s: Doubles

    @classmethod
    def of(
        cls, survey: Survey, access_points: AccessPoints, cells: list[Cell], frame: Frame
    ) -> "Samples":
        """The survey's scans that a model with these access points would answer."""
        samples = cls(
            survey.readings_for(access_points).known(),
            survey.cell_among(cells),
            frame.to_metres(survey.xy),
            np.unique(survey.device, return_inverse=True)[1],
            survey.time_s,
        )
        return samples.take(np.flatnonzero(samples.readings.counts >= MIN_KNOWN_ACCESS_POINTS))

    def __len__(self) -> int:
        return len(self.readings)

    def take(self, scans: Ints) -> Self:
        return type(self)(
            self.readings.take(scans),
            self.cell[scans],
            self.xy[scans],
            self.device[scans],
            self.time_s[scans],
        )

    def errors(self, xy: Floats) -> Floats:
        return np.asarray(np.linalg.norm(xy - self.xy, axis=1))
