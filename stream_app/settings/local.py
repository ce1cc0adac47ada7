"""The settings that a running `wayfix up` offers to its user's other commands.

They are in a file that it keeps locked, so one left by a crash is known to be stale.
"""

import fcntl
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from platformdirs import user_state_path


def _path() -> Path:
    return user_state_path("wayfix") / "up.json"


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def offering(settings: Mapping[str, str]) -> Iterator[bool]:
    """Gives False if another process is offering its own."""
    _path().parent.mkdir(parents=True, exist_ok=True)
    with _path().open("a") as file:
        _path().chmod(0o600)  # It may hold the database's password, and the broker's.
        if is_first := _try_lock(file, fcntl.LOCK_EX):
            file.truncate(0)
            print(json.dumps(settings), file=file, flush=True)
        yield is_first


def offered() -> dict[str, Any]:
    with suppress(OSError, ValueError), _path().open() as file:
        if not _try_lock(file, fcntl.LOCK_SH):
            return dict(json.load(file))
    return {}
