"""Fitting a few weights, which are drawn toward where they start."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

LBFGS_STEPS = 25
"""Bounds the time of each fit, since every step goes through all the scans again."""


def minimise(parameters: list[nn.Parameter], losses: Callable[[], Tensor], l2: float) -> None:
    """Lowers the scans' summed losses, plus `l2` times the squared distance moved, by L-BFGS."""
    starts = [parameter.clone() for parameter in parameters]
    for parameter in parameters:
        parameter.requires_grad = True
    optimiser = torch.optim.LBFGS(
        parameters, max_iter=LBFGS_STEPS, tolerance_change=1e-6, line_search_fn="strong_wolfe"
    )

    def step() -> Tensor:
        optimiser.zero_grad()
        moved = torch.cat(parameters) - torch.cat(starts)  # type: ignore[arg-type]
        each = losses()
        total = each.mean() + l2 * moved.square().sum() / len(each)
        total.backward()
        return total.detach()

    optimiser.step(step)
    for parameter in parameters:
        parameter.requires_grad = False
