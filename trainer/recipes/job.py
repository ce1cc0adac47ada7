"""What every recipe is given, and what it gives back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch

from stream_app.engine.estimator import Estimates, Learned
from stream_app.engine.manifest import Cell
from trainer.samples import Samples

Progress = Callable[[range, str], Iterable[int]]
"""Wraps a loop's steps, to show how far it has come."""


@dataclass(frozen=True)
class Job:
    samples: Samples
    validation: Samples | None
    access_points: int
    cells: list[Cell]
    rng: np.random.Generator
    device: torch.device
    progress: Progress


@dataclass(frozen=True)
class Fit:
    learned: Learned
    tuned_on: str
    tuning: Samples
    estimates: Estimates
    """For the tuning scans, by a model that had not learned from them."""
