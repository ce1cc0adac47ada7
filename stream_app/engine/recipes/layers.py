"""The first layer of both recipes' networks."""

import torch
from torch import Tensor, nn

from stream_app.engine.inputs.tensors import ReadingTensors


class SparseLinear(nn.Module):
    """nn.Linear for inputs that are nearly all zero: it costs by the reading, not the column."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound))

    def forward(self, batch: ReadingTensors, values: Tensor) -> Tensor:
        return self.bias + nn.functional.embedding_bag(
            batch.columns,
            self.weight,
            batch.starts,
            mode="sum",
            per_sample_weights=values,
            include_last_offset=True,
        )
