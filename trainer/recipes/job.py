"""What every recipe is given, and what it gives back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from stream_app.engine.estimator import Learned
from stream_app.engine.frame import Frame
from stream_app.engine.manifest import Cell
from stream_app.engine.readings import Floats, Mask
from trainer.samples import Samples

Progress = Callable[[range, str], Iterable[int]]
"""Wraps a loop's steps, to show how far it has come."""


@dataclass(frozen=True)
class Job:
    samples: Samples
    validation: Samples | None
    access_point_names: Sequence[str]
    cells: list[Cell]
    frame: Frame
    rng: np.random.Generator
    device: torch.device
    progress: Progress

    @property
    def access_points(self) -> int:
        return len(self.access_point_names)


@dataclass(frozen=True)
class Fit:
    learned: Learned
    errors: Floats
    """On the scans that were tuned on, by a model that had not learned from them."""
    right_cell: Mask
