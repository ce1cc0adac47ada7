"""From a batch's arrays to the steps that the filters take, and back.

These loops are compiled too, since NumPy's many calls would cost a small batch more than the
filters do.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from stream_app.engine.arrays import Doubles, Floats, Ints, Mask
from stream_app.engine.fixes import Fixes
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.runtime.compiling import compiled_and_cached
from stream_app.engine.tracking.step import Step
from stream_app.engine.tracking.track import TRACKS_PER_DEVICE

SMALLEST_RADIUS_M = 0.01
"""The filters divide by the radius."""
_HASH_BASE = 1_000_003
_HASH_MODULUS = 2**42 - 11
"""A prime, and small enough that no step of the hash overflows."""


class FixArrays(NamedTuple):
    """The fields of `Fixes` that a track reads or changes."""

    located: Mask
    may_be_beyond: Mask
    cell: Ints
    cell_confidence: Floats
    metres: Floats
    radius_m: Floats
    inside_radius_m: Floats

    @classmethod
    def copied_from(cls, fixes: Fixes) -> Self:
        return cls(
            fixes.located.copy(),
            fixes.may_be_beyond.copy(),
            fixes.cell.astype(np.int64),
            fixes.cell_confidence.astype(np.float32),
            fixes.metres.astype(np.float32, "C"),
            fixes.radius_m.astype(np.float32),
            fixes.inside_radius_m.astype(np.float32),
        )

    @classmethod
    def empty(cls) -> Self:
        mask, floats = np.zeros(0, bool), np.zeros(0, np.float32)
        return cls(mask, mask, np.zeros(0, np.int64), floats, floats.reshape(0, 2), floats, floats)


def note_readings(steps: Sequence[Step], readings: Readings) -> None:
    """So that a scan can be told from a repeat of the last one."""
    _hash_rows(steps, readings.starts, readings.columns, readings.dbm.view(np.int32))
    if ranges := readings.ranges:
        _hash_rows(steps, ranges.starts, ranges.columns, ranges.metres.view(np.int32))


@compiled_and_cached
def _hash_rows(steps: Sequence[Step], starts: Ints, columns: Ints, bits: Ints) -> None:
    """A polynomial hash, which goes on from the one that a step has."""
    for row, step in enumerate(steps):
        total = step.readings_hash
        for at in range(starts[row], starts[row + 1]):
            total = (total * _HASH_BASE + (columns[at] << 32) + bits[at]) % _HASH_MODULUS
        step.readings_hash = total


@compiled_and_cached
def note_observations(
    steps: Sequence[Step], slots: Ints, time_ms: Doubles, motion: Doubles, handedness: float
) -> None:
    for row, step in enumerate(steps):
        step.track, step.time_ms = slots[row] * TRACKS_PER_DEVICE, time_ms[row]
        step.moved_m = motion[row, 0]
        step.displacement = motion[row, 1] + 1j * handedness * motion[row, 2]


@compiled_and_cached
def note_fixes(
    steps: Sequence[Step], fixes: FixArrays, cell_chances: Floats, origin: complex
) -> None:
    """`origin` is that of the fixes, in the tracks' metres."""
    for row, step in enumerate(steps):
        step.is_located = fixes.located[row]
        step.xy = origin + complex(fixes.metres[row, 0], fixes.metres[row, 1])
        step.radius_m = max(fixes.inside_radius_m[row], SMALLEST_RADIUS_M)
        step.cell, step.confidence = fixes.cell[row], fixes.cell_confidence[row]
        for cell in range(cell_chances.shape[1]):
            if cell != step.cell and cell_chances[row, cell] > step.second_chance:
                step.second_cell, step.second_chance = cell, cell_chances[row, cell]


@compiled_and_cached
def write_back(steps: Sequence[Step], fixes: FixArrays, origin: complex) -> None:
    """Puts what the tracks have made of the scans in place of their own answers."""
    for row, step in enumerate(steps):
        xy = step.xy - origin
        fixes.metres[row, 0], fixes.metres[row, 1] = xy.real, xy.imag
        fixes.cell[row], fixes.cell_confidence[row] = step.cell, step.confidence
        fixes.inside_radius_m[row] = step.radius_m
        # Beyond the survey, a device's answers agree with each other and are all wrong.
        if not fixes.may_be_beyond[row] or step.radius_m > fixes.radius_m[row]:
            fixes.radius_m[row] = step.radius_m
