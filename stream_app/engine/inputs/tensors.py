"""A batch's readings as tensors, on the CPU or a GPU."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from stream_app.engine.inputs.readings import Readings


class ReadingTensors(NamedTuple):
    """`Readings`, on the device."""

    starts: Tensor
    counts: Tensor
    rows: Tensor
    columns: Tensor
    dbm: Tensor

    @classmethod
    def of(cls, readings: Readings, device: torch.device) -> Self:
        # One array, so that a GPU makes one copy, and from memory that it can read directly.
        arrays = readings.starts, readings.columns, readings.dbm.view(np.int32)
        sizes = [len(array) for array in arrays]
        packed = torch.empty(sum(sizes), dtype=torch.int32, pin_memory=device.type == "cuda")
        np.concatenate(arrays, out=packed.numpy())
        starts, columns, dbm = packed.to(device, non_blocking=True).split(sizes)
        dbm, counts = dbm.view(torch.float32), starts.diff()
        return cls(
            starts, counts, torch.repeat_interleave(counts, output_size=len(dbm)), columns, dbm
        )

    def keep(self, readings: Tensor) -> "ReadingTensors":
        if readings.all():
            return self
        kept = readings.nonzero()[:, 0]
        starts = torch.searchsorted(kept, self.starts, out_int32=True)
        per_reading = (array.index_select(0, kept) for array in (self.rows, self.columns, self.dbm))
        return ReadingTensors(starts, starts.diff(), *per_reading)
