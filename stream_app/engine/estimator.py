"""What the engine asks of a recipe's model, and the parts that recipes share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import torch
from torch import Tensor, nn

from stream_app.engine.manifest import Cell
from stream_app.engine.readings import Readings
from stream_app.errors import InputError


def pick_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"WAYFIX_DEVICE is {name}, but torch finds no such GPU.")
    return device


class Batch(NamedTuple):
    """Readings of known access points, on the device."""

    starts: Tensor
    columns: Tensor
    dbm: Tensor

    @classmethod
    def of(cls, readings: Readings, device: torch.device) -> Self:
        arrays = readings.starts, readings.columns, readings.dbm
        return cls(*(torch.from_numpy(array).to(device) for array in arrays))


class Estimates(NamedTuple):
    cell: Tensor
    xy: Tensor
    """Metres from the site's origin."""
    radius: Tensor
    cell_confidence: Tensor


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


class Estimator(Protocol):
    def estimate(self, batch: Batch) -> Estimates: ...


class SparseLinear(nn.Module):
    """nn.Linear for inputs that are nearly all zero: it costs by the reading, not the column."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound))

    def forward(self, batch: Batch, values: Tensor) -> Tensor:
        return self.bias + nn.functional.embedding_bag(
            batch.columns,
            self.weight,
            batch.starts,
            mode="sum",
            per_sample_weights=values,
            include_last_offset=True,
        )
