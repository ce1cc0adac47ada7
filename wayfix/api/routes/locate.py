"""`POST /v1/locate` and `POST /v1/geolocate`, which answer at once and store nothing."""

from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from fastapi import Request, Response

from schemas import Invalid, InvalidReason, Position, Scan, Skipped
from schemas.scan import NO_RADIO
from schemas.times import now_ms
from stream_app.errors import ServerError
from stream_app.records import Record, with_record
from wayfix.api.http.bodies import Posted
from wayfix.api.http.errors import RequestError
from wayfix.api.http.routing import Routes, json_response
from wayfix.api.payloads import is_array
from wayfix.api.routes.geolocate_forms import GeolocateError, GeolocateReply, GeolocateRequest
from wayfix.api.routes.scans import AnyRecord
from wayfix.api.tokens import TokenScope

if TYPE_CHECKING:
    from wayfix.api.locating import BatchLocator

SCOPES = TokenScope.SEND, TokenScope.READ
"""A device may ask where it is, which tells it nothing of any other."""
UNNAMED = "unnamed"
"""The device of a scan that names none."""
AnyAnswer = Position | Invalid | Skipped
LoadedLocator = Callable[[], Awaitable["BatchLocator"]]


async def _answers(
    posted: Posted, locator: LoadedLocator, default_site: str
) -> list[dict[str, Any] | Invalid | Skipped]:
    received_ms = now_ms()
    queries = [
        with_record(scan, Record(value, str(number), posted.site, received_ms), default_site)
        for number, (_, value, scan) in enumerate(posted.items, 1)
        if isinstance(scan, Scan)
    ]
    try:
        found = iter(await (await locator()).locate(queries) if queries else ())
    except ServerError:
        raise RequestError.unavailable("the site is not loaded, and Redis is away") from None
    return [next(found) if isinstance(scan, Scan) else scan for _, _, scan in posted.items]


def add_routes(routes: Routes, locator: LoadedLocator, default_site: str) -> None:
    body, reply = AnyRecord | list[AnyRecord], AnyAnswer | list[AnyAnswer]

    @routes.post_scans("/v1/locate", SCOPES, body, reply, device_id=UNNAMED)
    async def locate(_: Request, posted: Posted) -> Response:
        """A scan gets its position, and several get an array. Nothing is tracked or stored."""
        answers = await _answers(posted, locator, default_site)
        if len(answers) > 1 or is_array(posted.body):
            return json_response(answers)
        if not answers:
            raise RequestError.bad("the body holds no record")
        if isinstance(answers[0], Invalid):
            raise RequestError.of(answers[0])
        return json_response(answers[0])

    @routes.post_scans(
        "/v1/geolocate",
        SCOPES,
        GeolocateRequest,
        GeolocateReply,
        errors=GeolocateError,
        device_id=UNNAMED,
    )
    async def geolocate(_: Request, posted: Posted) -> Response:
        """The same in the forms of Google's and Ichnaea's services. The site needs a CRS."""
        if len(posted.items) > 1 or is_array(posted.body):
            raise RequestError.bad("send one JSON object")
        answer = next(iter(await _answers(posted, locator, default_site)), None)
        if isinstance(answer, Invalid) and not _has_no_readings(answer):
            raise RequestError.of(answer)
        if not isinstance(answer, dict):
            raise RequestError(HTTPStatus.NOT_FOUND, "there are no WiFi or Bluetooth readings")
        return json_response(GeolocateReply.of(answer))


def _has_no_readings(why: Invalid) -> bool:
    """Such a request is valid in those services, which may go by cell towers or the address."""
    return why.reason is InvalidReason.SCHEMA and why.detail == NO_RADIO
