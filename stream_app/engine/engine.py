"""One version of one site's model, ready to locate batches of scans."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from safetensors import SafetensorError

from stream_app.engine.access_points import AccessPoints
from stream_app.engine.estimator import Batch, Estimates, Estimator, Learned, pick_device
from stream_app.engine.model import Model
from stream_app.engine.paper import PaperEstimator
from stream_app.engine.readings import Doubles, Floats, Ints, Mask, Readings
from stream_app.engine.recipe import Recipe
from stream_app.errors import ModelError
from stream_app.settings import Search

MIN_KNOWN_ACCESS_POINTS = 2
ESTIMATORS: dict[Recipe, Callable[[Learned, Search], Estimator]] = {Recipe.PAPER: PaperEstimator}

# Larger batches are cut up, which bounds memory and keeps a CPU's work in its cache.
_MAX_SCANS_AT_ONCE = {"cpu": 1024, "cuda": 65536}


@dataclass(frozen=True)
class Fixes:
    """An answer for each scan. Its estimate means nothing unless `located` says so."""

    located: Mask
    heard: Ints
    known: Ints
    cell: Ints
    xy: Doubles
    """In the survey's coordinates."""
    radius_m: Floats
    cell_confidence: Floats


@torch.inference_mode()
def estimate_all(estimator: Estimator, readings: Readings, device: torch.device) -> Estimates:
    """Estimates for one scan or more, gathered on the CPU."""
    step = _MAX_SCANS_AT_ONCE[device.type]
    parts = [estimator.estimate(Batch.of(part, device)) for part in readings.split(step)]
    return Estimates(*(torch.cat(field).cpu() for field in zip(*parts, strict=True)))


class Engine:
    def __init__(self, model: Model, device: str = "auto", search: Search = "auto") -> None:
        """Builds the indexes and tries a scan, so that an unfit model fails here."""
        self.version = model.version
        self.manifest = model.manifest
        self.device = pick_device(device)
        try:
            self.access_points = AccessPoints(model.access_points())
            arrays = {
                name: torch.from_numpy(array).to(self.device)
                for name, array in model.arrays().items()
            }
            learned = Learned(self.manifest.cells, self.manifest.parameters, arrays)
            self._estimator = ESTIMATORS[self.manifest.recipe](learned, search)
            trial = dict.fromkeys(self.access_points.names[-MIN_KNOWN_ACCESS_POINTS:], -60.0)
            self.locate(self.access_points.encode([{**trial}]))
        except (LookupError, ValueError, ArithmeticError, RuntimeError, SafetensorError) as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            raise ModelError(f"Version {self.version} cannot be loaded ({cause}).") from error

    def locate(self, readings: Readings) -> Fixes:
        known = readings.known()
        estimates = estimate_all(self._estimator, known, self.device)
        cell, xy, radius, confidence = (field.numpy() for field in estimates)
        if not np.isfinite(xy.sum() + radius.sum() + confidence.sum()):
            raise FloatingPointError("an estimate is not finite")
        return Fixes(
            located=known.counts >= MIN_KNOWN_ACCESS_POINTS,
            heard=readings.counts,
            known=known.counts,
            cell=cell,
            xy=self.manifest.frame.from_metres(xy),
            radius_m=radius,
            cell_confidence=confidence,
        )
