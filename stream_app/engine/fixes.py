"""Running an estimator over scans, and its answers as arrays on the CPU."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from stream_app.engine.arrays import Doubles, Floats, Ints, Mask
from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS, Readings
from stream_app.engine.model.frame import Frame
from stream_app.engine.recipes.estimator import Estimator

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
    parts, posterior_parts = [], []
    for part in batches(readings, estimator.places.cell.device):
        found = estimator.estimate(part)
        if found.is_zone_alone:
            likeliest = [found.place_chances.place[:, 0], found.place_chances.chance[:, 0]]
            cell = estimator.places.cell[likeliest[0]]
            confidence = found.cell_chances.gather(1, cell[:, None])[:, 0]
        else:
            likeliest = []
            confidence, cell = found.cell_chances.max(dim=1)
        # One array, so that a GPU makes one copy. Its floats hold these small integers exactly.
        fields = [*found.xy.T, found.radius, found.inside_radius, found.may_be_beyond]
        fields += [cell, confidence, found.outside, found.known, *likeliest]
        parts.append(torch.stack(fields).cpu().numpy())
        if with_posterior:
            posterior_parts.append(
                [one.cpu().numpy() for one in (found.cell_chances, *found.place_chances)]
            )
    table = np.concatenate(parts, axis=1)
    if not np.isfinite(table.sum()):
        raise FloatingPointError("an estimate is not finite")
    radius, inside_radius, may_be_beyond, cell, confidence, outside, counts, *alone = table[2:]
    posterior = None
    if with_posterior:
        joined = [np.concatenate(field) for field in zip(*posterior_parts, strict=True)]
        posterior = Posterior(*joined)
    return Fixes(
        frame,
        located=(counts >= MIN_KNOWN_ACCESS_POINTS) & (outside == 0),
        heard=readings.most_of_a_kind,
        known=counts.astype(np.int64),
        cell=cell.astype(np.int64),
        metres=table[:2].T,
        radius_m=radius,
        inside_radius_m=inside_radius,
        may_be_beyond=may_be_beyond == 1,
        cell_confidence=confidence,
        posterior=posterior,
        zone_alone=ZoneAlone(alone[0].astype(np.int64), alone[1]) if alone else None,
    )
