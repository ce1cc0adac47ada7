"""What the default recipe learns from a survey: a network for signals, and anchors for ranges."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS
from stream_app.engine.recipes.estimator import Learned
from stream_app.errors import InputError
from trainer.training.job import FittedRecipe, Job
from trainer.training.recipes import default
from trainer.training.recipes.anchored import ranges
from trainer.training.recipes.anchored.links import PlacedAnchor
from trainer.training.recipes.anchored.ranges import FEWEST_SURVEYED_SPOTS

log = logging.getLogger(__name__)

_TOO_FEW_RANGES = (
    f"Learning from ranges needs two anchors that each gave a range at {FEWEST_SURVEYED_SPOTS}"
    " spots or more, a metre or more apart, or else a file of anchors."
)


def fit(job: Job, given: Sequence[PlacedAnchor] = ()) -> FittedRecipe:
    if job.samples.readings.ranges is None:
        return default.fit(job)
    signals = job.samples.with_signals(MIN_KNOWN_ACCESS_POINTS)
    validation = job.validation and job.validation.with_signals(MIN_KNOWN_ACCESS_POINTS)
    by_signals = None
    if len(np.unique(signals.xy, axis=0)) >= FEWEST_SURVEYED_SPOTS:
        by_signals = default.fit(replace(job, samples=signals, validation=validation or None))
    by_ranges = ranges.fit(job, given)
    if by_signals and by_ranges:
        return _combined(by_signals, by_ranges)
    if by_signals:
        log.warning("Leaving out the ranges. %s", _TOO_FEW_RANGES)
        return by_signals
    if not by_ranges:
        raise InputError(_TOO_FEW_RANGES)
    if len(signals):
        log.warning(
            "Leaving out the signals, which were heard at under %d spots.", FEWEST_SURVEYED_SPOTS
        )
    return by_ranges


def _combined(by_signals: FittedRecipe, by_ranges: FittedRecipe) -> FittedRecipe:
    """Each held-out scan goes to the fold model of the part that would decide its answer."""
    network = by_signals.learned
    learned = Learned(
        network.cells, network.parameters, {**network.arrays, **by_ranges.learned.arrays}
    )
    unranged = [
        (part, scans.take(rows))
        for part, scans in by_signals.fold_models
        if len(rows := np.flatnonzero(scans.readings.ranges_or_empty().counts == 0))
    ]
    held_out = [sum(len(one) for _, one in folds) for folds in (unranged, by_ranges.fold_models)]
    most = by_signals if held_out[0] > held_out[1] else by_ranges
    folds = unranged + by_ranges.fold_models
    return FittedRecipe(learned, folds, by_signals.losses, most.tuned_on, most.allowance)
