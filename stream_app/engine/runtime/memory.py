"""Nudges to memory management, for work that makes and drops whole batches."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


def keep_freed_memory() -> None:
    """Stops glibc from returning a batch's scratch memory, only to fault it in for the next.

    It keeps up to twice the largest block under 32 MiB that it has seen freed: see mallopt(3).
    """
    np.empty(31 << 20, np.uint8)


def freeze_imports() -> None:
    """Spares the garbage collector from looking through the libraries' objects again and again.

    This affects the whole process, so only commands call it, once their imports are done.
    """
    gc.freeze()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Whichever thread pauses the garbage collector starts it again.

    Answers have no cycles, but so many would set off collections of all that the program holds,
    which can cost more than locating.
    """
    was_enabled = gc.isenabled()
    if was_enabled:
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
