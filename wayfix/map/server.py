"""The map's web server."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from aiohttp import web
from pydantic_core import to_json

from stream_app.engine.model.files import Model
from stream_app.errors import WayfixError
from stream_app.kafka.topics import require_topics
from stream_app.ports import LOOPBACK, free_port, is_loopback, url_of
from stream_app.registry import Registry
from stream_app.settings import Settings
from wayfix.map.basemap import FloorPlan, basemap
from wayfix.map.feed import Feed

log = logging.getLogger(__name__)

STATIC = Path(__file__).with_name("static")
UPDATE_S = 0.25
"""Between updates to a page: quicker than any device scans."""
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class LiveMap:
    def __init__(
        self,
        settings: Settings,
        site: str,
        model: Model | None = None,
        plans: Sequence[FloorPlan] = (),
    ) -> None:
        self._settings, self._site, self._model, self._plans = settings, site, model, plans
        self._feed = Feed()

    @asynccontextmanager
    async def serving(
        self, host: str = LOOPBACK, port: int = 0
    ) -> AsyncIterator[tuple[str, asyncio.Task[None]]]:
        """Gives its address, and the task that follows the topic, which ends only by failing."""
        await require_topics(self._settings, self._settings.positions)
        port = free_port(port, "the map", host)
        app = web.Application(middlewares=[_only_local_names] if is_loopback(host) else [])
        app.on_response_prepare.append(_add_headers)
        app.router.add_get("/", self._page)
        app.router.add_get("/site", self._basemap)
        app.router.add_get("/devices", self._devices)
        app.router.add_get(r"/plans/{number:\d{1,6}}", self._plan)
        app.router.add_static("/static", STATIC)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        following = asyncio.create_task(self._feed.follow(self._settings))
        try:
            await web.TCPSite(runner, host, port).start()
            yield url_of(host, port), following
        finally:
            following.cancel()
            await asyncio.wait([following])
            await runner.cleanup()

    async def _page(self, _: web.Request) -> web.StreamResponse:
        return web.FileResponse(STATIC / "index.html")

    async def _basemap(self, request: web.Request) -> web.StreamResponse:
        site = request.query.get("site") or self._site
        body = await asyncio.to_thread(self._describe, site, self._feed.sites())
        return web.Response(body=body, content_type="application/json")

    def _describe(self, site: str, seen: set[str]) -> bytes:
        is_own = site == self._site
        model = self._model if is_own else None
        sites, registry = {site, self._site, *seen}, Registry(self._settings)
        try:
            sites.update(registry.sites())
            model = model or registry.fetch_live(site)
        except WayfixError as error:
            if model is None:
                log.warning("Drawing no surveyed places. %s", error)
        drawn = basemap(model, self._plans if is_own else ())
        return to_json(drawn | {"site": site, "sites": sorted(sites)})

    async def _devices(self, request: web.Request) -> web.StreamResponse:
        """Server-sent events. A slow page gets fewer updates, and nothing piles up for it."""
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        site, sent = request.query.get("site") or self._site, 0
        with suppress(ConnectionError):
            while True:
                rows, sent = self._feed.since(sent, site), self._feed.count
                await response.write(b"data: " + to_json(rows) + b"\n\n")
                await asyncio.sleep(UPDATE_S)
        return response

    async def _plan(self, request: web.Request) -> web.StreamResponse:
        if (number := int(request.match_info["number"])) >= len(self._plans):
            raise web.HTTPNotFound
        return web.FileResponse(self._plans[number].image)


@web.middleware
async def _only_local_names(
    request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
) -> web.StreamResponse:
    """Or another site's page could read people's positions, by pointing its own name at us."""
    if not is_loopback(request.url.host or ""):
        raise web.HTTPMisdirectedRequest(text="Open the map by its loopback address.\n")
    return await handler(request)


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
