"""Adaptive quadrature: a grid whose likeliest rectangles are divided again and again.

A sharp peak is so resolved to centimetres, and a ring or a mirror image keeps its weight, at a cost
that does not depend on the site's size.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

FIRST_GRID = 16
"""Rectangles along each side of the window."""
DIVIDED = 16
"""Rectangles in each round. They are those with the most weight, of whatever size."""
PARTS = 3
"""Along each side of a divided rectangle. It is odd, so that the middle is weighed again."""
ROUNDS = 4
"""They take a window of 60 m down to 5 cm."""
MIDDLE_STEPS = 3
"""Of Weiszfeld's iteration. More would let rounding choose between two equal peaks."""
AVERAGED_M = 1.0
"""Weight that lies within about this of the answer is averaged. Farther weight pulls no harder."""


class Points(NamedTuple):
    """The middles of rectangles, with a row for each window."""

    x: Tensor
    y: Tensor
    blur: Tensor
    """The variance along any line of a point that is anywhere in the rectangle, in m²."""


class WeighedPoints(NamedTuple):
    x: Tensor
    y: Tensor
    weight: Tensor
    """Each row's sum to 1."""

    def middle(self) -> Tensor:
        """Between the mean and the geometric median: the point of least pseudo-Huber loss."""
        xy = torch.stack([self.x, self.y], dim=1)
        middle = (xy * self.weight[:, None]).sum(dim=2)
        for _ in range(MIDDLE_STEPS):
            weight = self.weight * self._squares(middle).add_(AVERAGED_M**2).rsqrt_()
            middle = (xy * weight[:, None]).sum(dim=2) / weight.sum(dim=1, keepdim=True)
        return middle

    def radius(self, xy: Tensor, share: float) -> Tensor:
        """Of the circle about `xy` that holds this share of the weight."""
        squares, order = self._squares(xy).sort(dim=1)
        within = (self.weight.gather(1, order).cumsum(dim=1) < share).sum(dim=1, keepdim=True)
        return squares.gather(1, within)[:, 0].sqrt()

    def sample(self, count: int) -> tuple[Tensor, Tensor]:
        """The x and y of points that stand for equal weights, by systematic sampling."""
        shares = (torch.arange(count, device=self.x.device) + 0.5) / count
        picked = torch.searchsorted(self.weight.cumsum(dim=1), shares.repeat(len(self.x), 1))
        return self.x.gather(1, picked), self.y.gather(1, picked)

    def _squares(self, xy: Tensor) -> Tensor:
        return (self.x - xy[:, :1]).square_().add_((self.y - xy[:, 1:]).square_())


def integrate(
    log_density: Callable[[Points], Tensor], low: Tensor, high: Tensor
) -> tuple[WeighedPoints, Tensor]:
    """The density's weight within each window, and the logarithm of its integral."""
    size = high - low
    width, height = size[:, :1], size[:, 1:]
    blur, log_area = size.square().mean(dim=1, keepdim=True) / 12, (width * height).log()

    def divided(x: Tensor, y: Tensor, share: Tensor, parts: int) -> Tensor:
        """`share` is a rectangle's side over its window's."""
        steps = (torch.arange(parts, device=x.device) + 0.5) / parts - 0.5
        x = (x[..., None] + (share * width)[..., None] * steps.repeat(parts)).flatten(1)
        steps = steps.repeat_interleave(parts)
        y = (y[..., None] + (share * height)[..., None] * steps).flatten(1)
        share = (share / parts).repeat_interleave(parts**2, dim=1)
        log_mass = log_density(Points(x, y, blur * share.square())) + 2 * share.log()
        return torch.stack([x, y, share, log_mass])

    middle = (low + high) / 2
    table = divided(middle[:, :1], middle[:, 1:], torch.ones_like(width), FIRST_GRID)
    for _ in range(ROUNDS):
        heaviest = table[3].topk(DIVIDED, dim=1).indices
        x, y, share = table[:3].gather(2, heaviest.expand(3, -1, -1))
        table[3].scatter_(1, heaviest, -math.inf)
        table = torch.cat([table, divided(x, y, share, PARTS)], dim=2)
    x, y, _, log_mass = table
    return WeighedPoints(x, y, log_mass.softmax(dim=1)), log_mass.logsumexp(dim=1) + log_area[:, 0]
