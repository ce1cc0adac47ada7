"""Telling Redis what this worker serves and what drift it sees. Serving never waits for this."""

import asyncio
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from stream_app.engine.drift.monitor import DriftMonitor
from stream_app.engine.drift.summary import Drift, Totals
from stream_app.errors import ServerError
from stream_app.registry import Fleet, WorkerStatus
from stream_app.registry.fleet import HEARTBEAT_S
from stream_app.service import metrics
from stream_app.service.health import Health
from stream_app.service.live_versions import LiveVersions
from stream_app.settings import Settings

SITES_AT_ONCE = 10
"""Whose drift is summed up with a heartbeat. Each takes about a millisecond, and drift is slow, so
more sites than this take turns."""


@dataclass
class _DriftCount:
    """One version's scans at one site. They count for the day on which they are reported."""

    site: str
    monitor: DriftMonitor
    day: date | None = None
    name: str = field(default_factory=lambda: secrets.token_hex(8))
    before_day: Totals = field(default_factory=Totals)
    reported: Totals = field(default_factory=Totals)
    summed_at: float = 0

    @property
    def has_news(self) -> bool:
        return not self.summed_at or self.monitor.totals.scans != self.reported.scans


class Reporter:
    def __init__(self, settings: Settings, versions: LiveVersions, health: Health) -> None:
        self._status = WorkerStatus(only_sites=sorted(settings.sites), sites={})
        self._versions, self._health, self._fleet = versions, health, Fleet(settings)
        self._counts: dict[str, _DriftCount] = {}

    async def run(self) -> None:
        """A swap is reported at once, so that `--wait` returns soon."""
        with suppress(ServerError):
            await asyncio.to_thread(self._fleet.remove_stale, WorkerStatus)
        while True:
            said = self._news()
            await asyncio.to_thread(self.report)
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT_S):
                    while self._news() == said:
                        await self._versions.next_look()

    def report(self) -> None:
        now = {"sites": self._versions.statuses(), "is_behind": self._health.is_behind}
        try:
            self._report_drift(SITES_AT_ONCE)
            self._fleet.report(self._status.model_copy(update=now))
        except ServerError:
            metrics.DEPENDENCY_ERRORS.labels("redis_write").inc()

    def leave(self) -> None:
        with suppress(ServerError):
            self._report_drift(len(self._versions.sites))
            self._fleet.leave(self._status)

    def _news(self) -> tuple[int, bool]:
        return self._versions.changes, self._health.is_behind

    def _report_drift(self, most_sites: int) -> None:
        """Of the versions that have been replaced, and of the sites that have waited longest."""
        ended = self._replace_counts()
        waiting = [count for count in self._counts.values() if count.has_news]
        due = sorted(waiting, key=lambda count: count.summed_at)[:most_sites]
        summaries = [(count, count.monitor.summary()) for count in [*ended, *due]]
        for count, drift in summaries:  # Before any write, since the metrics need no Redis.
            count.summed_at = time.monotonic()
            _set_gauges(count.site, drift)
        today = datetime.now(UTC).date()
        for count, drift in summaries:
            if (totals := drift.totals).scans != count.reported.scans:
                if count.day != today:
                    count.day, count.before_day = today, count.reported
                drift.totals -= count.before_day
                self._fleet.report_drift(count.site, today, count.name, drift)
                count.reported = totals

    def _replace_counts(self) -> list[_DriftCount]:
        """Gives those that have ended."""
        former, self._counts = self._counts, {}
        for name, site in self._versions.sites.items():
            goes_on = name in former and former[name].monitor is site.drift
            self._counts[name] = former.pop(name) if goes_on else _DriftCount(name, site.drift)
        return [count for count in former.values() if count.has_news]


def _set_gauges(site: str, drift: Drift) -> None:
    for change in "vanished", "appeared", "moved":
        metrics.CHANGED_ACCESS_POINTS.labels(site, change).set(len(getattr(drift, change)))
    for change, share in drift.shares:
        metrics.DRIFT.labels(site, change).set(share)
