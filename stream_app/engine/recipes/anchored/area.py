"""Where in each cell a device is expected to be, and which place is nearest to a point."""

from collections.abc import Mapping

from torch import Tensor

from stream_app.engine.recipes.anchored.quadrature import Points
from stream_app.engine.recipes.anchored.rasters import Rasters

LEAST_LOG_PRIOR = -10.0
"""However far outside, so that good ranges can place a device where the survey did not go."""


class Area(Rasters):
    """A map for each cell. At s outside the area, the prior is (1 + s² / reach²)^-fall_power."""

    def __init__(self, arrays: Mapping[str, Tensor]) -> None:
        super().__init__(arrays)
        self._outside_m, self._place = arrays["outside_m"], arrays["place"]
        self._reach_m, self._fall_power = arrays["reach_m"], arrays["fall_power"]

    def log_prior(self, cell: Tensor, points: Points) -> Tensor:
        outside_m = self._outside_m.take(self.squares(cell, points.x, points.y))
        reach_squared = self._reach_m.square() + points.blur
        fall = outside_m.square_().div_(reach_squared).log1p_().mul_(self._fall_power)
        return fall.neg_().clamp_(min=LEAST_LOG_PRIOR)

    def nearest_places(self, cell: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return self._place.take(self.squares(cell, x, y))
