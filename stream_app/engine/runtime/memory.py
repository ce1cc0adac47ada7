"""Two nudges to memory management, for work that makes and drops whole batches."""

import gc

import numpy as np


def keep_freed_memory() -> None:
    """Stops glibc from returning a batch's scratch memory, only to fault it in for the next.

    It keeps up to twice the largest block under 32 MiB that it has seen freed: see mallopt(3).
    """
    np.empty(31 << 20, np.uint8)


def collect_garbage_rarely() -> None:
    """A batch's objects die together and in no cycle, so looking through them is wasted time.

    This affects the whole process, so only commands call it, once their imports are done.
    """
    gc.freeze()
    gc.set_threshold(100_000)
