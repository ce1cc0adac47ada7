"""Muon for the hidden layers' matrices, and AdamW for all else.

Muon (Jordan et al., 2024) steps along a matrix's momentum with its singular values brought near 1,
so that rare directions are learned as quickly as common ones. It needs about 0.6 of the scans that
AdamW alone does. Torch's optimiser classes are not used, since they take seconds to import its
compiler, and its Muon works in bfloat16, which most CPUs only emulate.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw

# These were set on held-out parts of the public surveys' training files.
MUON_RATE = 0.05
"""At the schedule's peak, as are the next two."""
ADAM_RATE = 4e-3
EMBEDDING_RATE = 0.024
"""A place's embedding is in few batches' labels, so it must learn more from each."""
MOMENTUM = 0.8
"""Of both methods. A run has only hundreds of steps, so they must forget quickly."""
SQUARES_MOMENTUM = 0.99
"""Of AdamW's mean of squared gradients."""
WEIGHT_DECAY = 1e-2
"""AdamW's default."""
WARM_UP_SHARE = 0.05
"""Of the steps, in which the rates rise to their peak. They then fall in a line to 0."""
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
"""Muon's a, b and c. Each iteration takes a singular value s to a·s + b·s³ + c·s⁵."""
NEWTON_SCHULZ_ITERATIONS = 3
"""Muon's usual five taught no more, and cost as much as all the rest of a step's products."""


class NetworkOptimiser:
    def __init__(
        self, matrices: Sequence[Tensor], others: Sequence[Tensor], embeddings: Tensor
    ) -> None:
        self._momenta = {matrix: torch.zeros_like(matrix) for matrix in matrices}
        self._groups = [_AdamGroup(others, ADAM_RATE), _AdamGroup([embeddings], EMBEDDING_RATE)]
        self._parameters = [*matrices, *others, embeddings]

    def step(self, loss: Tensor, progress: float) -> None:
        """`progress` runs from 0 to 1 over the whole of training."""
        gradients = dict(
            zip(self._parameters, torch.autograd.grad(loss, self._parameters), strict=True)
        )
        share = min(progress / WARM_UP_SHARE, (1 - progress) / (1 - WARM_UP_SHARE))
        with torch.no_grad():
            for group in self._groups:
                group.step(gradients, share)
            for matrix, momentum in self._momenta.items():
                momentum.lerp_(gradients[matrix], 1 - MOMENTUM)
                nesterov = gradients[matrix].lerp(momentum, MOMENTUM)
                matrix.sub_(orthogonalised(nesterov), alpha=MUON_RATE * share)


def orthogonalised(matrix: Tensor) -> Tensor:
    """Roughly U·Vᵀ, for the matrix U·S·Vᵀ. It is quickest with no more rows than columns."""
    a, b, c = NEWTON_SCHULZ
    matrix = torch.nn.functional.normalize(matrix.flatten(), dim=0).view_as(matrix)
    for _ in range(NEWTON_SCHULZ_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class _AdamGroup:
    def __init__(self, parameters: Sequence[Tensor], rate: float) -> None:
        self._parameters, self._rate = [*parameters], rate
        self._means = [torch.zeros_like(one) for one in parameters]
        self._squares = [torch.zeros_like(one) for one in parameters]
        self._steps = [one.new_zeros(()) for one in parameters]

    def step(self, gradients: dict[Tensor, Tensor], share_of_rate: float) -> None:
        adamw(
            self._parameters,
            # The fused kernel ignores strides.
            [gradients[one].contiguous() for one in self._parameters],
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=MOMENTUM,
            beta2=SQUARES_MOMENTUM,
            lr=self._rate * share_of_rate,
            weight_decay=WEIGHT_DECAY,
            eps=1e-8,
            maximize=False,
        )
