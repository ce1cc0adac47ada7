"""Following each site's pointer in Redis, and swapping engines when it moves."""

import asyncio
import logging
import time
from collections.abc import Mapping

from stream_app.engine.engine import Engine
from stream_app.errors import ModelError, ServerError
from stream_app.registry import Registry
from stream_app.service import metrics
from stream_app.settings import Settings

log = logging.getLogger(__name__)

POLL_S = 0.2
RETRY_REFUSED_S = 30


class LiveVersions:
    def __init__(self, settings: Settings) -> None:
        self.engines: Mapping[str, Engine] = {}
        """Replaced and never changed, so a batch that has read it sees one version per site."""
        self.any_loaded = asyncio.Event()
        self._settings = settings
        self._registry = Registry(settings)
        self._refused: dict[str, tuple[str, float]] = {}
        self._trouble: str | None = None

    async def follow(self) -> None:
        while True:
            await asyncio.to_thread(self.refresh)
            if self.engines:
                self.any_loaded.set()
            await asyncio.sleep(POLL_S)

    def refresh(self) -> None:
        """A pointer that is gone changes nothing: serving goes on while Redis is down or empty."""
        try:
            for site, version in self._registry.active_versions().items():
                if self._settings.serves(site) and self._is_due(site, version):
                    self._swap(site, version)
        except ServerError as error:
            metrics.DEPENDENCY_ERRORS.labels("redis_read").inc()
            self._report(f"{error} Going on with the versions in memory.")
        else:
            waiting = "Waiting for a model: run `wayfix publish MODEL --activate`."
            self._report(None if self.engines else waiting)

    def _is_due(self, site: str, version: str) -> bool:
        if site in self.engines and self.engines[site].version == version:
            return False
        refused, retry_at = self._refused.get(site, (None, 0))
        return version != refused or time.monotonic() >= retry_at

    def _swap(self, site: str, version: str) -> None:
        try:
            model = self._registry.fetch(site, version)
            engine = Engine(model, self._settings.device, self._settings.search)
            engine.warm_up()
        except ModelError as error:
            self._refused[site] = version, time.monotonic() + RETRY_REFUSED_S
            metrics.MODEL_LOADS.labels(site, "failure").inc()
            log.error("Site %r will not switch. %s", site, error)  # noqa: TRY400
            return
        if site in self.engines:
            metrics.MODEL_INFO.remove(site, self.engines[site].version)
        self.engines = {**self.engines, site: engine}
        metrics.MODEL_INFO.labels(site, version).set(1)
        metrics.MODEL_LOADS.labels(site, "success").inc()
        log.info("Site %r is served by version %s.", site, version)

    def _report(self, trouble: str | None) -> None:
        if trouble and trouble != self._trouble:
            log.warning(trouble)
        self._trouble = trouble
