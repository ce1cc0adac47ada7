"""What workers say of themselves: the versions that they serve, and the drift that they see."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from pydantic import BaseModel, Field, ValidationError

from stream_app.engine.drift.monitor import Drift
from stream_app.registry.connection import Connection
from stream_app.registry.keys import workers_key

STALE_AFTER_S = 6
"""A worker that has missed three heartbeats is taken to have gone."""
DRIFT_DAYS = 60
"""Long enough to compare this month with the last."""


class SiteStatus(BaseModel):
    serving: str | None = None
    shadowing: str | None = None
    refused: dict[str, str] = Field(default_factory=dict)
    """Why, by version."""


class WorkerStatus(BaseModel):
    name: str
    only_sites: list[str]
    """Empty for a worker that serves any."""
    sites: dict[str, SiteStatus]
    seen_at: float = 0
    """By Redis's clock, so that machines' clocks need not agree."""


class Fleet(Connection):
    def report(self, status: WorkerStatus) -> None:
        with self._redis() as redis:
            stamped = status.model_copy(update={"seen_at": redis.time()[0]})
            redis.hset(workers_key(self._prefix), status.name, stamped.model_dump_json())

    def leave(self, name: str) -> None:
        with self._redis() as redis:
            redis.hdel(workers_key(self._prefix), name)

    def workers(self, site: str) -> dict[str, SiteStatus]:
        """Those that are running and follow the site, by name."""
        return {
            status.name: status.sites.get(site, SiteStatus())
            for status in self._statuses()[0]
            if not status.only_sites or site in status.only_sites
        }

    def remove_stale_workers(self) -> None:
        for name in self._statuses()[1]:
            self.leave(name)

    def report_drift(self, site: str, day: date, count_name: str, drift: Drift) -> None:
        """`count_name` names one running count, whose latest figures replace its earlier ones."""
        key = self._keys(site).drift(day)
        with self._redis() as redis:
            redis.hset(key, count_name, drift.model_dump_json())
            redis.expire(key, timedelta(days=DRIFT_DAYS))

    def drift(self, site: str) -> dict[date, list[Drift]]:
        """For each day with traffic, the earliest first."""
        today = datetime.now(UTC).date()
        days = [today - timedelta(days=ago) for ago in reversed(range(DRIFT_DAYS))]
        with self._redis() as redis, redis.pipeline(transaction=False) as pipeline:
            for day in days:
                pipeline.hvals(self._keys(site).drift(day))
            stored = zip(days, pipeline.execute(), strict=True)
        return {day: [*map(Drift.model_validate_json, parts)] for day, parts in stored if parts}

    def _statuses(self) -> tuple[list[WorkerStatus], list[str]]:
        """The running workers, and the names of those that have gone."""
        with self._redis() as redis:
            now, stored = redis.time()[0], redis.hgetall(workers_key(self._prefix))
        statuses = []
        for _, status in sorted(stored.items()):
            with suppress(ValidationError):
                statuses.append(WorkerStatus.model_validate_json(status))
        gone = [status.name for status in statuses if now - status.seen_at > STALE_AFTER_S]
        return [status for status in statuses if status.name not in gone], gone
