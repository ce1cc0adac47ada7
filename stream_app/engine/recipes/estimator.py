"""What the engine asks of a recipe's model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from torch import Tensor

from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.manifest import Cell
from stream_app.engine.runtime.kernels import Array

A = TypeVar("A", Tensor, Array)
"""Torch's kind of array or a kernel's, on any device."""


class Places(NamedTuple):
    """All the points that a model weighs, in metres from the site's origin."""

    xy: Tensor
    cell: Tensor


class PlaceChances(NamedTuple, Generic[A]):
    """A row for each scan, and a column for each place that was considered for it."""

    place: A
    chance: A
    x: A
    y: A


class Estimates(NamedTuple, Generic[A]):
    cell_chances: A
    """What a row lacks of 1 is the chance that the scan is from none of its likely cells."""
    xy: A
    """Metres from the site's origin."""
    radius: A
    inside_radius: A
    """What the radius would be if the scan were surely from within the survey."""
    may_be_beyond: A
    outside: A
    """The scan is from outside the surveyed area."""
    known: A
    """How many of the scan's readings it could use."""
    place_chances: PlaceChances[A]
    is_zone_alone: bool = False
    """The answer is then its first place, which is the likeliest, and it has no point or radius."""

    @property
    def answers(self) -> tuple[A, ...]:
        """The arrays that come before the places' chances."""
        return self[:-2]


@dataclass(frozen=True)
class Learned:
    """All that a recipe learns from a survey."""

    cells: Sequence[Cell]
    parameters: Mapping[str, float]
    arrays: Mapping[str, Tensor]

    def section(self, prefix: str) -> dict[str, Tensor]:
        return {
            name.removeprefix(prefix): array
            for name, array in self.arrays.items()
            if name.startswith(prefix)
        }

    def length(self, name: str) -> int:
        return len(self.arrays[name])

    def checked(self, name: str, *shape: int, below: int | None = None) -> Tensor:
        """An array for a kernel, which would crash on a wrong shape or index rather than raise."""
        array = self.arrays[name]
        if array.shape != shape:
            raise ValueError(f"{name} has the shape {tuple(array.shape)}, and not {shape}")
        if below is not None and not ((array >= 0) & (array < below)).all():
            raise ValueError(f"{name} has an index that is out of range")
        return array


class Estimator(Protocol):
    places: Places

    def estimate(self, readings: Readings) -> Estimates[Any]:
        """They may include those of unknown access points."""
