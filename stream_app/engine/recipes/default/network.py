"""A small multi-task network: an embedding near the scan's place, its cell, and coordinates."""

from functools import cached_property
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from stream_app.engine.recipes.default.signal import PreparedScans
from stream_app.engine.recipes.estimator import Learned
from stream_app.engine.recipes.layers import SparseLinear, sparse_linear
from stream_app.engine.runtime.kernels import Array, Runner

WIDTHS = (256, 128, 128)
"""Units in each hidden layer. They are few, since every scan pays for them all."""
EMBEDDING_WIDTH = 64
"""Each place stores an embedding, so this sets the size of a large site's model."""
LOGIT_SCALE = 16.0
"""A place's logit is this times the cosine between its embedding and the scan's:
the inverse of a softmax temperature."""
EXTENT_OVER_FIRST_ERROR = 10
"""An untrained network expects an error of the site's extent divided by this."""

Affine = tuple[Tensor, Tensor]
"""A layer's weight and bias."""


class NetworkOutputs(NamedTuple):
    embedding: Tensor
    cell: Tensor
    xy: Tensor
    log_error: Tensor
    """The logarithm of the metres by which the network expects xy to be off."""


class _NetworkTensors(NamedTuple):
    """Going through the modules for them would take a small batch twice as long."""

    first: Affine
    first_strong: Affine
    faint: Tensor
    blocks: list[tuple[Affine, Affine]]
    """Each is a normalisation and then, after ReLU, a linear layer. The last is the heads."""
    extent: Tensor
    first_log_error: Tensor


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

    def forward(self, scans: PreparedScans, runner: Runner) -> NetworkOutputs:
        own = self._tensors
        arrays: list[Array] = [scans.starts, scans.columns, scans.every, scans.strong]
        starts, columns, every, strong = map(runner.to_torch, arrays)
        hidden = sparse_linear(*own.first, starts, columns, every)
        hidden = hidden.add_(sparse_linear(*own.first_strong, starts, columns, strong))
        hidden = hidden.addr_(runner.to_torch(scans.faintness), own.faint)
        for norm, linear in own.blocks:
            hidden = torch.layer_norm(hidden, hidden.shape[1:], *norm).relu_()
            hidden = nn.functional.linear(hidden, *linear)
        embedding, cell, xy, log_error = hidden.split_with_sizes(self._head_widths, dim=1)
        return NetworkOutputs(
            embedding / torch.linalg.vector_norm(embedding, dim=1, keepdim=True),
            cell,
            xy * own.extent,
            log_error.squeeze(1) + own.first_log_error,
        )

    @cached_property
    def _tensors(self) -> _NetworkTensors:
        norms, linears = self.backbone[::3], [*self.backbone[2::3], self.heads]
        return _NetworkTensors(
            _affine(self.first),
            _affine(self.first_strong),
            self.faint,
            [*zip(map(_affine, norms), map(_affine, linears), strict=True)],
            self.extent,
            (self.extent / EXTENT_OVER_FIRST_ERROR).log(),
        )


def _affine(layer: nn.Module) -> Affine:
    return layer.get_parameter("weight"), layer.get_parameter("bias")
