"""Where devices are and were, and forgetting one."""

import asyncio
from base64 import urlsafe_b64decode, urlsafe_b64encode
from http import HTTPStatus
from typing import Annotated

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict, Field

from schemas.scan import MAX_FLOOR, Name, Text
from schemas.times import YEAR_2200_MS, Timestamp, milliseconds
from stream_app.errors import ModelError, ServerError
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.outages import Interruption
from stream_app.recorder.store.queries import DeviceAnswer, Stay, Whereabouts, ZoneCount
from stream_app.registry import Registry
from stream_app.registry.plans import SitePlans
from stream_app.settings import Settings
from stream_app.text import known_sites
from wayfix.answers import id_as_recorded
from wayfix.api.http.errors import RequestError
from wayfix.api.http.parameters import Moment, OfSite, Parameters
from wayfix.api.http.routing import Routes, json_response
from wayfix.api.tokens import TokenScope
from wayfix.forgetting import Forgetting, forget

PageSize = Annotated[int, Field(ge=1, le=1000)]
READ = [TokenScope.READ]


class DeviceFilter(OfSite):
    zone: Name | None = None
    building: Text | None = None
    floor: Annotated[int, Field(ge=-MAX_FLOOR, le=MAX_FLOOR)] | None = None
    q: Name | None = None
    """Part of a device's id or of its zone, in any case."""
    limit: PageSize = 100
    after: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]*$")] = ""
    """The `next` of the page before."""


class OfDevice(Parameters):
    id: Name


class DeviceAt(OfSite, OfDevice):
    at: Moment | None = None
    """RFC 3339, or Unix time."""


class StaysBetween(OfSite, OfDevice):
    since: Moment | None = None
    until: Moment | None = None
    limit: PageSize = 1000


class DevicePage(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    devices: list[DeviceAnswer]
    next: str | None
    """Pass it as `after` for the next page. It is null on the last."""


class StayPage(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    stays: list[Stay]
    next: Timestamp | None
    """Pass it as `since` for the next page. It is null on the last."""


class ZoneCounts(BaseModel):
    zones: list[ZoneCount]


class Interruptions(BaseModel):
    interruptions: list[Interruption]


def add_routes(routes: Routes, database: Database, registry: Registry, plans: SitePlans) -> None:
    _add_site_routes(routes, database, registry, plans)
    whereabouts = Whereabouts(database)

    @routes.with_parameters("/v1/sites/{site}/devices/{id}", READ, DeviceAt, DeviceAnswer)
    async def get_device(_: Request, asked: DeviceAt) -> Response:
        """Where a device is, or with `at`, where it was."""
        at_ms = None if asked.at is None else milliseconds(asked.at)
        device = await database.read(id_as_recorded, whereabouts, asked.id)
        if answer := await database.read(whereabouts.device, asked.site, device, at_ms):
            return json_response(answer)
        when = "at this site" if asked.at is None else "at this site from that time or before"
        raise RequestError(HTTPStatus.NOT_FOUND, f"nothing is known of the device {when}")

    @routes.with_parameters("/v1/sites/{site}/devices/{id}/stays", READ, StaysBetween, StayPage)
    async def list_stays(_: Request, asked: StaysBetween) -> Response:
        """A device's stays that overlap a time, the earliest first."""
        since_ms = milliseconds(asked.since) if asked.since else 0
        until_ms = milliseconds(asked.until) if asked.until else YEAR_2200_MS
        if since_ms > until_ms:
            raise RequestError.bad("since is after until")
        own = asked.site, await database.read(id_as_recorded, whereabouts, asked.id)
        stays = await database.read(whereabouts.stays, *own, since_ms, until_ms, asked.limit + 1)
        if not stays and not await database.read(whereabouts.device, *own, None):
            raise RequestError(HTTPStatus.NOT_FOUND, "nothing is known of the device at this site")
        following = stays.pop().since if len(stays) > asked.limit else None
        return json_response(StayPage(stays=stays, next=following))


def _add_site_routes(
    routes: Routes, database: Database, registry: Registry, plans: SitePlans
) -> None:
    whereabouts = Whereabouts(database)

    async def require_known(site: str) -> None:
        """Or a mistyped site would look like an empty one."""
        if site not in (sites := await database.read(whereabouts.sites)):
            sites += await asyncio.to_thread(lambda: registry.sites() + plans.sites())
            if site not in sites:
                detail = f"there is no such site. {known_sites({*sites})}"
                raise RequestError(HTTPStatus.NOT_FOUND, detail)

    @routes.with_parameters("/v1/sites/{site}/devices", READ, DeviceFilter, DevicePage)
    async def list_devices(_: Request, asked: DeviceFilter) -> Response:
        """A site's devices, in the order of their ids."""
        wanted = asked.model_dump(exclude={"limit", "after"})
        after, limit = _id_in(asked.after), asked.limit
        found = await database.read(
            lambda: whereabouts.devices(**wanted, after=after, limit=limit + 1)
        )
        if not found:
            await require_known(asked.site)
        following = _cursor_of(found[limit - 1].device_id) if len(found) > limit else None
        return json_response(DevicePage(devices=found[:limit], next=following))

    @routes.with_parameters("/v1/sites/{site}/zones", READ, OfSite, ZoneCounts)
    async def count_zones(_: Request, asked: OfSite) -> Response:
        """How many devices are in each zone."""
        names = await asyncio.to_thread(_live_zones, registry, asked.site)
        counts = {name: ZoneCount(zone=name) for name in names}
        counts |= {one.zone: one for one in await database.read(whereabouts.zones, asked.site)}
        if not counts:
            await require_known(asked.site)
        return json_response(ZoneCounts(zones=[counts[name] for name in sorted(counts)]))

    @routes.with_parameters("/v1/sites/{site}/interruptions", READ, OfSite, Interruptions)
    async def list_interruptions(_: Request, asked: OfSite) -> Response:
        """What makes the site's answers stale, and since when. It is empty if all is well."""
        found = await database.read(whereabouts.interruptions, asked.site)
        return json_response(Interruptions(interruptions=found))


def add_forgetting(routes: Routes, settings: Settings, database: Database) -> None:
    @routes.with_parameters(
        "/v1/devices/{id}", [TokenScope.ADMIN], OfDevice, Forgetting, method="DELETE"
    )
    async def forget_device(_: Request, asked: OfDevice) -> Response:
        """Erases a device at every site, and says what remains where, and until when."""
        return json_response(await forget(settings, database, asked.id))


def _live_zones(registry: Registry, site: str) -> list[str]:
    """Without Redis, only the empty zones go unlisted."""
    try:
        return registry.manifest(site, version).zones if (version := registry.active(site)) else []
    except (ServerError, ModelError):
        return []


def _cursor_of(device_id: str) -> str:
    return urlsafe_b64encode(device_id.encode()).decode().rstrip("=")


def _id_in(cursor: str) -> str:
    try:
        return urlsafe_b64decode(f"{cursor}==").decode()
    except ValueError:
        raise RequestError.bad("after: it is not the `next` of a page") from None
