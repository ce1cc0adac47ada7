"""A batch's readings as tensors, on the CPU or a GPU."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from stream_app.engine.arrays import Floats
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.inputs.sparse_rows import SparseRows


class RangeTensors(NamedTuple):
    """`RangeReadings`, on the device."""

    starts: Tensor
    counts: Tensor
    rows: Tensor
    columns: Tensor
    metres: Tensor


class ReadingTensors(NamedTuple):
    """`Readings`, on the device."""

    starts: Tensor
    counts: Tensor
    rows: Tensor
    columns: Tensor
    dbm: Tensor
    age_s: Tensor | None
    ranges: RangeTensors | None = None

    @classmethod
    def of(cls, readings: Readings, device: torch.device) -> Self:
        ranges = readings.ranges and RangeTensors(
            *_copied(readings.ranges, [readings.ranges.metres], device)
        )
        floats = [one for one in (readings.dbm, readings.age_s) if one is not None]
        starts, counts, rows, columns, dbm, *ages = _copied(readings, floats, device)
        return cls(starts, counts, rows, columns, dbm, ages[0] if ages else None, ranges or None)


def _copied(batch: SparseRows, floats: list[Floats], device: torch.device) -> list[Tensor]:
    """Its starts, counts, rows and columns, and then the floats."""
    # One array, so that a GPU makes one copy, and from memory that it can read directly.
    arrays: list[np.ndarray] = [
        batch.starts,
        batch.columns,
        *(one.view(np.int32) for one in floats),
    ]
    sizes = [len(array) for array in arrays]
    is_pinned = device.type == "cuda"
    packed = torch.empty(sum(sizes), dtype=torch.int32, device="cpu", pin_memory=is_pinned)
    np.concatenate(arrays, out=packed.numpy())
    starts, columns, *values = packed.to(device, non_blocking=True).split(sizes)
    counts = starts.diff()
    rows = torch.repeat_interleave(counts, output_size=len(columns))
    return [starts, counts, rows, columns, *(one.view(torch.float32) for one in values)]
