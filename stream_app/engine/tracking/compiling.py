"""Compiling the filters with Numba, and laying out the records that they work on.

A filter takes one scan at a time, since each depends on the one before. In plain Python that would
cost a worker a quarter of its time. `NUMBA_DISABLE_JIT=1` runs it so, for a debugger.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import get_annotations
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])
_SOURCES = hashlib.sha256(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
)


class Fields:
    """A subclass only declares fields. Its objects are the rows of a NumPy record array."""

    @classmethod
    @cache
    def dtype(cls) -> np.dtype[np.void]:
        kinds = get_annotations(cls).items()
        fields = [
            (name, kind.dtype() if issubclass(kind, Fields) else kind) for name, kind in kinds
        ]
        return np.dtype((np.record, fields), align=True)

    @classmethod
    def zeros(cls, count: int) -> Any:  # noqa: ANN401
        return np.zeros(count, cls.dtype())


def compiled(function: F) -> F:
    return cast("F", numba.njit(function))


def compiled_and_cached(function: F) -> F:
    """For one that Python calls. Its machine code is kept, if there is somewhere to write it."""
    # Numba notices a change to the function's own file, but not to the files of those it calls.
    function.__qualname__ += f"_{_SOURCES.hexdigest()[:12]}"
    dispatcher = numba.njit(function)
    with suppress(RuntimeError, AttributeError):
        dispatcher.enable_caching()
    return cast("F", dispatcher)
