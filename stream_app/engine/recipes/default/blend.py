"""From the scores of a scan's shortlisted places to one answer.

The blend is a log-linear model. A place has the scores s, and its chance is softmax(w · s) over the
shortlist. One set of weights w gives the cell, and another the point:

    cell     the one whose places have the most chance in all
    median   the geometric median of the places in that cell's building, weighted by their chances
    alpha    sigmoid(bias + slope · log(spread / expected error) + the cell's bias)
    answer   (1 - alpha) · median + alpha · the network's direct estimate

The spread is the places' mean distance from the median, and the expected error is the network's
estimate of its own. So the less sure of the two estimates counts for less.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from stream_app.engine.recipes.estimator import Learned

SCORES = ("network", "direct", "heard", "levels", "complete", "similarity")
MEDIAN_STEPS = 3
"""Of Weiszfeld's algorithm. Each is a pass over every place, and the first move the point most."""
MEDIAN_SOFTNESS_M = 1.0
"""Added in quadrature to each distance, so that a place right at the median has a finite weight."""
RULED_OUT = -1e4
"""Added to a logit to make its chance zero. Minus infinity would put NaN in the gradients."""


class ScoredPlaces(NamedTuple):
    """A row for each scan, and a column for each place on its shortlist."""

    scores: Tensor
    """It has one more axis in front, in the order of SCORES."""
    ruled_out: Tensor
    """RULED_OUT where a column holds no place, or one that came earlier, and otherwise 0."""
    x: Tensor
    y: Tensor
    tiles: Tensor
    cell: Tensor
    """A column for each tile, as has `tiles`."""
    direct_xy: Tensor
    direct_log_error: Tensor
    readings: Tensor
    similarity: Tensor
    """The cosine to the most alike surveyed scan."""


class BlendOutputs(NamedTuple):
    cell_chances: Tensor
    cell: Tensor
    place_chances: Tensor
    xy: Tensor
    confidence: Tensor
    """The chance of `cell`."""
    spread_m: Tensor
    disagreement_m: Tensor
    """From the median to the direct estimate."""


class Blend(nn.Module):
    """Its few weights are fitted to each site, on scans that the network has not seen."""

    building_of_cell: Tensor

    def __init__(self, cells: int) -> None:
        super().__init__()
        self.register_buffer("building_of_cell", torch.zeros(cells, dtype=torch.int64))
        self.cell_weights = nn.Parameter(torch.zeros(len(SCORES)))
        self.place_weights = nn.Parameter(torch.zeros(len(SCORES)))
        self.alpha_bias = nn.Parameter(torch.zeros(1))
        self.alpha_slope = nn.Parameter(torch.zeros(1))
        self.alpha_cell_bias = nn.Parameter(torch.zeros(cells))

    @classmethod
    def of(cls, learned: Learned) -> Self:
        blend = cls(len(learned.cells))
        blend.load_state_dict(learned.section("blend."), assign=True)
        return blend.requires_grad_(requires_grad=False)

    def arrays(self) -> dict[str, Tensor]:
        return self.state_dict(prefix="blend.")

    def forward(self, scored: ScoredPlaces) -> BlendOutputs:
        # A good score never counts against a place: a fit that says so has found a fluke.
        weights = torch.stack([self.cell_weights, self.place_weights]).clamp(min=0)
        logits = torch.tensordot(weights, scored.scores, dims=1) + scored.ruled_out
        by_tile = (*scored.cell.shape, -1)
        tile_chances = logits[0].softmax(dim=1).view(by_tile).sum(dim=2)
        cell_chances = logits.new_zeros(len(scored.cell), len(self.building_of_cell))
        cell_chances = cell_chances.scatter_add(1, scored.cell, tile_chances)
        confidence, cell = cell_chances.detach().max(dim=1)

        # A place on the next floor still says where in the building the device is.
        elsewhere = self.building_of_cell[scored.cell] != self.building_of_cell[cell, None]
        in_building = logits[1].view(by_tile) + elsewhere[:, :, None] * RULED_OUT
        chances = in_building.flatten(1).softmax(dim=1)
        median, spread = _geometric_median(chances, scored.x, scored.y)

        log_odds = self.alpha_bias + self.alpha_slope * (spread.log() - scored.direct_log_error)
        disagreement = (scored.direct_xy - median).norm(dim=1)
        alpha = (log_odds + self.alpha_cell_bias[cell]).sigmoid()
        xy = torch.lerp(median, scored.direct_xy, alpha[:, None])
        return BlendOutputs(cell_chances, cell, chances, xy, confidence, spread, disagreement)


def _geometric_median(chances: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The point with the least expected error, and that error.

    Weiszfeld's algorithm: start at the weighted mean, and take the mean again with each place's
    chance divided by its distance from the last point.
    """
    weights = chances
    for _ in range(MEDIAN_STEPS):
        centre_x, centre_y = (weights * x).sum(1, keepdim=True), (weights * y).sum(1, keepdim=True)
        squares = (x - centre_x).square() + (y - centre_y).square() + MEDIAN_SOFTNESS_M**2
        weights = chances * squares.rsqrt()
        total = weights.sum(1, keepdim=True)
        weights = weights / total
    spread = (weights * squares).sum(1) * total[:, 0]
    return torch.stack([(weights * x).sum(1), (weights * y).sum(1)], dim=1), spread
