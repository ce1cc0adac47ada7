"""Many small maps in one array, so that memory goes with what each covers and not with the site."""

from collections.abc import Mapping

import torch
from torch import Tensor


class Rasters:
    def __init__(self, arrays: Mapping[str, Tensor]) -> None:
        self._frames = arrays["frames"]
        """For each map: x and y of its corner, its squares' width, and its columns and rows."""
        self._starts = arrays["starts"]

    def squares(self, maps: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """Where points lie in the array, or the nearest edge. They have one axis more than maps."""
        left, bottom, step, columns, rows = self._frames[maps][..., None].unbind(dim=-2)
        across = torch.minimum((x - left).div_(step).clamp_(min=0), columns - 1).floor_()
        along = torch.minimum((y - bottom).div_(step).clamp_(min=0), rows - 1).floor_()
        return across.addcmul_(along, columns).long().add_(self._starts[maps][..., None])

    def bounds(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Each map's lowest and highest x and y."""
        frames = self._frames[maps]
        return frames[:, :2], frames[:, :2] + frames[:, 2:3] * frames[:, 3:]
