"""A child process that cannot outlive its parent."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from stream_app.errors import ServerError

SUPERVISOR = Path(__file__).with_name("supervisor.py")
WAYFIX = sys.executable, "-P", "-m", "wayfix"
"""This installation's own command, whatever is on PATH or in the current folder."""
START_TIMEOUT_S = 120
"""Kafka starts in seconds, but can take over a minute on a busy machine."""


class Child:
    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        folder: Path,
        environment: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        """Its log is in `folder`, where it also runs unless `cwd` is given."""
        self.name = name
        self.log = folder / f"{name.lower().replace(' ', '-')}.log"
        with suppress(FileNotFoundError):  # It may say why the last run ended.
            self.log.replace(self.log.with_suffix(".earlier.log"))
        with self.log.open("wb") as output:
            # In a session of its own, Ctrl-C reaches only us, and we stop things in order.
            self._process = subprocess.Popen(  # noqa: S603
                [sys.executable, "-I", "-S", SUPERVISOR, *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=cwd or folder,
                env=environment,
                start_new_session=True,
            )
        self.pid = self._process.pid

    def exit_code(self) -> int | None:
        return self._process.poll()

    def check(self) -> None:
        if self._process.poll() is not None:
            raise ServerError(f"{self.name} has stopped: {failure_cause(self.log.read_bytes())}")

    def wait_for_log(self, words: str) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while words.encode() not in self.log.read_bytes():
            self.check()
            if time.monotonic() > deadline:
                raise ServerError(f"{self.name} did not start within {START_TIMEOUT_S} s.")
            time.sleep(0.05)

    def stop(self) -> None:
        if self._process.stdin and not self._process.stdin.closed:
            self._process.communicate()
            with suppress(ProcessLookupError):  # The program outlives a supervisor that is killed.
                os.killpg(self.pid, signal.SIGKILL)


def failure_cause(output: bytes) -> str:
    """The line of a failed program's output that is likeliest to give the cause."""
    lines = [line for line in output.decode(errors="replace").splitlines() if line[:1].strip()]
    alarming = (line for line in lines if "ERROR" in line or "Exception" in line)
    return next(alarming, lines[-1] if lines else "it said nothing")[:400]
