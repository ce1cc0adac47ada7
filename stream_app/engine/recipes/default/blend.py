"""From the judges' verdicts on places to one answer, with a radius and a confidence."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

JUDGES = ("network", "direct", "heard", "levels", "complete", "similarity")
MEDIAN_STEPS = 3
MEDIAN_SOFTNESS_M = 1.0
RULED_OUT = -1e4
RADIUS_CLUES = ("one", "spread", "expected", "disagreement", "readings", "similarity", "doubt")


class Evidence(NamedTuple):
    """All that is known of a batch: a row for each scan, and a column for each of its places."""

    verdicts: Tensor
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


class Fused(NamedTuple):
    cell_chances: Tensor
    cell: Tensor
    place_chances: Tensor
    xy: Tensor
    radius_clues: Tensor
    """In the order of RADIUS_CLUES."""


class Blend(nn.Module):
    """Its few weights are fitted to each site, on scans that the network has not seen."""

    building_of_cell: Tensor

    def __init__(self, cells: int) -> None:
        super().__init__()
        self.register_buffer("building_of_cell", torch.zeros(cells, dtype=torch.int64))
        self.for_cell = nn.Parameter(torch.zeros(len(JUDGES)))
        self.for_place = nn.Parameter(torch.zeros(len(JUDGES)))
        self.gate = nn.Parameter(torch.zeros(1))
        self.gate_by_variance = nn.Parameter(torch.zeros(1))
        self.gate_of_cell = nn.Parameter(torch.zeros(cells))
        self.for_radius = nn.Parameter(torch.zeros(len(RADIUS_CLUES)))

    def forward(self, evidence: Evidence) -> Fused:
        # No judge counts against a place that it favours: a fit that says so has found a fluke.
        weights = torch.stack([self.for_cell, self.for_place]).clamp(min=0)
        scores = torch.tensordot(weights, evidence.verdicts, dims=1) + evidence.ruled_out
        by_tile = (*evidence.cell.shape, -1)
        tile_chances = scores[0].softmax(dim=1).view(by_tile).sum(dim=2)
        cell_chances = scores.new_zeros(len(evidence.cell), len(self.building_of_cell))
        cell_chances = cell_chances.scatter_add(1, evidence.cell, tile_chances)
        confidence, cell = cell_chances.detach().max(dim=1)

        # A place on the next floor still says where in the building the device is.
        elsewhere = self.building_of_cell[evidence.cell] != self.building_of_cell[cell, None]
        in_building = scores[1].view(by_tile) + elsewhere[:, :, None] * RULED_OUT
        chances = in_building.flatten(1).softmax(dim=1)
        median, spread = _geometric_median(chances, evidence.x, evidence.y)

        # The paper's alpha, for each scan: the less sure of the two estimates counts for less.
        odds = self.gate + self.gate_by_variance * (spread.log() - evidence.direct_log_error)
        disagreement = (evidence.direct_xy - median).norm(dim=1)
        alpha = (odds + self.gate_of_cell[cell]).sigmoid()
        clues = [
            torch.ones_like(spread),
            spread.log(),
            evidence.direct_log_error,
            (disagreement / spread).log1p(),
            evidence.readings.clamp(min=1).rsqrt(),
            evidence.similarity,
            1 - confidence,
        ]
        xy = torch.lerp(median, evidence.direct_xy, alpha[:, None])
        return Fused(cell_chances, cell, chances, xy, torch.stack(clues, dim=1))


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
