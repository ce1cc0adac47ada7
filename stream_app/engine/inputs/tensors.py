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
    age_s: Tensor | None

    @classmethod
    def of(cls, readings: Readings, device: torch.device) -> Self:
        # One array, so that a GPU makes one copy, and from memory that it can read directly.
        floats = [one.view(np.int32) for one in (readings.dbm, readings.age_s) if one is not None]
        arrays: list[np.ndarray] = [readings.starts, readings.columns, *floats]
        sizes = [len(array) for array in arrays]
        packed = torch.empty(sum(sizes), dtype=torch.int32, pin_memory=device.type == "cuda")
        np.concatenate(arrays, out=packed.numpy())
        starts, columns, dbm, *ages = packed.to(device, non_blocking=True).split(sizes)
        counts, age_s = starts.diff(), ages[0].view(torch.float32) if ages else None
        rows = torch.repeat_interleave(counts, output_size=len(dbm))
        return cls(starts, counts, rows, columns, dbm.view(torch.float32), age_s)

    def keep(self, readings: Tensor) -> "ReadingTensors":
        if readings.all():
            return self
        kept = readings.nonzero()[:, 0]
        starts = torch.searchsorted(kept, self.starts, out_int32=True)
        rows, columns, dbm = (
            array.index_select(0, kept) for array in (self.rows, self.columns, self.dbm)
        )
        age_s = None if self.age_s is None else self.age_s.index_select(0, kept)
        return ReadingTensors(starts, starts.diff(), rows, columns, dbm, age_s)
