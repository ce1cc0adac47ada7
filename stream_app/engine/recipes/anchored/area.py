"""Where in each cell a device is expected to be, and which place is nearest to a point."""

from collections.abc import Mapping

from torch import Tensor

from stream_app.engine.recipes.anchored.quadrature import Points
from stream_app.engine.recipes.anchored.rasters import Rasters


class Area(Rasters):
    """At s outside a cell's area, the log prior is -min(power · log(1 + s² / reach²), most)."""

    def __init__(self, arrays: Mapping[str, Tensor]) -> None:
        super().__init__(arrays)
        self._outside_m, self._place = arrays["outside_m"], arrays["place"]
        self._reach_m, (self._power, self._most) = arrays["reach_m"], arrays["fall"].tolist()

    def outside_m(self, cell: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return self._outside_m.take(self.squares(cell, x, y))

    def log_prior(self, cell: Tensor, points: Points) -> Tensor:
        outside_m = self.outside_m(cell, points.x, points.y)
        reach_squared = self._reach_m.square() + points.blur
        fall = outside_m.square_().div_(reach_squared).log1p_().mul_(self._power)
        return fall.clamp_(max=self._most).neg_()

    def nearest_places(self, cell: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return self._place.take(self.squares(cell, x, y))
