"""What every recipe is given, and what it gives back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from stream_app.engine.model.frame import Frame
from stream_app.engine.model.manifest import Cell
from stream_app.engine.recipes.estimator import Learned
from trainer.training.record import Curves
from trainer.training.samples import Samples

Progress = Callable[[range, str], Iterable[int]]
"""Wraps a loop's steps, to show how far it has come."""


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

    @property
    def access_points(self) -> int:
        return len(self.access_point_names)


@dataclass(frozen=True)
class FittedRecipe:
    learned: Learned
    fold_models: list[tuple[Learned, Samples]]
    """Models like it, each with scans that it was tuned on but has not learned from."""
    losses: Curves
