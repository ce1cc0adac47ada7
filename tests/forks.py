"""Commands in processes of their own, forked from one that has imported the slow libraries.

Those take seconds to import, and the tests run hundreds of commands. None of Wayfix is imported
beforehand, so a command still has to import what it needs, in an order that works. A fork shares
memory and skips the interpreter's shutdown, so a test of either asks for a `fresh` process.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from multiprocessing.connection import wait
from pathlib import Path

WAYFIX = Path(sys.executable).with_name("wayfix")

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.preloaded"])
# Only one thread can read an exit code, and starting a process reads those of all the others.
_reaping = threading.Lock()


def start(arguments, env, stdout, stderr, cwd=None, prepare=None, *, fresh=False):
    """The command, writing to two paths. A fork calls `prepare` first."""
    command = [str(WAYFIX), *map(str, arguments)]
    # A library may read any other variable as it is imported.
    if not fresh and all(name.startswith("WAYFIX_") for name in env):
        return Fork(command, os.environ | env, stdout, stderr, cwd or Path.cwd(), prepare)
    assert not prepare
    with Path(stdout).open("w") as out, Path(stderr).open("w") as err:
        return subprocess.Popen(command, env=os.environ | env, stdout=out, stderr=err, cwd=cwd)


class Fork:
    """With the methods of a `Popen`."""

    def __init__(self, command, *details):
        self._command = command
        self._process = _context.Process(target=_run, args=(command, *details), daemon=True)
        with _reaping:
            self._process.start()
        self.pid = self._process.pid

    def poll(self):
        with _reaping:
            return self._process.exitcode

    def wait(self, timeout=None):
        if not wait([self._process.sentinel], timeout):
            raise subprocess.TimeoutExpired(self._command, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(command, env, stdout, stderr, cwd, prepare):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, path in (1, stdout), (2, stderr):
        with Path(path).open("w") as file:
            os.dup2(file.fileno(), number)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    sys.argv = command
    if prepare:
        prepare()
    from wayfix.cli import main  # noqa: PLC0415

    main()


def _train_folds(most, patch):
    """Each fold trains a network of its own."""
    from trainer.training.recipes.default import recipe  # noqa: PLC0415

    patch(recipe, "RADIUS_FOLDS", recipe.RADIUS_FOLDS._replace(most=most))


def train_briefly(patch=setattr):
    """Every stage of a method still runs, but its networks take few steps."""
    from trainer.scoring.comparison import baseline_trainer  # noqa: PLC0415
    from trainer.training.recipes import paper  # noqa: PLC0415
    from trainer.training.recipes.default import network  # noqa: PLC0415

    patch(network, "steps_for", lambda _: network.CURVE_POINTS)
    _train_folds(2, patch)
    patch(paper, "EPOCHS", 3)
    patch(baseline_trainer, "FEWEST_STEPS", 0)


def train_for_less(patch=setattr):
    """About a quarter of the usual steps, and fewer folds, which gives a fair model."""
    from trainer.scoring.comparison import baseline_trainer  # noqa: PLC0415
    from trainer.training.recipes import paper  # noqa: PLC0415
    from trainer.training.recipes.default import network  # noqa: PLC0415

    _train_folds(3, patch)
    usual = network.steps_for
    patch(network, "steps_for", lambda scans: usual(scans) // 4)
    patch(paper, "EPOCHS", paper.EPOCHS // 4)
    patch(baseline_trainer, "FEWEST_STEPS", baseline_trainer.FEWEST_STEPS // 4)
