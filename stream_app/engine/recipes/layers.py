"""The first layer of both recipes' networks."""

import torch
from torch import Tensor, nn
from torch.autograd.function import FunctionCtx

from stream_app.engine.inputs.tensors import ReadingTensors


class SparseLinear(nn.Module):
    """nn.Linear for inputs that are nearly all zero: it costs by the reading, not the column."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound))

    def forward(self, batch: ReadingTensors, values: Tensor) -> Tensor:
        if self.weight.requires_grad:
            return self.bias + _SparseProduct.apply(self.weight, batch, values)  # type: ignore[no-any-return]
        return self.bias + _weighted_sums(self.weight, batch.starts, batch.columns, values)


class _SparseProduct(torch.autograd.Function):
    """The weight's gradient is the transposed product. Autograd takes three times as long."""

    @staticmethod
    def forward(
        context: FunctionCtx, weight: Tensor, batch: ReadingTensors, values: Tensor
    ) -> Tensor:
        context.save_for_backward(weight, batch.rows, batch.columns, values)
        return _weighted_sums(weight.detach(), batch.starts, batch.columns, values)

    @staticmethod
    def backward(context: FunctionCtx, *gradients: Tensor) -> tuple[Tensor, None, None]:
        weight, rows, columns, values = context.saved_tensors  # type: ignore[attr-defined]
        columns, order = columns.sort(stable=True)
        every_column = torch.arange(len(weight) + 1, dtype=columns.dtype, device=columns.device)
        starts = torch.searchsorted(columns, every_column).to(rows.dtype)
        rows, values = rows.index_select(0, order), values.index_select(0, order)
        return _weighted_sums(gradients[0].contiguous(), starts, rows, values), None, None


def _weighted_sums(table: Tensor, starts: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """The product of a matrix in compressed sparse rows and a dense one."""
    return nn.functional.embedding_bag(
        rows, table, starts, mode="sum", per_sample_weights=weights, include_last_offset=True
    )
