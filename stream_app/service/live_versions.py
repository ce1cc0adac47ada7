"""Following each site's pointers in Redis, and swapping versions when they move."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from weakref import WeakValueDictionary

from stream_app.engine.engine import Engine
from stream_app.errors import ModelError, ServerError
from stream_app.registry import Registry, Shadow, SiteStatus
from stream_app.registry.pointers import Wanted
from stream_app.service import metrics
from stream_app.service.shadow import ShadowRunner
from stream_app.service.sites import ServedSite, ready_engine
from stream_app.settings import Settings

log = logging.getLogger(__name__)

POLL_S = 0.2
"""Between looks at the pointers. It is most of the time that a promotion takes to go live."""
RETRY_REFUSED_S = 30
"""Loading costs a core's time, so a version that failed is not tried at every look."""


class _FailedLoad(NamedTuple):
    why: str
    retry_at: float


class LiveVersions:
    def __init__(self, settings: Settings, *, observed: bool = True) -> None:
        """Unless it is `observed`, no answer goes to the metrics, the drift monitor or a shadow."""
        self.sites: Mapping[str, ServedSite] = {}
        """Replaced and never changed, so a batch that has read it sees one version per site."""
        self.ready = asyncio.Event()
        """Set once there is a site, and none that Redis named is still to be loaded."""
        self.is_current = False
        """Whether the last look at Redis worked."""
        self.changes = 0
        """It rises after each change to `statuses`, other than to a shadow's results."""
        self._last_changed = ""
        self._looked = asyncio.Condition()
        self._settings, self._observed = settings, observed
        self._registry = Registry(settings)
        self._wanted = self._registry.wanted_mirror()
        self._followed: Mapping[str, Wanted] = {}
        self._engines = WeakValueDictionary[str, Engine]()
        """By version, for as long as any site or shadow has it."""
        self._failed: dict[tuple[str, str], _FailedLoad] = {}
        self._problem: str | None = None

    async def follow(self) -> None:
        # Always the same thread, whose allocator then reuses the memory of the version before last.
        loading = ThreadPoolExecutor(1, "loading")
        while True:
            await asyncio.get_running_loop().run_in_executor(loading, self.refresh)
            if self.sites and self.is_current:
                self.ready.set()
            async with self._looked:
                self._looked.notify_all()
            await asyncio.sleep(POLL_S)

    async def next_look(self) -> None:
        """Waits for a look at Redis to end."""
        async with self._looked:
            await self._looked.wait()

    async def catch_up(self) -> None:
        """Waits for a look at Redis that began after this call."""
        await self.next_look()
        await self.next_look()

    def refresh(self) -> None:
        """A pointer that is gone changes nothing: serving goes on while Redis is down or empty."""
        try:
            wanted = self._wanted.current()
            if wanted is not self._followed or self._is_retry_due(wanted):
                self._follow_all(wanted)
                self._followed = wanted
        except ServerError as error:
            self.is_current = False
            metrics.DEPENDENCY_ERRORS.labels("redis_read").inc()
            self._report(f"{error} Going on with the versions in memory.")
        else:
            self.is_current = True
            waiting = "Waiting for a model: run `wayfix publish MODEL --activate`."
            self._report(None if self.sites else waiting)

    def statuses(self) -> dict[str, SiteStatus]:
        """The site that changed last comes last."""
        statuses = defaultdict[str, SiteStatus](SiteStatus)
        for name, site in self.sites.items():
            statuses[name] = SiteStatus(
                serving=site.engine.version,
                shadowing=shadow.engine.version if (shadow := site.shadow) else None,
                shadow_results=shadow.results if shadow else None,
            )
        for (name, version), failure in self._failed.copy().items():
            statuses[name].refused[version] = failure.why
        if (last := self._last_changed) in statuses:
            statuses[last] = statuses.pop(last)
        return dict(statuses)

    def _is_retry_due(self, wanted: Mapping[str, Wanted]) -> bool:
        now = time.monotonic()
        return any(
            now >= one.retry_at and name in wanted for (name, _), one in self._failed.items()
        )

    def _follow_all(self, wanted: Mapping[str, Wanted]) -> None:
        for name, (version, shadow) in wanted.items():
            if self._settings.serves(name):
                self._follow(name, version, shadow if self._observed else None)
        if gone := {*self.sites, *(name for name, _ in self._failed)} - wanted.keys():
            for name in gone & self._registry.retired():
                self._drop(name)

    def _follow(self, name: str, version: str, shadow: Shadow | None) -> None:
        self._forget_failures(name, but={version, shadow.version if shadow else ""})
        old = self.sites.get(name)
        if not (old and old.engine.version == version) and (engine := self._load(name, version)):
            self._swap(old, ServedSite(name, engine, self._settings, old))
        if site := self.sites.get(name):
            self._follow_shadow(site, shadow)

    def _swap(self, old: ServedSite | None, new: ServedSite) -> None:
        self.sites = {**self.sites, new.name: new}
        self._note_change(new.name)
        if old:
            metrics.MODEL_INFO.remove(old.name, old.engine.version)
        metrics.MODEL_INFO.labels(new.name, new.engine.version).set(1)
        metrics.start_site(new.name)
        log.info("Site %r is served by version %s.", new.name, new.engine.version)

    def _drop(self, name: str) -> None:
        self._forget_failures(name, but=set())
        if old := self.sites.get(name):
            self.sites = {other: site for other, site in self.sites.items() if site is not old}
            self._note_change(name)
            metrics.MODEL_INFO.remove(name, old.engine.version)
            log.info("Site %r has been retired.", name)

    def _follow_shadow(self, site: ServedSite, wanted: Shadow | None) -> None:
        if wanted and site.shadow and site.shadow.engine.version == wanted.version:
            site.shadow.share = wanted.share
            return
        if site.shadow:
            site.shadow = None
            self._note_change(site.name)
        if wanted and (engine := self._load(site.name, wanted.version)):
            site.shadow = ShadowRunner(site.name, site.engine, engine, wanted.share)
            self._note_change(site.name)
            log.info("Site %r is shadowed by version %s.", site.name, wanted.version)

    def _load(self, site: str, version: str) -> Engine | None:
        """A version's id is a digest of its files, so one site's copy is as good as another's."""
        failure = self._failed.get((site, version))
        if failure and time.monotonic() < failure.retry_at:
            return None
        try:
            engine = self._engines.get(version) or ready_engine(
                self._registry.fetch(site, version), self._settings
            )
        except ModelError as error:
            retry_at = time.monotonic() + RETRY_REFUSED_S
            self._failed[site, version] = _FailedLoad(str(error), retry_at)
            self._note_change(site)
            metrics.MODEL_LOADS.labels(site, "failure").inc()
            log.error("Site %r will not load a version. %s", site, error)  # noqa: TRY400
            return None
        self._engines[version] = engine
        self._failed.pop((site, version), None)
        metrics.MODEL_LOADS.labels(site, "success").inc()
        return engine

    def _forget_failures(self, site: str, but: set[str]) -> None:
        for key in [key for key in self._failed if key[0] == site and key[1] not in but]:
            del self._failed[key]
            self._note_change(site)

    def _note_change(self, site: str) -> None:
        self._last_changed = site
        self.changes += 1

    def _report(self, problem: str | None) -> None:
        if problem and problem != self._problem:
            log.warning(problem)
        self._problem = problem
