"""The first layer of both recipes' networks."""

import torch
from torch import Tensor, nn
from torch.autograd.function import FunctionCtx


class SparseLinear(nn.Module):
    """nn.Linear for inputs that are nearly all zero: it costs by the reading, not the column."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound))

    def forward(self, starts: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        return sparse_linear(self.weight, self.bias, starts, columns, values)


def sparse_linear(weight: Tensor, bias: Tensor, *inputs: Tensor) -> Tensor:
    product = _SparseProduct.apply if weight.requires_grad else _weighted_sums
    sums: Tensor = product(weight, *inputs)
    return sums.add_(bias)


class _SparseProduct(torch.autograd.Function):
    """The weight's gradient is the transposed product. Autograd takes three times as long."""

    @staticmethod
    def forward(context: FunctionCtx, weight: Tensor, *inputs: Tensor) -> Tensor:
        context.save_for_backward(weight, *inputs)
        return _weighted_sums(weight.detach(), *inputs)

    @staticmethod
    def backward(context: FunctionCtx, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        weight, starts, columns, values = context.saved_tensors  # type: ignore[attr-defined]
        rows = torch.repeat_interleave(starts.diff(), output_size=len(columns))
        columns, order = columns.sort(stable=True)
        every_column = torch.arange(len(weight) + 1, dtype=columns.dtype, device=columns.device)
        starts = torch.searchsorted(columns, every_column).to(rows.dtype)
        rows, values = rows.index_select(0, order), values.index_select(0, order)
        return _weighted_sums(gradients[0].contiguous(), starts, rows, values), None, None, None


def _weighted_sums(table: Tensor, starts: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """The product of a matrix in compressed sparse rows and a dense one."""
    # nn.functional's wrapper of this takes twice as long as a small batch's sums do.
    sums, *_ = torch.embedding_bag(
        table, rows, starts, per_sample_weights=weights, include_last_offset=True
    )
    return sums
