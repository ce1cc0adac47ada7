"""One version of one site's model, ready to locate batches of scans."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import torch

from stream_app.engine.arrays import Arrays, Floats, Ints
from stream_app.engine.fixes import Fixes, fixes_of
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.files import Model
from stream_app.engine.model.manifest import Manifest
from stream_app.engine.probes import check_probes
from stream_app.engine.recipes.anchored.estimator import PREFIX, RANGE_PREFIX
from stream_app.engine.recipes.anchored.likelihood import Kind, Likelihood
from stream_app.engine.recipes.estimator import Estimator, Learned, Places
from stream_app.engine.recipes.estimators import estimator_for
from stream_app.engine.runtime.devices import DeviceChoice, in_brief
from stream_app.engine.runtime.memory import keep_freed_memory
from stream_app.engine.zones import Zones
from stream_app.errors import ModelError
from stream_app.settings import Search

T = TypeVar("T")


class Engine:
    def __init__(self, model: Model, device: str = "auto", search: Search = "auto") -> None:
        """Builds the indexes and locates the model's probes, so that an unfit model fails here."""
        keep_freed_memory()
        self.version = model.version
        self.manifest = model.manifest
        self._search = search
        self._devices = DeviceChoice(device)
        self._estimators: dict[torch.device, Estimator] = {}
        with self._loading():
            self.access_points = AccessPoints(model.access_points())
            self.survey_arrays = model.survey_arrays()
            self.left_out = model.left_out()
            self._arrays = model.arrays()
            arrays = self._arrays
            self.probes = {name: one for name, one in arrays.items() if name.startswith("probes.")}
            self._ranging = _ranging_of(self.manifest, arrays)
            self.takes_ranges = self._ranging is not None
            self.takes_signals = not self.takes_ranges or any(
                name.startswith(("network.", f"{PREFIX}{Kind.SIGNAL}.")) for name in arrays
            )
            self.places = Places(*(one.cpu() for one in self._on(self._devices.usual).places))
            names = self.manifest.zones
            self.zones = Zones.of(arrays, self.places.cell.numpy(), names) if names else None

    def warm_up(self) -> None:
        """Takes the GPU on now, if there is one to take."""
        self._devices.use_best_now()
        self._run(lambda _: None, self._devices.best)

    def locate(self, readings: Readings, *, with_posterior: bool = False) -> Fixes:
        """Tracking and zones need the posterior, which a GPU takes longer to copy."""
        frame = self.manifest.frame
        return self._run(
            lambda estimator: fixes_of(estimator, readings, frame, with_posterior=with_posterior),
            self._devices.for_batch(len(readings)),
        )

    def range_residuals(
        self, readings: Readings, cell: Ints, metres: Floats, *, scaled: bool = False
    ) -> Floats:
        """For each of the scans' ranges: how much longer it is than its scan's point would have it.

        It is in metres, or scaled by the anchor's own scatter there. It is NaN where the model does
        not expect the anchor in that cell.
        """
        ranges = readings.ranges_or_empty()
        if self._ranging is None:
            return np.full_like(ranges.metres, np.nan)
        at = ranges.columns, ranges.metres, cell[ranges.rows], metres[ranges.rows]
        error_m, scale_m = self._ranging.residuals(*map(torch.from_numpy, at)).numpy()
        return np.asarray(error_m / scale_m if scaled else error_m)

    def check(self) -> None:
        """Raises `ModelError` if it no longer gives its probes' answers."""
        with self._loading():
            for device in [*self._estimators]:
                self._run(lambda one: check_probes(one, self.probes, self.manifest.frame), device)

    def _run(self, work: Callable[[Estimator], T], device: torch.device) -> T:
        result = self._devices.run(lambda chosen: work(self._on(chosen)), device)
        if device not in {self._devices.usual, self._devices.best}:  # The GPU has been given up.
            self._estimators.pop(device, None)
        return result

    def _on(self, device: torch.device) -> Estimator:
        if device not in self._estimators:
            with self._loading():
                arrays = {name: torch.from_numpy(one) for name, one in self._arrays.items()}
                tensors = {name: array.to(device) for name, array in arrays.items()}
                manifest = self.manifest
                learned = Learned(manifest.cells, manifest.parameters, tensors)
                kind = estimator_for(manifest.recipe, has_coordinates=manifest.has_coordinates)
                estimator = kind(learned, self._search)
                check_probes(estimator, self.probes, self.manifest.frame)
            self._estimators[device] = estimator
            if device == self._devices.best:
                self._arrays = {}  # The estimators hold all that is still needed.
        return self._estimators[device]

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except ModelError:
            raise
        except Exception as error:  # Whatever is wrong with a new version, the old one serves on.
            cause = in_brief(error)
            raise ModelError(f"Version {self.version} does not work ({cause}).") from error


def _ranging_of(manifest: Manifest, arrays: Arrays) -> Likelihood | None:
    """On the CPU, whatever locates."""
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    own = Learned(manifest.cells, {}, tensors).section(RANGE_PREFIX)
    return Likelihood(Kind.RANGE, own) if own else None
