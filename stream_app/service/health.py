"""Whether the worker is getting anywhere. A live process is not a working one."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

BROKER_LOST_AFTER_S = 10
"""Longer than the election of a new leader takes, which should not make a worker unready."""
BEHIND_AFTER_S = 5
"""Several checks of the lag, so that a scan that is merely on its way does not count."""


@dataclass
class Health:
    """A restart cures a stuck worker. It cures no outage, so an outage only makes us unready."""

    stuck_after_s: float
    has_model: bool = False
    stopping: bool = False
    _broker_seen_at: float = -math.inf
    _caught_up_at: float = -math.inf
    _working_since: float = math.inf
    _pending_since: float = math.inf

    @contextmanager
    def working(self) -> Iterator[None]:
        self._working_since = time.monotonic()
        try:
            yield
        finally:
            self._working_since = math.inf

    def saw_broker(self, *, could_work: bool) -> None:
        now = time.monotonic()
        is_back = now - self._broker_seen_at > BROKER_LOST_AFTER_S
        self._pending_since = min(math.inf if is_back else self._pending_since, now)
        self._broker_seen_at = now
        if not could_work:
            self.made_progress()

    def made_progress(self) -> None:
        self._pending_since = math.inf

    def caught_up(self) -> None:
        self._caught_up_at = time.monotonic()

    @property
    def is_behind(self) -> bool:
        return time.monotonic() - self._caught_up_at > BEHIND_AFTER_S

    def why_unhealthy(self) -> str | None:
        if time.monotonic() - self._working_since > self.stuck_after_s:
            return "stuck on a batch"
        # Time counts only up to when Kafka was last seen, so an outage adds none.
        is_stalled = self._broker_seen_at - self._pending_since > self.stuck_after_s
        return "Kafka is in reach, but nothing is being answered" if is_stalled else None

    def why_unready(self) -> str | None:
        if self.stopping:
            return "stopping"
        if not self.has_model:
            return "no model"
        if time.monotonic() - self._broker_seen_at > BROKER_LOST_AFTER_S:
            return "not reading from Kafka"
        return self.why_unhealthy()
