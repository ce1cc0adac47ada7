"""What each step of training is given: new variations on the survey's scans, with their labels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from stream_app.engine.arrays import Doubles, Floats, Ints
from stream_app.engine.inputs.readings import Readings
from trainer.training.job import Job
from trainer.training.places import PlaceClusters
from trainer.training.recipes.default.augmentation import augmented
from trainer.training.samples import Samples

BATCH_SIZE = 384
"""Scans in a step. Fewer taught no more for each scan, and paid for the optimiser more often."""
LABEL_WIDTH_GAPS = 0.6
"""The standard deviation of the Gaussian that spreads a label over places, in gaps between them."""
MAX_PLACES_IN_SOFTMAX = 4096
"""A larger site uses a sampled softmax, so that a step's cost does not grow with it."""


class PlaceLabels(NamedTuple):
    """Each scan's label, spread over the places around the truth."""

    candidates: Tensor | None
    """The places that the batch chooses among. None stands for all."""
    near: Tensor
    """A row for each scan, of numbers among the candidates."""
    shares: Tensor


class TrainingBatch(NamedTuple):
    readings: Readings
    place: PlaceLabels
    cell: Tensor
    xy: Tensor


def training_batches(
    job: Job, samples: Samples, places: PlaceClusters, emphasis: Doubles | None
) -> Iterator[TrainingBatch]:
    """Without end. `emphasis` is a factor on how often each cell is drawn."""
    # A place that was scanned often is drawn more, but not in proportion.
    cumulative = np.cumsum(
        np.sqrt(places.counts) * (1 if emphasis is None else emphasis[places.cell])
    )
    while True:
        drawn = np.searchsorted(cumulative, job.rng.random(BATCH_SIZE) * cumulative[-1])
        scans = places.some_scan(drawn, job.rng)
        readings, xy = augmented(samples, places, scans, job.access_points, job.rng)
        yield TrainingBatch(
            readings,
            _place_labels(places, drawn, xy, job.device),
            torch.as_tensor(places.cell[drawn], device=job.device),
            torch.as_tensor(xy, dtype=torch.float32, device=job.device),
        )


def _place_labels(
    places: PlaceClusters, drawn: Ints, xy: Floats, device: torch.device
) -> PlaceLabels:
    near, candidates = places.neighbours[drawn], None
    squares = np.square(places.xy[:, 0][near] - xy[:, :1])
    squares += np.square(places.xy[:, 1][near] - xy[:, 1:])
    squares[np.isinf(places.distances[drawn])] = np.inf
    closeness = squares / (-2 * (LABEL_WIDTH_GAPS * places.gap_m) ** 2)
    if len(places) > MAX_PLACES_IN_SOFTMAX:
        # The batch's own neighbourhoods stand in for a site that is too large to score whole.
        sampled, near = np.unique(near, return_inverse=True)
        candidates = torch.as_tensor(sampled, device=device)
    return PlaceLabels(
        candidates,
        torch.as_tensor(near, device=device),
        torch.as_tensor(closeness, dtype=torch.float32, device=device).softmax(dim=1),
    )
