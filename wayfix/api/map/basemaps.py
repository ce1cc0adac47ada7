"""Each site's live basemap. What was last known stays in use while Redis is away."""

import asyncio
import time

from stream_app.engine.model.files import Model
from stream_app.errors import ModelError, ServerError, WayfixError
from stream_app.registry import Registry
from wayfix.api.map.basemap import Basemap

REFRESH_S = 0.4
"""Between looks at the live versions, however many pages ask: less than a page's pause."""
PATIENCE_S = 0.5
"""A request waits this long for Redis, which may take seconds to time out, and then goes on."""
REDIS_AWAY = "Redis is out of reach."


class Basemaps:
    def __init__(self, registry: Registry, own_models: dict[str, Model]) -> None:
        """`own_models` are drawn in place of their sites' live versions."""
        self._registry, self._own_models = registry, own_models
        self._is_away = True
        """Whether Redis failed the last look, or has yet to answer the first."""
        self._live: dict[str, str] = {}
        self._refresh: asyncio.Task[None] | None = None
        self._refreshed_at = 0.0
        self._drawn: dict[str, tuple[str, asyncio.Task[Basemap]]] = {}

    async def versions(self) -> dict[str, str]:
        """By site."""
        now = time.monotonic()
        if not self._refresh or (self._refresh.done() and now - self._refreshed_at > REFRESH_S):
            self._refresh, self._refreshed_at = asyncio.create_task(self._look()), now
        await asyncio.wait([self._refresh], timeout=max(0, self._refreshed_at + PATIENCE_S - now))
        return self._live | {site: model.version for site, model in self._own_models.items()}

    async def of(self, site: str) -> tuple[Basemap, str | None]:
        """It is empty if the site has no live version, or comes with why it cannot be had."""
        if not (version := (await self.versions()).get(site)):
            return Basemap(), REDIS_AWAY if self._is_away else None
        try:
            return await self._drawing(site, version), None
        except ServerError:
            return Basemap(), REDIS_AWAY
        except ModelError as error:
            return Basemap(), str(error)

    async def _drawing(self, site: str, version: str) -> Basemap:
        drawn_version, drawing = self._drawn.get(site, (None, None))
        if not drawing or drawn_version != version or (drawing.done() and drawing.exception()):
            drawing = asyncio.create_task(asyncio.to_thread(self._draw, site, version))
            self._drawn[site] = version, drawing
        return await asyncio.shield(drawing)

    async def _look(self) -> None:
        try:
            wanted = await asyncio.to_thread(self._registry.wanted)
        except WayfixError:
            self._is_away = True
        else:
            self._is_away = False
            self._live = {site: version for site, (version, _) in wanted.items()}

    def _draw(self, site: str, version: str) -> Basemap:
        return Basemap.of(self._own_models.get(site) or self._registry.fetch(site, version))
