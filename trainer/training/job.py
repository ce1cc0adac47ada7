"""What every recipe is given, and what it gives back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from schemas.anchor import Anchor
from stream_app.engine.arrays import Doubles, Ints
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.manifest import Cell
from stream_app.engine.recipes.estimator import Learned
from stream_app.engine.zones import NO_ZONE
from trainer.surveys.outlines import Outline, zones_at
from trainer.training.calibration import Allowance
from trainer.training.record import Curves
from trainer.training.samples import Samples

Progress = Callable[[range, str], Iterable[int]]
"""Wraps a loop's steps, to show how far it has come."""
FoldModel = tuple[Learned, Samples]
"""A model, with scans that it has not learned from."""


def no_progress(steps: range, _title: str) -> range:
    return steps


@dataclass(frozen=True)
class Job:
    samples: Samples
    validation: Samples | None
    access_point_names: Sequence[str]
    cells: list[Cell]
    zones: list[str]
    frame: Frame
    rng: np.random.Generator
    device: torch.device
    progress: Progress
    has_coordinates: bool = True
    anchors: Sequence[Anchor] = ()
    """Those that were given. With them, there may be few samples or none."""
    outlines: Sequence[Outline] = ()
    """Given only beside anchors, since zones must then be known where there are no labels."""
    stays_surveyed: bool = False
    """As in `SiteFacts`."""

    @property
    def access_points(self) -> int:
        return len(self.access_point_names)

    @property
    def tuned_on(self) -> str:
        return "the validation file" if self.validation else "held-out scans"

    def outlined_zones(self, metres: Doubles, cell: Ints) -> Ints:
        """The number of the zone that each point lies in, or NO_ZONE."""
        xy = metres / self.frame.metres_per_unit + self.frame.origin
        numbers = {zone: number for number, zone in enumerate(self.zones)}
        names = zones_at(xy, self.cells, cell, self.outlines)
        return np.array([numbers.get(name, NO_ZONE) for name in names], np.int64)


@dataclass(frozen=True)
class FittedRecipe:
    learned: Learned
    fold_models: list[FoldModel]
    """Models like it, on whose scans it was tuned."""
    losses: Curves
    tuned_on: str
    """What those scans are."""
    allowance: Allowance = field(default_factory=Allowance)
    """From the errors of those scans to the errors of later ones."""
    is_surveyed: bool = True
    simulated: Samples | None = None
    """Scans that stand in for a survey, wherever the model rests on its anchors alone."""
