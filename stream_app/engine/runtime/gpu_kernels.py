"""Running kernels on a GPU, with a thread for each scan. It needs the `cuda` extra."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from numba import cuda
from numba.cuda.core import config
from numpy.typing import DTypeLike
from torch import Tensor

from stream_app.engine.runtime.kernels import Array, Runner

THREADS_IN_BLOCK = 64
"""They are few, so that a batch of some thousands of scans spreads over the whole GPU."""
WARP = 32
"""So many threads read memory together, in one go if their values lie side by side."""

config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # It would warn of every small batch.


class CudaRunner(Runner):
    """Its arrays are views of torch's tensors, and both use CUDA's default stream."""

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._context = cuda.gpus[device.index]

    def run(self, kernel: Callable[..., None], scans: int, *arguments: object) -> None:
        blocks = math.ceil(scans / THREADS_IN_BLOCK)
        with self._context:
            _with_a_thread_for_each_scan(kernel)[blocks, THREADS_IN_BLOCK](scans, arguments)

    def zeros(self, *shape: int, dtype: DTypeLike = np.float32) -> Array:
        """In memory the scans' axis comes last, so that neighbouring threads' values are adjacent.

        That axis always has room to spare, so that Numba sees one layout whatever the batch's size.
        """
        scans, *others = shape
        kind = torch.from_numpy(np.empty(0, dtype)).dtype
        room = torch.zeros(*others, (scans // WARP + 1) * WARP, dtype=kind, device=self.device)
        return self._view_of(room[..., :scans].movedim(-1, 0))

    def scratch(self, scans: int, *shape: int, dtype: DTypeLike = np.float32) -> Array:
        return self.zeros(scans, *shape, dtype=dtype)

    def from_numpy(self, array: Array, dtype: DTypeLike = np.float32) -> Array:
        return self.from_torch(super().to_torch(super().from_numpy(array, dtype)))

    def from_torch(self, tensor: Tensor) -> Array:
        return self._view_of(tensor.contiguous())

    def to_torch(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def to_numpy(self, array: Array) -> Array:
        return self.to_torch(array).numpy(force=True)

    def order_by_first_column(self, array: Array) -> Array:
        return self.from_torch(self.to_torch(array)[:, 0].argsort())

    def _view_of(self, tensor: Tensor) -> Array:
        with self._context:
            return cuda.as_cuda_array(tensor, sync=False)  # type: ignore[no-any-return]


@cache
def _with_a_thread_for_each_scan(kernel: Callable[..., None]) -> Any:  # noqa: ANN401
    def run_one(scans: int, arguments: tuple[object, ...]) -> None:
        scan = cuda.grid(1)
        if scan < scans:
            kernel(scan, scan + 1, *arguments)

    return cuda.jit(run_one)
