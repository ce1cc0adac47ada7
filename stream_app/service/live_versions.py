"""Following each site's pointers in Redis, and swapping versions when they move."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, TypeVar

from stream_app.engine.model.files import Model
from stream_app.errors import ModelError, ServerError
from stream_app.registry import Registry, Shadow, SiteStatus
from stream_app.service import metrics
from stream_app.service.shadow import ShadowRunner
from stream_app.service.sites import ServedSite, ready_engine
from stream_app.settings import Settings

log = logging.getLogger(__name__)
T = TypeVar("T")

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
        self.any_loaded = asyncio.Event()
        self.is_current = False
        """Whether the last look at Redis worked."""
        self._looked = asyncio.Condition()
        self._settings, self._observed = settings, observed
        self._registry = Registry(settings)
        self._failed: dict[tuple[str, str], _FailedLoad] = {}
        self._problem: str | None = None

    async def follow(self) -> None:
        # Always the same thread, whose allocator then reuses the memory of the version before last.
        loading = ThreadPoolExecutor(1, "loading")
        while True:
            await asyncio.get_running_loop().run_in_executor(loading, self.refresh)
            if self.sites:
                self.any_loaded.set()
            async with self._looked:
                self._looked.notify_all()
            await asyncio.sleep(POLL_S)

    async def catch_up(self) -> None:
        """Waits for a look at Redis that began after this call."""
        async with self._looked:
            await self._looked.wait()
            await self._looked.wait()

    def refresh(self) -> None:
        """A pointer that is gone changes nothing: serving goes on while Redis is down or empty."""
        try:
            wanted = self._registry.wanted()
            for name, (version, shadow) in wanted.items():
                if self._settings.serves(name):
                    self._follow(name, version, shadow if self._observed else None)
            if gone := {*self.sites, *(name for name, _ in self._failed)} - wanted.keys():
                for name in gone & self._registry.retired():
                    self._drop(name)
        except ServerError as error:
            self.is_current = False
            metrics.DEPENDENCY_ERRORS.labels("redis_read").inc()
            self._report(f"{error} Going on with the versions in memory.")
        else:
            self.is_current = True
            waiting = "Waiting for a model: run `wayfix publish MODEL --activate`."
            self._report(None if self.sites else waiting)

    def statuses(self) -> dict[str, SiteStatus]:
        statuses = {
            name: SiteStatus(
                serving=site.engine.version,
                shadowing=shadow.engine.version if (shadow := site.shadow) else None,
                shadow_results=shadow.results if shadow else None,
            )
            for name, site in self.sites.items()
        }
        for (name, version), failure in self._failed.copy().items():
            statuses.setdefault(name, SiteStatus()).refused[version] = failure.why
        return statuses

    def _follow(self, name: str, version: str, shadow: Shadow | None) -> None:
        wanted = {(name, version), (name, shadow.version if shadow else "")}
        self._failed = {
            key: one for key, one in self._failed.items() if key[0] != name or key in wanted
        }
        old = self.sites.get(name)
        if old is None or old.engine.version != version:
            build = partial(
                ServedSite, name, settings=self._settings, former=old, observed=self._observed
            )
            if new := self._load(name, version, build):
                self._swap(old, new)
        if site := self.sites.get(name):
            self._follow_shadow(site, shadow)

    def _swap(self, old: ServedSite | None, new: ServedSite) -> None:
        self.sites = {**self.sites, new.name: new}
        if old:
            metrics.MODEL_INFO.remove(old.name, old.engine.version)
        metrics.MODEL_INFO.labels(new.name, new.engine.version).set(1)
        metrics.start_site(new.name)
        log.info("Site %r is served by version %s.", new.name, new.engine.version)

    def _drop(self, name: str) -> None:
        self._failed = {key: one for key, one in self._failed.items() if key[0] != name}
        if old := self.sites.get(name):
            self.sites = {other: site for other, site in self.sites.items() if site is not old}
            metrics.MODEL_INFO.remove(name, old.engine.version)
            log.info("Site %r has been retired.", name)

    def _follow_shadow(self, site: ServedSite, wanted: Shadow | None) -> None:
        if wanted and site.shadow and site.shadow.engine.version == wanted.version:
            site.shadow.share = wanted.share
            return
        site.shadow = None
        if wanted:
            settings = self._settings
            engine = self._load(site.name, wanted.version, lambda one: ready_engine(one, settings))
            if engine:
                site.shadow = ShadowRunner(site.name, site.engine, engine, wanted.share)
                log.info("Site %r is shadowed by version %s.", site.name, wanted.version)

    def _load(self, site: str, version: str, build: Callable[[Model], T]) -> T | None:
        failure = self._failed.get((site, version))
        if failure and time.monotonic() < failure.retry_at:
            return None
        try:
            built = build(self._registry.fetch(site, version))
        except ModelError as error:
            self._failed[site, version] = _FailedLoad(
                str(error), time.monotonic() + RETRY_REFUSED_S
            )
            metrics.MODEL_LOADS.labels(site, "failure").inc()
            log.error("Site %r will not load a version. %s", site, error)  # noqa: TRY400
            return None
        self._failed.pop((site, version), None)
        metrics.MODEL_LOADS.labels(site, "success").inc()
        return built

    def _report(self, problem: str | None) -> None:
        if problem and problem != self._problem:
            log.warning(problem)
        self._problem = problem
