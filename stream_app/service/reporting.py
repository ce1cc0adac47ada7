"""Telling Redis what this worker serves and what drift it sees. Serving never waits for this."""

import asyncio
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from stream_app.engine.drift.monitor import DriftMonitor
from stream_app.engine.drift.summary import Totals
from stream_app.errors import ServerError
from stream_app.registry import Fleet, WorkerStatus
from stream_app.registry.fleet import HEARTBEAT_S
from stream_app.service import metrics
from stream_app.service.health import Health
from stream_app.service.live_versions import LiveVersions
from stream_app.settings import Settings

POLL_S = 0.1
"""Between looks for a swap, which is reported at once so that `--wait` returns soon."""


@dataclass
class _Count:
    """One version's scans on one day."""

    monitor: DriftMonitor
    day: date
    before: Totals
    name: str = field(default_factory=lambda: secrets.token_hex(8))
    reported: Totals | None = None


class Reporter:
    def __init__(self, settings: Settings, versions: LiveVersions, health: Health) -> None:
        self._status = WorkerStatus(only_sites=sorted(settings.sites), sites={})
        self._versions, self._health, self._fleet = versions, health, Fleet(settings)
        self._counts: dict[str, _Count] = {}

    async def run(self) -> None:
        said, due = None, 0.0
        while True:
            now = {"sites": self._versions.statuses(), "is_behind": self._health.is_behind}
            if now != said or time.monotonic() >= due:
                status = self._status.model_copy(update=now)
                await asyncio.to_thread(self._report, status, is_first=said is None)
                said, due = now, time.monotonic() + HEARTBEAT_S
            await asyncio.sleep(POLL_S)

    def leave(self) -> None:
        with suppress(ServerError):
            self._report_drift()
            self._fleet.leave(self._status)

    def _report(self, status: WorkerStatus, *, is_first: bool) -> None:
        try:
            self._report_drift()
            if is_first:
                self._fleet.remove_stale(WorkerStatus)
            self._fleet.report(status)
        except ServerError:
            metrics.DEPENDENCY_ERRORS.labels("redis_write").inc()

    def _report_drift(self) -> None:
        today = datetime.now(UTC).date()
        sites = self._versions.sites
        ended = [(name, self._counts.pop(name)) for name in self._counts.keys() - sites.keys()]
        for name, site in sites.items():
            count = self._counts.get(name)
            if count is None or count.monitor is not site.drift or count.day != today:
                goes_on = count is not None and count.monitor is site.drift
                before = site.drift.totals.model_copy() if goes_on else Totals()
                self._counts[name] = _Count(site.drift, today, before)
                ended += [(name, count)] if count else []
        counts = [*ended, *self._counts.items()]
        summaries = [count.monitor.summary() for _, count in counts]
        for (name, _), drift in zip(counts, summaries, strict=True):
            metrics.CHANGED_ACCESS_POINTS.labels(name, "vanished").set(len(drift.vanished))
            metrics.CHANGED_ACCESS_POINTS.labels(name, "appeared").set(len(drift.appeared))
            metrics.CHANGED_ACCESS_POINTS.labels(name, "moved").set(len(drift.moved))
            for change, share in drift.shares:
                metrics.DRIFT.labels(name, change).set(share)
        for (name, count), drift in zip(counts, summaries, strict=True):
            drift.totals -= count.before
            if drift.totals.scans and drift.totals != count.reported:
                self._fleet.report_drift(name, count.day, count.name, drift)
                count.reported = drift.totals
