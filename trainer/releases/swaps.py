"""Waiting for workers to swap to a version. A rollback does so too, so it needs no torch."""

import time

from stream_app.errors import ModelError, ServerError
from stream_app.registry import Fleet
from stream_app.settings import Settings

POLL_S = 0.05
"""Between looks at the workers' statuses. It is short beside the time that a swap takes."""


def wait_for_workers(settings: Settings, site: str, version: str, timeout_s: float) -> int:
    """Returns their number once every running worker serves the version."""
    fleet, deadline = Fleet(settings), time.monotonic() + timeout_s
    while True:
        workers = fleet.workers(site)
        behind = {name: one for name, one in workers.items() if one.serving != version}
        if not behind:
            return len(workers)
        for name, status in behind.items():
            if why := status.refused.get(version):
                raise ModelError(f"Worker {name} has refused it. {why}")
        if time.monotonic() > deadline:
            raise ServerError(f"After {timeout_s:g} s, worker {min(behind)} has not swapped.")
        time.sleep(POLL_S)
