"""The routes that only the page uses. Their forms change with it, so they are not documented."""

import asyncio
import gzip
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import msgspec
from fastapi import Request, Response
from pydantic import Field

from schemas.scan import Name
from schemas.times import YEAR_2200_MS, now_ms
from stream_app.engine.model.files import Model
from stream_app.errors import WayfixError
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.queries import Whereabouts
from stream_app.registry import Registry
from stream_app.registry.fixed_tags import FixedTags
from stream_app.registry.plans import SitePlans
from stream_app.settings import Settings
from wayfix.api.http.errors import RequestError
from wayfix.api.http.pages import add_page
from wayfix.api.http.parameters import OfSite, Parameters
from wayfix.api.http.routing import Routes
from wayfix.api.http.serving import HttpServer
from wayfix.api.images import IMAGE_HEADERS
from wayfix.api.map.basemaps import Basemaps, Sources
from wayfix.api.map.plans import GivenPlan, shown_plans
from wayfix.api.map.rows import compact
from wayfix.api.routes import devices, events, plans, sites
from wayfix.api.tokens import TokenScope

log = logging.getLogger(__name__)

COMPRESS_FROM_BYTES = 16 * 1024
"""A shorter reply takes only a few packets as it is."""


@dataclass(frozen=True)
class MapOptions:
    site: str
    """The site that opens first. The model and the plans are for it alone."""
    model: Model | None = None
    plans: Sequence[GivenPlan] = ()
    takes_scans: bool = False
    """Whether the page should tell a new user to survey and to send scans at its own address."""


class _ChangesAfter(Parameters):
    site: Name | None = None
    after: int | None = Field(default=None, ge=0, le=YEAR_2200_MS)


class _OfPlan(Parameters):
    number: int = Field(ge=0)


class MapRoutes:
    def __init__(self, options: MapOptions, database: Database, basemaps: Basemaps) -> None:
        self._options, self._database, self._basemaps = options, database, basemaps

    def add_to(self, routes: Routes) -> None:
        scopes = [TokenScope.READ]
        routes.undocumented("/map/changes", scopes, _ChangesAfter, self._changes)
        routes.undocumented("/map/basemap", scopes, OfSite, self._basemap)
        routes.undocumented("/map/plans/{number}", scopes, _OfPlan, self._plan)

    async def warn_of_misplaced_plans(self) -> None:
        if given := self._options.plans:
            basemap, _ = await self._basemaps.of(self._options.site)
            for problem in filter(None, (plan.problem_on(basemap) for plan in given)):
                log.warning("%s", problem)

    async def _basemap(self, request: Request, asked: OfSite) -> Response:
        basemap, problem = await self._basemaps.of(asked.site)
        given = self._options.plans if asked.site == self._options.site else ()

        def reply() -> Response:
            shown = [one.model_dump() for one in shown_plans(asked.site, basemap, given)]
            return _packed(request, basemap.model_dump() | {"plans": shown, "problem": problem})

        return await asyncio.to_thread(reply)

    async def _changes(self, request: Request, asked: _ChangesAfter) -> Response:
        sources = await self._basemaps.sources()
        return await self._database.read(lambda: _packed(request, self._changed(asked, sources)))

    def _changed(self, asked: _ChangesAfter, sources: dict[str, Sources]) -> dict[str, Any]:
        """With no database it has no devices, and the page still draws the floors."""
        whereabouts, names = Whereabouts(self._database), {*sources}
        try:
            names.update(whereabouts.sites())
            site = asked.site or self._first_of(names)
            rows, cursor, erasures = whereabouts.changes(site, asked.after)
            stale = [one.model_dump(mode="json") for one in whereabouts.interruptions(site)]
            found = {"devices": [*map(compact, rows)], "cursor": cursor, "erasures": erasures}
        except WayfixError as error:
            site = asked.site or self._first_of(names)
            stale, found = [{"cause": "database", "detail": str(error)}], {}
        return found | {
            "site": site,
            "sites": sorted({site, *names}),
            **sources.get(site, Sources())._asdict(),
            "interruptions": stale,
            "takes_scans": self._options.takes_scans,
            "now_ms": now_ms(),
        }

    def _first_of(self, names: set[str]) -> str:
        """An installation whose only sites have other names should not open on an empty map."""
        options = self._options
        is_wanted = options.site in names or not options.takes_scans
        return options.site if is_wanted else min(names, default=options.site)

    async def _plan(self, _: Request, asked: _OfPlan) -> Response:
        try:
            plan = self._options.plans[asked.number]
            content = await asyncio.to_thread(plan.image.read_bytes)
        except (IndexError, OSError):
            raise RequestError(HTTPStatus.NOT_FOUND, "there is no such plan") from None
        return Response(content, headers=IMAGE_HEADERS, media_type=plan.media_type)


def add_reading_routes(
    server: HttpServer, settings: Settings, database: Database, options: MapOptions
) -> MapRoutes:
    """The page, and every route that only reads."""
    routes, registry, site_plans = server.routes, Registry(settings), SitePlans(settings)
    sites.add_routes(routes, registry, site_plans)
    plans.add_routes(routes, site_plans, FixedTags(settings))
    devices.add_routes(routes, database, registry, site_plans)
    events.add_routes(routes, database, server.is_stopping)
    add_page(routes.app, "/", Path(__file__).with_name("static"))
    own_models = {options.site: options.model} if options.model else {}
    own = MapRoutes(options, database, Basemaps(registry, site_plans, own_models))
    own.add_to(routes)
    return own


def _packed(request: Request, value: object) -> Response:
    content, headers = msgspec.json.encode(value), {}
    if len(content) >= COMPRESS_FROM_BYTES and "gzip" in request.headers.get("accept-encoding", ""):
        content, headers = gzip.compress(content, compresslevel=1), {"Content-Encoding": "gzip"}
    return Response(content, headers=headers, media_type="application/json")
