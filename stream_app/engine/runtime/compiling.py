"""Compiling loops with Numba. `NUMBA_DISABLE_JIT=1` runs them as plain Python, for a debugger."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import getfile
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    return cast("F", numba.njit(function))


def compiled_and_cached(function: F, **options: object) -> F:
    """For one that Python calls. Its machine code is kept, if there is somewhere to write it.

    All that it calls must be in its own folder.
    """
    # Numba notices a change to the function's own file, but not to the files of those it calls.
    function.__qualname__ += f"_{_digest_of(Path(getfile(function)).parent)}"
    dispatcher = numba.njit(function, **options)
    with suppress(RuntimeError, AttributeError):
        dispatcher.enable_caching()
    return cast("F", dispatcher)


@cache
def _digest_of(folder: Path) -> str:
    sources = b"".join(map(Path.read_bytes, sorted(folder.glob("*.py"))))
    return hashlib.sha256(sources).hexdigest()[:12]
