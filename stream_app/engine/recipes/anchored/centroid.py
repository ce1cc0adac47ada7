"""A prior for a scan's position: near the anchors that it heard best.

Where a device's power is unknown, "far away and loud" fits its signals as well as "near and faint".
What tells them apart is that from far away, other anchors would have been the strongest. This prior
stands for that, at no cost for each anchor that was not heard. It is Student's t about the anchors'
centroid, each weighted by the inverse of the distance that its signal implies.
"""

from typing import NamedTuple, Self

from torch import Tensor

from stream_app.engine.recipes.anchored.quadrature import Points

CENTROID_TAIL = 2.0
"""Half of its degrees of freedom."""
_NEAREST_M = 0.1
"""The weights divide by distances."""
_LEAST_WEIGHT = 1e-12
"""For a scan with no signals."""


class CentroidPrior(NamedTuple):
    x: Tensor
    y: Tensor
    scale: Tensor
    """In square metres."""

    @classmethod
    def of(cls, anchors_xy: Tensor, distances: Tensor, spacing_m: Tensor) -> Self:
        """It is as wide as the anchors that count are spread, and half of their usual spacing."""
        weights = distances.clamp(min=_NEAREST_M).reciprocal()
        weights = weights / weights.sum(dim=1, keepdim=True).clamp(min=_LEAST_WEIGHT)
        middle = (weights[..., None] * anchors_xy).sum(dim=1, keepdim=True)
        spread = (weights * (anchors_xy - middle).square().sum(dim=2)).sum(dim=1, keepdim=True)
        x, y = middle.unbind(dim=2)
        return cls(x, y, CENTROID_TAIL * (spread + (spacing_m / 2) ** 2))

    def log_density(self, points: Points) -> Tensor:
        squares = (points.x - self.x).square_() + (points.y - self.y).square_()
        return squares.div_(self.scale + points.blur).log1p_().mul_(-CENTROID_TAIL - 1)
