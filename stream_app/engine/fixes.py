"""Running an estimator over scans, and its answers as arrays on the CPU."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from stream_app.engine.arrays import Doubles, Floats, Ints, Mask
from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS, Readings
from stream_app.engine.model.frame import Frame
from stream_app.engine.recipes.estimator import Estimates, Estimator
from stream_app.engine.runtime.kernels import Array

# Larger batches are cut up, which bounds memory. Much smaller parts would cost more a scan.
_MAX_READINGS_AT_ONCE = {"cpu": 1 << 19, "cuda": 1 << 21}
_MAX_SCANS_AT_ONCE = {"cpu": 2048, "cuda": 65536}


class Posterior(NamedTuple):
    """The chances behind each answer, which tracks and zones are made from."""

    cell_chances: Floats
    place: Ints
    """A column for each place that was considered, as have the rest."""
    chance: Floats
    x: Floats
    y: Floats


class ZoneAlone(NamedTuple):
    place: Ints
    """A zone in one cell."""
    confidence: Floats


@dataclass(frozen=True)
class Fixes:
    """A fix, or estimated position, for each scan. It means nothing unless `located` says so."""

    frame: Frame
    located: Mask
    heard: Ints
    known: Ints
    """How many of the access points that it heard are in the model."""
    cell: Ints
    metres: Floats
    """From the site's origin."""
    radius_m: Floats
    inside_radius_m: Floats
    """If the scan were surely from within the survey."""
    may_be_beyond: Mask
    cell_confidence: Floats
    posterior: Posterior | None
    held_zones: tuple[Ints, Doubles] | None = None
    """The zone that each scan's track has settled on, and that zone's share of the weight."""
    zone_alone: ZoneAlone | None = None
    """Given by a model with no coordinates, whose points and radii are all 0."""

    @cached_property
    def xy(self) -> Doubles:
        """In the survey's coordinates."""
        return self.frame.from_metres(self.metres)


def batches(readings: Readings, device: torch.device) -> Iterable[Readings]:
    parts = max(
        math.ceil(len(readings) / _MAX_SCANS_AT_ONCE[device.type]),
        math.ceil(len(readings.dbm) / _MAX_READINGS_AT_ONCE[device.type]),
    )
    if parts > 1:
        return readings.split(math.ceil(len(readings) / parts))
    return [readings] if parts else []


@torch.inference_mode()
def fixes_of(
    estimator: Estimator, readings: Readings, frame: Frame, *, with_posterior: bool = False
) -> Fixes:
    """For one scan or more."""
    parts = []
    for part in batches(readings, estimator.places.cell.device):
        found = estimator.estimate(part)
        parts.append(_on_cpu(found, with_places=with_posterior))
    fields = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    cell_chances, xy, radius, inside_radius, may_be_beyond, outside, known, *places = fields
    cell, zone_alone = cell_chances.argmax(axis=1), None
    if found.is_zone_alone:
        zone_alone = ZoneAlone(places[0][:, 0], places[1][:, 0])
        cell = estimator.places.cell.numpy(force=True)[zone_alone.place]
    confidence = cell_chances[np.arange(len(cell)), cell]
    if not math.isfinite(np.concatenate([xy.ravel(), radius, inside_radius, confidence]).sum()):
        raise FloatingPointError("an estimate is not finite")
    return Fixes(
        frame,
        located=(known >= MIN_KNOWN_ACCESS_POINTS) & ~outside,
        heard=readings.most_of_a_kind,
        known=known.astype(np.int64),
        cell=cell,
        metres=xy,
        radius_m=radius,
        inside_radius_m=inside_radius,
        may_be_beyond=may_be_beyond,
        cell_confidence=confidence,
        posterior=Posterior(cell_chances, *places) if with_posterior else None,
        zone_alone=zone_alone,
    )


def _on_cpu(found: Estimates[Any], *, with_places: bool) -> list[Array]:
    """The places' chances are most of what a GPU would have to copy."""
    places = found.place_chances if with_places or found.is_zone_alone else ()
    return [
        one if isinstance(one, np.ndarray) else torch.as_tensor(one).contiguous().numpy(force=True)
        for one in (*found.answers, *places)
    ]
