"""A model's answers to scans that it has not seen, from which the last parts are fitted."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stream_app.engine.fixes import Fixes, fixes_of
from stream_app.engine.recipes.estimator import Estimator, Places
from trainer.training.job import Job
from trainer.training.samples import Samples

MOST_HELD_OUT_SCANS = 6000
"""Over all folds. They are tracked once for each point of the tracker's grid,
so this bounds its time."""
RUN_SCANS = 50
"""A larger fold is sampled in runs of this many, which are long enough for a track to settle."""


@dataclass(frozen=True)
class HeldOutFixes:
    """Held-out scans, by device and time, with the answers of a model that has not seen them."""

    samples: Samples
    fixes: Fixes
    places: Places

    @classmethod
    def of(cls, job: Job, estimator: Estimator, held_out: Samples, folds: int) -> Self:
        order = held_out.by_device_and_time()
        # Evenly spread runs, so that a large survey's tracks are not broken up.
        runs = np.array_split(order, max(1, len(order) // RUN_SCANS))
        samples = held_out.take(
            np.concatenate(runs[:: -(-len(order) * folds // MOST_HELD_OUT_SCANS)])
        )
        fixes = fixes_of(estimator, samples.readings, job.frame, with_posterior=True)
        return cls(samples, fixes, estimator.places)
