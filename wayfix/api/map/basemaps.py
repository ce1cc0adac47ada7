"""Each site's basemap and plan. What was last known stays in use while Redis is away."""

import asyncio
import time
from collections.abc import Mapping
from typing import NamedTuple

from stream_app.engine.model.files import Model
from stream_app.errors import ModelError, ServerError, WayfixError
from stream_app.registry import Registry
from stream_app.registry.plans import SitePlans
from stream_app.registry.pointers import Wanted
from stream_app.registry.site_plan import SitePlan
from wayfix.api.map.basemap import Basemap

REFRESH_S = 0.4
"""Between looks at the live versions, however many pages ask: less than a page's pause."""
REDIS_WAIT_S = 0.5
"""A request waits this long for Redis, which may take seconds to time out, and then goes on."""
REDIS_AWAY = "Redis is out of reach."


class Sources(NamedTuple):
    """What a site's basemap is made from. A page fetches it again when this changes."""

    version: str | None = None
    plan_revision: int = 0


class Basemaps:
    def __init__(self, registry: Registry, plans: SitePlans, own_models: dict[str, Model]) -> None:
        """`own_models` are drawn in place of their sites' live versions."""
        self._registry, self._plans, self._own_models = registry, plans, own_models
        self._live, self._revisions = registry.wanted_mirror(), plans.revisions_mirror()
        self._is_away = True
        """Whether Redis failed the last look, or has yet to answer the first."""
        self._sources = self._sources_of({}, {})
        self._refresh: asyncio.Task[None] | None = None
        self._refreshed_at = 0.0
        self._drawn: dict[str, tuple[str, asyncio.Task[Basemap]]] = {}
        self._last_plans: dict[str, SitePlan] = {}

    async def sources(self) -> dict[str, Sources]:
        """By site, for those that have a version or a plan."""
        now = time.monotonic()
        if not self._refresh or (self._refresh.done() and now - self._refreshed_at > REFRESH_S):
            self._refresh, self._refreshed_at = asyncio.create_task(self._look()), now
        await asyncio.wait([self._refresh], timeout=max(0, self._refreshed_at + REDIS_WAIT_S - now))
        return self._sources

    async def of(self, site: str) -> tuple[Basemap, str | None]:
        """As much as can be had, and why the rest cannot."""
        if not (sources := (await self.sources()).get(site)):
            return Basemap(), REDIS_AWAY if self._is_away else None
        basemap = Basemap()
        try:
            if sources.version:
                basemap = await self._drawing(site, sources.version)
            if sources.plan_revision:
                basemap = await asyncio.to_thread(basemap.with_plan, await self._plan(site))
        except ServerError:
            return basemap, REDIS_AWAY
        except ModelError as error:
            return basemap, str(error)
        return basemap, None

    async def _drawing(self, site: str, version: str) -> Basemap:
        drawn_version, drawing = self._drawn.get(site, (None, None))
        if not drawing or drawn_version != version or (drawing.done() and drawing.exception()):
            drawing = asyncio.create_task(asyncio.to_thread(self._draw, site, version))
            self._drawn[site] = version, drawing
        return await asyncio.shield(drawing)

    async def _plan(self, site: str) -> SitePlan:
        if not (self._is_away and site in self._last_plans):
            self._last_plans[site] = await asyncio.to_thread(self._plans.get, site)
        return self._last_plans[site]

    async def _look(self) -> None:
        try:
            self._sources = await asyncio.to_thread(
                lambda: self._sources_of(self._live.current(), self._revisions.current())
            )
        except WayfixError:
            self._is_away = True
        else:
            self._is_away = False

    def _sources_of(
        self, live: Mapping[str, Wanted], revisions: Mapping[str, int]
    ) -> dict[str, Sources]:
        versions = {site: version for site, (version, _) in live.items()}
        versions |= {site: model.version for site, model in self._own_models.items()}
        return {
            site: Sources(versions.get(site), revisions.get(site, 0))
            for site in {*versions, *revisions}
        }

    def _draw(self, site: str, version: str) -> Basemap:
        return Basemap.of(self._own_models.get(site) or self._registry.fetch(site, version))
