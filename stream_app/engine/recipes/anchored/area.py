"""Where in each cell a device is expected to be, and which place is nearest to a point."""

from collections.abc import Mapping

from torch import Tensor

from stream_app.engine.recipes.anchored.quadrature import Points
from stream_app.engine.recipes.anchored.rasters import Rasters

FALL_POWER = 1.5
"""At s outside the area, the prior is (1 + s² / reach²) to minus this. It falls slowly enough for
good ranges to place a device where the survey did not go."""


class Area(Rasters):
    """It has a map for each cell."""

    def __init__(self, arrays: Mapping[str, Tensor]) -> None:
        super().__init__(arrays)
        self._outside_m, self._place = arrays["outside_m"], arrays["place"]
        self._reach_m = arrays["reach_m"]

    def log_prior(self, cell: Tensor, points: Points) -> Tensor:
        outside_m = self._outside_m.take(self.squares(cell, points.x, points.y))
        reach_squared = self._reach_m.square() + points.blur
        return outside_m.square_().div_(reach_squared).log1p_().mul_(-FALL_POWER)

    def nearest_places(self, cell: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return self._place.take(self.squares(cell, x, y))
