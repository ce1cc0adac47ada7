"""From the judges' verdicts on places to one answer, with a radius and a confidence."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

SCORES = ("network", "direct", "heard", "levels", "complete", "similarity")
MEDIAN_STEPS = 3
MEDIAN_SOFTNESS_M = 1.0
RULED_OUT = -1e4
RADIUS_FEATURES = ("one", "spread", "expected", "disagreement", "readings", "similarity", "doubt")


class ScoredPlaces(NamedTuple):
    """All that is known of a batch: a row for each scan, and a column for each of its places."""

    scores: Tensor
    """The judges come first, in the order of JUDGES."""
    ruled_out: Tensor
    """Added to scores: RULED_OUT where a column holds no place, or one that came earlier."""
    x: Tensor
    y: Tensor
    tiles: Tensor
    cell: Tensor
    """A column for each tile."""
    direct_xy: Tensor
    direct_log_error: Tensor
    readings: Tensor
    similarity: Tensor
    """To the most alike surveyed scan."""


class BlendOutputs(NamedTuple):
    cell_chances: Tensor
    cell: Tensor
    place_chances: Tensor
    xy: Tensor
    radius_features: Tensor
    """In the order of RADIUS_CLUES."""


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
        self.radius_weights = nn.Parameter(torch.zeros(len(RADIUS_FEATURES)))

    def forward(self, scored: ScoredPlaces) -> BlendOutputs:
        # No judge counts against a place that it favours: a fit that says so has found a fluke.
        weights = torch.stack([self.cell_weights, self.place_weights]).clamp(min=0)
        scores = torch.tensordot(weights, scored.scores, dims=1) + scored.ruled_out
        by_tile = (*scored.cell.shape, -1)
        tile_chances = scores[0].softmax(dim=1).view(by_tile).sum(dim=2)
        cell_chances = scores.new_zeros(len(scored.cell), len(self.building_of_cell))
        cell_chances = cell_chances.scatter_add(1, scored.cell, tile_chances)
        confidence, cell = cell_chances.detach().max(dim=1)

        # A place on the next floor still says where in the building the device is.
        elsewhere = self.building_of_cell[scored.cell] != self.building_of_cell[cell, None]
        in_building = scores[1].view(by_tile) + elsewhere[:, :, None] * RULED_OUT
        chances = in_building.flatten(1).softmax(dim=1)
        median, spread = _geometric_median(chances, scored.x, scored.y)

        # The paper's alpha, for each scan: the less sure of the two estimates counts for less.
        odds = self.alpha_bias + self.alpha_slope * (spread.log() - scored.direct_log_error)
        disagreement = (scored.direct_xy - median).norm(dim=1)
        alpha = (odds + self.alpha_cell_bias[cell]).sigmoid()
        features = [
            torch.ones_like(spread),
            spread.log(),
            scored.direct_log_error,
            (disagreement / spread).log1p(),
            scored.readings.clamp(min=1).rsqrt(),
            scored.similarity,
            1 - confidence,
        ]
        xy = torch.lerp(median, scored.direct_xy, alpha[:, None])
        return BlendOutputs(cell_chances, cell, chances, xy, torch.stack(features, dim=1))


def _geometric_median(chances: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The point with the least expected error, by Weiszfeld's steps, and that error."""
    pull = chances
    for _ in range(MEDIAN_STEPS):
        centre_x, centre_y = (pull * x).sum(1, keepdim=True), (pull * y).sum(1, keepdim=True)
        squares = (x - centre_x).square() + (y - centre_y).square() + MEDIAN_SOFTNESS_M**2
        pull = chances * squares.rsqrt()
        total = pull.sum(1, keepdim=True)
        pull = pull / total
    spread = (pull * squares).sum(1) * total[:, 0]
    return torch.stack([(pull * x).sum(1), (pull * y).sum(1)], dim=1), spread
