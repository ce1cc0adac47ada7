"""The optimiser of the paper recipe, and of the networks that `compare` trains."""

import torch


class AdamW(torch.optim.AdamW):
    """Torch's asks the GPU at each step whether it is capturing a graph, which ours never is.

    It asks even when it trains on the CPU, and so fails on a machine whose GPU is unusable.
    """

    def _accelerator_graph_capture_health_check(self) -> None:
        pass

    _cuda_graph_capture_health_check = _accelerator_graph_capture_health_check  # In older torch.
