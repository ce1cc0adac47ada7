"""Looking for outages, so that one of Wayfix's own is not taken for every device's silence."""

import asyncio
from collections.abc import AsyncIterator
from typing import NamedTuple, NoReturn

from schemas.times import now_ms
from stream_app.errors import ServerError
from stream_app.kafka.following import Follower
from stream_app.recorder.history.silence import EVERY_SITE, Outage, Outages
from stream_app.recorder.problems import Problems
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.outages import UNWATCHED_AFTER_MS, OutageCause, note_check
from stream_app.registry import ApiStatus, Fleet, Registry, WorkerStatus
from stream_app.settings import Settings

CHECK_EVERY_S = 1
"""It bounds how late a silence is noticed."""
API_MISSED_FOR_MS = 24 * 3600_000
"""An API that stays away longer has been taken out of use."""


class OutageCheck(NamedTuple):
    time_ms: int
    ends: dict[int, int] | None
    """Of the partitions, just after that time. None if Kafka was away."""
    outages: Outages


class OutageWatch:
    def __init__(
        self, settings: Settings, database: Database, follower: Follower, problems: Problems
    ) -> None:
        self._database, self._follower, self._problems = database, follower, problems
        self._away = f"Kafka at {settings.kafka} is out of reach."
        self._latest: OutageCheck | None = None
        self._retention_ms = settings.retention_ms
        self._fleet, self._live = Fleet(settings), Registry(settings).wanted_mirror()
        self._api_seen_ms: int | None = None
        self._last_causes: list[tuple[OutageCause, str]] = []

    async def run(self) -> NoReturn:
        while True:
            self._latest = await self._problems.retry("watching", self.check)
            self._problems.note("positions", self._away if self._latest.ends is None else None)
            await asyncio.sleep(CHECK_EVERY_S)

    async def latest(self) -> OutageCheck:
        """It waits for a fresh one, since after a pause of the machine the outage must be known."""
        while not (check := self._latest) or now_ms() - check.time_ms > UNWATCHED_AFTER_MS:
            if problem := self._problems.of("watching"):
                raise ServerError(problem)
            await asyncio.sleep(CHECK_EVERY_S / 10)
        return check

    async def check(self) -> OutageCheck:
        """What is wrong at either of two checks is taken to have been wrong between them."""
        stored = await self._database.read(self._database.summary)
        time_ms, self._api_seen_ms = now_ms(), stored.api_seen_ms
        causes = await asyncio.to_thread(self._fleet_problems, time_ms)
        since_ms, found, ends = stored.checked_ms or 0, [], None
        asked_ms = now_ms()
        try:
            ends = await self._follower.ends()
            if time_ms - since_ms > UNWATCHED_AFTER_MS:
                gaps = self._gaps(since_ms, time_ms)
                found, since_ms = [(OutageCause.RECORDER, gap) async for gap in gaps], time_ms
        except ServerError:
            if ends is None and now_ms() - asked_ms > UNWATCHED_AFTER_MS:  # We were the one paused.
                return await self.check()
            causes.append((OutageCause.KAFKA, EVERY_SITE))
        until_ms = now_ms()
        since_ms = min(since_ms or time_ms, until_ms)
        either, self._last_causes = {*causes, *self._last_causes}, causes
        found += [(cause, Outage(site, since_ms, until_ms)) for cause, site in either]
        outages = await self._database.write(
            note_check, self._database, until_ms, found, self._api_seen_ms
        )
        return OutageCheck(time_ms, ends, outages)

    def _fleet_problems(self, time_ms: int) -> list[tuple[OutageCause, str]]:
        try:
            workers, apis = self._fleet.running(WorkerStatus), self._fleet.running(ApiStatus)
            sites = self._live.current()
        except ServerError:
            return [(OutageCause.REDIS, EVERY_SITE)]
        unserved = [site for site in sites if not _is_served(site, workers)]
        if len(unserved) == len(sites) > 0:
            unserved = [EVERY_SITE]
        problems = [(OutageCause.WORKER, site) for site in unserved]
        is_expected = time_ms - (self._api_seen_ms or 0) < API_MISSED_FOR_MS
        working = [api for api in apis if api.is_taking_scans]
        if working and (is_expected or any(api.has_taken_scans for api in working)):
            self._api_seen_ms = time_ms
        elif is_expected:
            problems.append((OutageCause.API, EVERY_SITE))
        return problems

    async def _gaps(self, since_ms: int, until_ms: int) -> AsyncIterator[Outage]:
        """While no recorder watched, Wayfix is known to have worked only when positions flowed."""
        oldest_ms = until_ms - self._retention_ms
        last_ms = since_ms or await self._follower.first_time_from(oldest_ms) or until_ms
        while (from_ms := last_ms + UNWATCHED_AFTER_MS) < until_ms:
            next_ms = min(await self._follower.first_time_from(from_ms) or until_ms, until_ms)
            if next_ms - from_ms > UNWATCHED_AFTER_MS or next_ms == until_ms:
                yield Outage(EVERY_SITE, last_ms, next_ms)
            last_ms = next_ms


def _is_served(site: str, workers: list[WorkerStatus]) -> bool:
    own = [one for one in workers if site in one.sites and one.sites[site].serving]
    return bool(own) and not any(one.is_behind for one in own)
