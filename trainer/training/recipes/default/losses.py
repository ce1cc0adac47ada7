"""The loss of each of the network's heads."""

import torch
from torch import Tensor, nn
from torch.autograd.function import FunctionCtx

from stream_app.engine.recipes.default.network import LOGIT_SCALE, NetworkOutputs
from trainer.training.recipes.default.batches import TrainingBatch


def head_losses(heads: NetworkOutputs, embeddings: Tensor, batch: TrainingBatch) -> Tensor:
    """Of the place, the cell, the coordinates (in metres) and their expected error."""
    candidates, near, shares = batch.place
    if candidates is not None:
        embeddings = embeddings.index_select(0, candidates)
    logits = (LOGIT_SCALE * heads.embedding) @ nn.functional.normalize(embeddings).T
    error_m = (heads.xy - batch.xy).norm(dim=1)
    return torch.stack(
        [
            SparseCrossEntropy.apply(logits, near, shares),
            nn.functional.cross_entropy(heads.cell, batch.cell),
            error_m.mean(),
            # The negative log likelihood of an exponential error, which trains only its scale.
            (error_m.detach() / heads.log_error.exp() + heads.log_error).mean(),
        ]
    )


class SparseCrossEntropy(torch.autograd.Function):
    """The mean cross-entropy, where each row's label is shared among a few of its columns.

    The gradient is softmax(logits) - label, which autograd takes three times as long to find.
    """

    @staticmethod
    def forward(context: FunctionCtx, logits: Tensor, columns: Tensor, shares: Tensor) -> Tensor:
        chances = logits.softmax(dim=1)
        loss = -(shares * chances.gather(1, columns).log()).sum(dim=1).mean()
        context.save_for_backward(chances.scatter_add_(1, columns, -shares))
        return loss

    @staticmethod
    def backward(context: FunctionCtx, *gradients: Tensor) -> tuple[Tensor, None, None]:
        (excess,) = context.saved_tensors  # type: ignore[attr-defined]
        return excess.mul_(gradients[0] / len(excess)), None, None
