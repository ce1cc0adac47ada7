"""`GET /v1/sites`."""

import asyncio
from contextlib import suppress

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict

from stream_app.errors import ModelError, ServerError
from stream_app.registry import Registry
from wayfix.api.http.errors import RequestError
from wayfix.api.http.routing import Routes, json_response
from wayfix.api.tokens import TokenScope


class SiteFloor(BaseModel):
    building: str
    floor: int


class LiveSite(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    site: str
    version: str
    crs: str | None
    """The system of positions' `x` and `y`, or null for local coordinates."""
    floors: list[SiteFloor]
    zones: list[str]


class LiveSites(BaseModel):
    sites: list[LiveSite]


def add_routes(routes: Routes, registry: Registry) -> None:
    @routes.get("/v1/sites", [TokenScope.READ], LiveSites)
    async def list_sites(_: Request) -> Response:
        """The sites that have a live version, with their floors and zones."""
        try:
            sites = await asyncio.to_thread(_live_sites, registry)
        except ServerError:
            raise RequestError.unavailable("Redis is away") from None
        return json_response(sites)


def _live_sites(registry: Registry) -> LiveSites:
    sites = []
    for name, (version, _) in registry.wanted().items():
        with suppress(ModelError):  # One damaged version must not hide the others.
            manifest = registry.manifest(name, version)
            floors = [SiteFloor(**cell._asdict()) for cell in manifest.cells]
            crs, zones = manifest.frame.crs, manifest.zones
            sites.append(LiveSite(site=name, version=version, crs=crs, floors=floors, zones=zones))
    return LiveSites(sites=sites)
