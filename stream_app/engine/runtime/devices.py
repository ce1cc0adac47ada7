"""Choosing between the CPU and a GPU. A device here is torch's, and not one that scans."""

import logging
from collections.abc import Callable
from importlib.util import find_spec
from typing import TypeVar

import torch

from stream_app.engine.runtime.kernels import Runner
from stream_app.errors import InputError

log = logging.getLogger(__name__)
T = TypeVar("T")

CPU = torch.device("cpu")
GPU_FROM_SCANS = 256
"""An estimate: a smaller batch is done on a CPU before a GPU's kernels could all be launched."""
GPU_START_IN_SCANS = 200_000
"""An estimate of how many a CPU locates in the time that a GPU takes to start."""


def pick_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda") if torch.cuda.is_available() else CPU
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"WAYFIX_DEVICE is {name}, but torch finds no such GPU.")
    return device


def runner_for(device: torch.device) -> Runner:
    """A GPU runs kernels only if the `cuda` extra is installed."""
    if device.type != "cuda" or not find_spec("numba_cuda"):
        return Runner(device)
    from stream_app.engine.runtime.gpu_kernels import CudaRunner  # noqa: PLC0415

    return CudaRunner(device)


class DeviceChoice:
    """With `auto`, work starts on the CPU, and a GPU is taken on once there is enough for one."""

    def __init__(self, name: str) -> None:
        self.best = pick_device(name)
        self.usual = CPU if name == "auto" else self.best
        self._scans_until_best = GPU_START_IN_SCANS

    def use_best_now(self) -> None:
        self._scans_until_best = 0

    def for_batch(self, scans: int) -> torch.device:
        if scans < GPU_FROM_SCANS:
            return self.usual
        self._scans_until_best -= scans
        return self.best if self._scans_until_best <= 0 else self.usual

    def run(self, work: Callable[[torch.device], T], device: torch.device | None = None) -> T:
        """On `device`, or the best. A GPU that `auto` chose is given up if only it fails."""
        device = device or self.best
        if device == self.usual:
            return work(device)
        try:
            return work(device)
        except InputError:
            raise
        except Exception as error:  # noqa: BLE001 - A GPU that is too old or full raises many kinds.
            cause = in_brief(error.__cause__ or error)
        # Outside the handler, whose traceback would hold on to the GPU's memory.
        log.warning("Work on the GPU failed (%s). Using the CPU.", cause)
        result = work(self.usual)
        self.best = self.usual
        return result


def in_brief(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:200]
