"""Kernels: loops over a batch's scans, which Numba compiles for a CPU or for a GPU.

Each of torch's operations costs some microseconds however few the scans, and passes over memory
again. A kernel does a whole stage for a scan at once.

A kernel's first two arguments are its first scan and the end of its range. On a CPU one call takes
them all, and on a GPU each scan has a thread. So a kernel allocates nothing, and writes only to its
scans' rows and to row `first` of any scratch array. It checks no index.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numba.extending import register_jitable
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from stream_app.engine.runtime.compiling import F, compiled_and_cached

Array = NDArray[Any]
"""On a GPU it is Numba's device array, which a kernel indexes in the same way."""

_OPTIONS = {
    # Sums may be reordered, so that they are vectorised, but NaN still means what it says.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    # With nothing allocated there are no references to count.
    "_nrt": False,
}


def kernel(function: F) -> F:
    return compiled_and_cached(function, nogil=True, **_OPTIONS)


def in_kernels(function: F) -> F:
    """For a function that kernels call. It stays plain Python for any other caller."""
    register_jitable(forceinline=True, **_OPTIONS)(function)
    return function


class Runner:
    """Runs kernels on the CPU, wherever torch's tensors are."""

    def __init__(self, device: torch.device) -> None:
        self.device, self._is_cpu = device, device.type == "cpu"

    def run(self, kernel: Callable[..., None], scans: int, *arguments: object) -> None:
        kernel(0, scans, *arguments)

    def zeros(self, *shape: int, dtype: DTypeLike = np.float32) -> Array:
        """The first axis is that of the scans, or of their readings."""
        return np.zeros(shape, dtype)

    def scratch(self, scans: int, *shape: int, dtype: DTypeLike = np.float32) -> Array:  # noqa: ARG002
        return np.zeros((1, *shape), dtype)

    # Each layout of an array would have the kernel compiled again, so there is only one.
    def from_numpy(self, array: Array, dtype: DTypeLike = np.float32) -> Array:
        return np.array(array, dtype, order="C", copy=None if array.flags.writeable else True)

    def from_torch(self, tensor: Tensor) -> Array:
        return tensor.contiguous().numpy(force=True)

    def to_torch(self, array: Array) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor if self._is_cpu else tensor.to(self.device)

    def to_numpy(self, array: Array) -> Array:
        return array

    def order_by_first_column(self, array: Array) -> Array:
        return array[:, 0].argsort()
