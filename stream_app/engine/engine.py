"""One version of one site's model, ready to locate batches of scans."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from stream_app.engine.access_points import AccessPoints
from stream_app.engine.default.estimator import DefaultEstimator
from stream_app.engine.estimator import Batch, Estimates, Estimator, Learned, pick_device
from stream_app.engine.memory import keep_freed_memory
from stream_app.engine.model import Model
from stream_app.engine.paper import PaperEstimator
from stream_app.engine.readings import UNKNOWN, Doubles, Floats, Ints, Mask, Readings
from stream_app.engine.recipe import Recipe
from stream_app.errors import ModelError
from stream_app.settings import Search

MIN_KNOWN_ACCESS_POINTS = 2
ESTIMATORS: dict[Recipe, Callable[[Learned, Search], Estimator]] = {
    Recipe.DEFAULT: DefaultEstimator,
    Recipe.PAPER: PaperEstimator,
}

# Larger batches are cut up, which bounds memory. Much smaller parts would cost more a scan.
_MAX_READINGS_AT_ONCE = {"cpu": 1 << 19, "cuda": 1 << 21}
_MAX_SCANS_AT_ONCE = {"cpu": 2048, "cuda": 65536}
GPU_FROM_SCANS = 256
"""A smaller batch is done on a CPU before a GPU's kernels could all be launched."""
GPU_START_IN_SCANS = 200_000
"""A CPU locates this many in about the time that a GPU takes to start."""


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


def batches(readings: Readings, device: torch.device) -> Iterator[Batch]:
    parts = max(
        math.ceil(len(readings) / _MAX_SCANS_AT_ONCE[device.type]),
        math.ceil(len(readings.dbm) / _MAX_READINGS_AT_ONCE[device.type]),
        1,
    )
    size = max(1, math.ceil(len(readings) / parts))
    return (Batch.of(part, device) for part in readings.split(size))


@torch.inference_mode()
def estimate_all(
    estimator: Estimator, readings: Readings, device: torch.device
) -> tuple[Estimates, Ints]:
    """For one scan or more: the estimates, on the CPU, and the counts of known readings."""
    parts = []
    for heard in batches(readings, device):
        known = heard.keep(heard.columns != UNKNOWN)
        found = estimator.estimate(known, heard)
        # One array, so that a GPU makes one copy. Its floats hold these small integers exactly.
        parts.append(torch.stack([*found.xy.T, found.cell, *found[2:], known.counts]).cpu())
    table = torch.cat(parts, dim=1)
    cell, radius, confidence, outside, counts = table[2:]
    estimates = Estimates(cell.long(), table[:2].T, radius, confidence, outside.bool())
    return estimates, counts.long().numpy()


class Engine:
    def __init__(self, model: Model, device: str = "auto", search: Search = "auto") -> None:
        """Builds the indexes and tries a scan, so that an unfit model fails here.

        With `auto` it starts on the CPU, and takes a GPU on once there is work enough for one.
        """
        keep_freed_memory()
        self.version = model.version
        self.manifest = model.manifest
        self._search = search
        self._best_device = pick_device(device)
        self._usual_device = torch.device("cpu") if device == "auto" else self._best_device
        self._estimators: dict[torch.device, Estimator] = {}
        self._scans_in_large_batches = 0
        self._model: Model | None = model
        with self._loading():
            self.access_points = AccessPoints(model.access_points())
        self._load_onto(self._usual_device)

    def warm_up(self) -> None:
        """Takes the GPU on now, if there is one to take."""
        self._load_onto(self._best_device)

    def locate(self, readings: Readings) -> Fixes:
        device = self._usual_device
        if len(readings) >= GPU_FROM_SCANS:
            self._scans_in_large_batches += len(readings)
            if self._scans_in_large_batches >= GPU_START_IN_SCANS:
                self.warm_up()
            if self._best_device in self._estimators:
                device = self._best_device
        return self._locate_on(device, readings)

    def _locate_on(self, device: torch.device, readings: Readings) -> Fixes:
        estimates, known = estimate_all(self._estimators[device], readings, device)
        cell, xy, radius, confidence, outside = (field.numpy() for field in estimates)
        if not np.isfinite(xy.sum() + radius.sum() + confidence.sum()):
            raise FloatingPointError("an estimate is not finite")
        return Fixes(
            located=(known >= MIN_KNOWN_ACCESS_POINTS) & ~outside,
            heard=readings.counts,
            known=known,
            cell=cell,
            xy=self.manifest.frame.from_metres(xy),
            radius_m=radius,
            cell_confidence=confidence,
        )

    def _load_onto(self, device: torch.device) -> None:
        if self._model is None:
            return
        with self._loading():
            arrays = self._model.arrays()
            tensors = {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
            learned = Learned(self.manifest.cells, self.manifest.parameters, tensors)
            self._estimators[device] = ESTIMATORS[self.manifest.recipe](learned, self._search)
            trial = dict.fromkeys(self.access_points.names[-MIN_KNOWN_ACCESS_POINTS:], -60.0)
            self._locate_on(device, self.access_points.encode([{**trial}]))
        if device == self._best_device:
            self._model = None  # Its bytes are needed no more.

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except ModelError:
            raise
        except Exception as error:  # Whatever is wrong with a new version, the old one serves on.
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            raise ModelError(f"Version {self.version} cannot be loaded ({cause}).") from error
