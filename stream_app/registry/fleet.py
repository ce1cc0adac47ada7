"""What running processes say of themselves, such as the versions served and the drift seen."""

import asyncio
import os
import socket
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, date, datetime, timedelta
from hashlib import sha256
from typing import ClassVar, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from stream_app.engine.drift.summary import Drift
from stream_app.errors import ServerError
from stream_app.registry.connection import Connection
from stream_app.registry.keys import heartbeats_key, worker_sites_key

HEARTBEAT_S = 2
"""Between reports when nothing has changed."""
STALE_AFTER_S = 3 * HEARTBEAT_S
"""A process that has missed three heartbeats is taken to have gone."""
SITES_KEPT_S = 5 * STALE_AFTER_S
"""From a worker's last heartbeat, so that its sites' statuses last as long as it seems to run."""
DRIFT_DAYS = 60
"""Long enough to compare this month with the last."""


class ShadowResults(BaseModel):
    """How a shadow's answers have compared with the live version's."""

    outcomes: dict[str, int] = Field(default_factory=dict)
    both_located: int = 0
    distance_m: float = 0
    """Summed over the scans that both located."""

    def __add__(self, other: "ShadowResults") -> "ShadowResults":
        return ShadowResults(
            outcomes=Counter(self.outcomes) + Counter(other.outcomes),
            both_located=self.both_located + other.both_located,
            distance_m=self.distance_m + other.distance_m,
        )


class SiteStatus(BaseModel):
    serving: str | None = None
    shadowing: str | None = None
    shadow_results: ShadowResults | None = None
    refused: dict[str, str] = Field(default_factory=dict)
    """Why, by version."""


_SITE_STATUSES = TypeAdapter(dict[str, SiteStatus])


class Heartbeat(BaseModel):
    key_name: ClassVar[str]

    name: str = Field(default_factory=lambda: f"{socket.gethostname()}-{os.getpid()}")
    seen_at: float = 0
    """By Redis's clock, so that machines' clocks need not agree."""


class WorkerStatus(Heartbeat):
    key_name = "workers"

    only_sites: list[str]
    """Empty for a worker that serves any."""
    sites: dict[str, SiteStatus]
    """The one that changed last comes last."""
    sites_digest: str = ""
    """In a stored heartbeat, it names the key that has all of the sites."""
    is_behind: bool = False
    """Whether scans wait for it for more than a few seconds."""


class ApiStatus(Heartbeat):
    key_name = "apis"

    address: str
    is_ready: bool = False
    is_taking_scans: bool = False
    """By every way that it is set up for."""
    has_taken_scans: bool = False
    retrains_every_s: float | None = None
    problems: list[str] = Field(default_factory=list)


class RecorderStatus(Heartbeat):
    key_name = "recorders"

    database: str
    """Its address, with no secret."""
    database_id: str
    delay_s: float = 0
    """Since the latest time up to which it has recorded all positions."""
    problems: list[str] = Field(default_factory=list)


HeartbeatT = TypeVar("HeartbeatT", bound=Heartbeat)


class Fleet(Connection):
    def report(self, status: Heartbeat) -> None:
        if isinstance(status, WorkerStatus):
            status = self._with_sites_apart(status)
        with self._redis() as redis:
            stamped = status.model_copy(update={"seen_at": redis.time()[0]})
            redis.hset(self._key_of(type(status)), status.name, stamped.model_dump_json())

    def leave(self, status: Heartbeat) -> None:
        with self._redis() as redis:
            redis.hdel(self._key_of(type(status)), status.name)

    @asynccontextmanager
    async def reporting(self, status: Heartbeat) -> AsyncIterator[Callable[[], Awaitable[None]]]:
        """Gives a way to report it, for a process that works without Redis and ignores failure."""

        async def tolerating(call: Callable[[], None]) -> None:
            with suppress(ServerError):
                await asyncio.to_thread(call)

        try:
            await tolerating(lambda: self.remove_stale(type(status)))
            yield lambda: tolerating(lambda: self.report(status))
        finally:
            await tolerating(lambda: self.leave(status))

    def running(self, kind: type[HeartbeatT]) -> list[HeartbeatT]:
        statuses = self._statuses(kind)[0]
        self._add_sites([one for one in statuses if isinstance(one, WorkerStatus)])
        return statuses

    def workers(self, site: str) -> dict[str, SiteStatus]:
        """Those that are running and follow the site, by name."""
        return {
            status.name: status.sites.get(site, SiteStatus())
            for status in self.running(WorkerStatus)
            if not status.only_sites or site in status.only_sites
        }

    def remove_stale(self, kind: type[Heartbeat]) -> None:
        for status in self._statuses(kind)[1]:
            self.leave(status)

    def report_drift(self, site: str, day: date, count_name: str, drift: Drift) -> None:
        """`count_name` names one running count, whose latest figures replace its earlier ones."""
        key = self._keys(site).drift(day)
        with self._redis() as redis, redis.pipeline(transaction=False) as pipeline:
            pipeline.hset(key, count_name, drift.model_dump_json())
            pipeline.expire(key, timedelta(days=DRIFT_DAYS)).execute()

    def drift(self, site: str, last_days: int = DRIFT_DAYS) -> dict[date, list[Drift]]:
        """For each day with traffic, the earliest first."""
        today = datetime.now(UTC).date()
        days = [today - timedelta(days=ago) for ago in reversed(range(last_days))]
        with self._redis() as redis, redis.pipeline(transaction=False) as pipeline:
            for day in days:
                pipeline.hvals(self._keys(site).drift(day))
            stored = zip(days, pipeline.execute(), strict=True)
        return {day: [*map(Drift.model_validate_json, parts)] for day, parts in stored if parts}

    def _with_sites_apart(self, status: WorkerStatus) -> WorkerStatus:
        """They are sent only if Redis lacks them, so a heartbeat's size does not grow with them.

        The last stays in the heartbeat too, where the first release's `--wait` looks for it.
        """
        content = _SITE_STATUSES.dump_json(status.sites)
        digest = sha256(content).hexdigest()[:32]
        key = worker_sites_key(self._prefix, digest)
        with self._redis() as redis:
            if not redis.expire(key, SITES_KEPT_S):
                redis.set(key, content, ex=SITES_KEPT_S)
        last = dict([*status.sites.items()][-1:])
        return status.model_copy(update={"sites": last, "sites_digest": digest})

    def _add_sites(self, workers: list[WorkerStatus]) -> None:
        sites = {}
        for digest in {one.sites_digest for one in workers if one.sites_digest}:
            with self._redis() as redis, suppress(ValidationError):
                stored = redis.get(worker_sites_key(self._prefix, digest))
                sites[digest] = _SITE_STATUSES.validate_json(stored or b"")
        for worker in workers:
            worker.sites = sites.get(worker.sites_digest, worker.sites)

    def _key_of(self, kind: type[Heartbeat]) -> str:
        return heartbeats_key(self._prefix, kind.key_name)

    def _statuses(self, kind: type[HeartbeatT]) -> tuple[list[HeartbeatT], list[HeartbeatT]]:
        """Those that are running, and those that have gone."""
        with self._redis() as redis:
            now, stored = redis.time()[0], redis.hgetall(self._key_of(kind))
        statuses = []
        for _, status in sorted(stored.items()):
            with suppress(ValidationError):
                statuses.append(kind.model_validate_json(status))
        gone = [status for status in statuses if now - status.seen_at > STALE_AFTER_S]
        return [status for status in statuses if status not in gone], gone
