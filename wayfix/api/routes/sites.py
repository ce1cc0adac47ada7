"""`GET /v1/sites`."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache, partial

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict

from stream_app.engine.model.manifest import Cell
from stream_app.errors import ModelError, ServerError
from stream_app.registry import Registry
from stream_app.registry.plans import SitePlans
from wayfix.api.http.errors import RequestError
from wayfix.api.http.routing import Routes, json_response
from wayfix.api.tokens import TokenScope

MOST_REMEMBERED = 4096
"""Descriptions of live versions, which never change: more than any chain has sites."""


class SiteFloor(BaseModel):
    building: str
    floor: int


class Site(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    site: str
    version: str | None = None
    """The live one. Null for a site that has only a plan, whose floors and zones are then given."""
    has_coordinates: bool | None = None
    """False if its positions have a zone alone. Null with no live version."""
    unsurveyed: bool = False
    """Whether the live version rests on anchors in place of a survey, and so is rough."""
    crs: str | None = None
    """The system of positions' `x` and `y`, or null for local coordinates."""
    floors: list[SiteFloor]
    zones: list[str]


class Sites(BaseModel):
    sites: list[Site]


def add_routes(routes: Routes, registry: Registry, plans: SitePlans) -> None:
    live, revisions = registry.wanted_mirror(), plans.revisions_mirror()
    described = lru_cache(MOST_REMEMBERED)(partial(_live, registry))

    def every_site() -> Sites:
        versions = {name: version for name, (version, _) in live.current().items()}
        sites = []
        for name in sorted({*versions, *revisions.current()}):
            with suppress(ModelError):  # One that is damaged must not hide the others.
                version = versions.get(name)
                sites.append(described(name, version) if version else _planned(plans, name))
        return Sites(sites=sites)

    @routes.get("/v1/sites", [TokenScope.READ], Sites)
    async def list_sites(_: Request) -> Response:
        """The sites that have a live version or a plan, with their floors and zones."""
        try:
            return json_response(await asyncio.to_thread(every_site))
        except ServerError:
            raise RequestError.unavailable("Redis is away") from None


def _live(registry: Registry, name: str, version: str) -> Site:
    manifest = registry.manifest(name, version)
    return Site(
        site=name,
        version=version,
        has_coordinates=manifest.has_coordinates,
        unsurveyed=not manifest.is_surveyed,
        crs=manifest.frame.crs,
        floors=_floors(manifest.cells),
        zones=manifest.zones,
    )


def _planned(plans: SitePlans, name: str) -> Site:
    plan = plans.get(name)
    floors = _floors(floor.cell for floor in plan.floors)
    return Site(site=name, floors=floors, zones=sorted({zone.name for zone in plan.zones}))


def _floors(cells: Iterable[Cell]) -> list[SiteFloor]:
    return [SiteFloor(**cell._asdict()) for cell in sorted(cells) if cell.named_floor is not None]
