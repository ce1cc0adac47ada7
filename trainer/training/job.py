"""What every recipe is given, and what it gives back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from stream_app.engine.model.frame import Frame
from stream_app.engine.model.manifest import Cell
from stream_app.engine.recipes.estimator import Learned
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

    @property
    def access_points(self) -> int:
        return len(self.access_point_names)


@dataclass(frozen=True)
class FittedRecipe:
    learned: Learned
    fold_models: list[FoldModel]
    """Models like it, on whose scans it was tuned."""
    losses: Curves
    allowance: Allowance = field(default_factory=Allowance)
    """From the errors of those scans to the errors of later ones."""
    tuned_on: str = "held-out scans"
    """What those scans are, unless they are a validation file's."""
