"""A small multi-task network: an embedding near the scan's place, its cell, and coordinates."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from stream_app.engine.inputs.tensors import ReadingTensors
from stream_app.engine.recipes.default.signal import freshness, level, sum_by_scan, weighted
from stream_app.engine.recipes.estimator import Learned
from stream_app.engine.recipes.layers import SparseLinear

WIDTHS = (256, 128, 128)
"""Units in each hidden layer. They are few, since every scan pays for them all."""
EMBEDDING_WIDTH = 64
"""Each place stores an embedding, so this sets the size of a large site's model."""
FAINT_SQUARE = 0.01
"""A scan counts as half faint when the squared length of its strong view is this. That is one
reading at about -72 dBm."""
LOGIT_SCALE = 16.0
"""A place's logit is this times the cosine between its embedding and the scan's:
the inverse of a softmax temperature."""
EXTENT_OVER_FIRST_ERROR = 10
"""An untrained network expects an error of the site's extent divided by this."""


class NetworkOutputs(NamedTuple):
    embedding: Tensor
    cell: Tensor
    xy: Tensor
    log_error: Tensor
    """The logarithm of the metres by which the network expects xy to be off."""


class Network(nn.Module):
    extent: Tensor
    """The places' mean distance from the site's origin, in metres."""

    def __init__(self, access_points: int, cells: int) -> None:
        super().__init__()
        self.register_buffer("extent", torch.ones(()))
        self.first = SparseLinear(access_points, WIDTHS[0])
        self.first_strong = SparseLinear(access_points, WIDTHS[0])
        self.faint = nn.Parameter(torch.randn(WIDTHS[0]) / 10)
        self.backbone = nn.Sequential(
            *(nn.LayerNorm(WIDTHS[0]), nn.ReLU(inplace=True)),
            *(nn.Linear(*WIDTHS[:2]), nn.LayerNorm(WIDTHS[1]), nn.ReLU(inplace=True)),
            *(nn.Linear(*WIDTHS[1:]), nn.LayerNorm(WIDTHS[2]), nn.ReLU(inplace=True)),
        )
        self._head_widths = [EMBEDDING_WIDTH, cells, 2, 1]
        self.heads = nn.Linear(WIDTHS[-1], sum(self._head_widths))

    @classmethod
    def of(cls, learned: Learned) -> Self:
        network = cls(len(learned.arrays["network.first.weight"]), len(learned.cells))
        network.load_state_dict(learned.section("network."), assign=True)
        return network.requires_grad_(requires_grad=False)

    def forward(self, batch: ReadingTensors) -> NetworkOutputs:
        # Two views of a scan, each of unit length, so that a phone's gain matters little: one in
        # which every reading counts, and one that the strong readings rule.
        levels, weights = level(batch.dbm), freshness(batch)
        views = torch.stack([weighted(levels, weights), weighted(levels**3, weights)], dim=1)
        squares = sum_by_scan(batch, views.square())
        every, strong = (views * squares.rsqrt().index_select(0, batch.rows)).T.contiguous()
        hidden = self.first(batch, every) + self.first_strong(batch, strong)
        # Unit length hides that a scan heard next to nothing, as in a lift.
        hidden = hidden.addr(FAINT_SQUARE / (FAINT_SQUARE + squares[:, 1]), self.faint)
        outputs = self.heads(self.backbone(hidden))
        embedding, cell, xy, log_error = outputs.split(self._head_widths, dim=1)
        return NetworkOutputs(
            nn.functional.normalize(embedding),
            cell,
            xy * self.extent,
            log_error[:, 0] + (self.extent / EXTENT_OVER_FIRST_ERROR).log(),
        )
