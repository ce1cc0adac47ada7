"""`POST /v1/locate` and `POST /v1/geolocate`, which answer at once and store nothing."""

from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from fastapi import Request, Response

from schemas import Invalid, InvalidReason, Position, Scan, Sighting
from schemas.scan import NO_RADIO
from schemas.times import now_ms
from stream_app.errors import ServerError
from stream_app.records import DecodedRecord, DecodedSighting, Record, settled
from stream_app.settings import Settings
from stream_app.sightings import merge_file
from wayfix.api.http.bodies import BodyReading, Posted
from wayfix.api.http.errors import RequestError
from wayfix.api.http.routing import Routes, json_response
from wayfix.api.payloads import is_array
from wayfix.api.receivers.reports import Unused
from wayfix.api.routes.geolocate_forms import GeolocateError, GeolocateReply, GeolocateRequest
from wayfix.api.routes.scans import AnyRecord
from wayfix.api.tokens import TokenScope

if TYPE_CHECKING:
    from wayfix.api.locating import BatchLocator

SCOPES = TokenScope.SEND, TokenScope.READ
"""A device may ask where it is, which tells it nothing of any other."""
READING = BodyReading(device_id="unnamed")
AnyAnswer = Position | Unused
LoadedLocator = Callable[[], Awaitable["BatchLocator"]]


def _queries(posted: Posted, settings: Settings) -> list[DecodedRecord | Unused]:
    """In the body's order. Sightings that make one scan stand where the first of them did."""
    received_ms, queries, sightings = now_ms(), dict[int, DecodedRecord | Unused](), []
    for number, (_, value, scan) in enumerate(posted.items, 1):
        if not isinstance(scan, Scan | Sighting):
            queries[number] = scan
            continue
        record = Record(value, str(number), posted.site, received_ms, offset=number)
        if isinstance(one := settled(scan, record, settings.default_site), DecodedSighting):
            sightings.append(one)
        else:
            queries[number] = one
    if not sightings:
        return [*queries.values()]
    merged = merge_file(sightings, settings.sighting_window_s)
    queries |= {scan.record.offset: scan for scan in merged}
    return [queries[number] for number in sorted(queries)]


async def _answers(
    posted: Posted, locator: LoadedLocator, settings: Settings
) -> list[dict[str, Any] | Unused]:
    queries = _queries(posted, settings)
    scans = [one for one in queries if isinstance(one, DecodedRecord)]
    try:
        found = iter(await (await locator()).locate(scans) if scans else ())
    except ServerError:
        raise RequestError.unavailable("the site is not loaded, and Redis is away") from None
    return [next(found) if isinstance(one, DecodedRecord) else one for one in queries]


def add_routes(routes: Routes, locator: LoadedLocator, settings: Settings) -> None:
    body, reply = AnyRecord | list[AnyRecord], AnyAnswer | list[AnyAnswer]

    @routes.post_scans("/v1/locate", SCOPES, body, reply, reading=READING)
    async def locate(_: Request, posted: Posted) -> Response:
        """A scan gets its position, and several get an array. Nothing is tracked or stored.

        A tag's sightings are first merged into scans, as a worker merges them.
        """
        answers = await _answers(posted, locator, settings)
        if len(posted.items) > 1 or is_array(posted.body):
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
        reading=READING,
    )
    async def geolocate(_: Request, posted: Posted) -> Response:
        """The same in the forms of Google's and Ichnaea's services. The site needs a CRS."""
        if len(posted.items) > 1 or is_array(posted.body):
            raise RequestError.bad("send one JSON object")
        answer = next(iter(await _answers(posted, locator, settings)), None)
        if isinstance(answer, Invalid) and not _has_no_readings(answer):
            raise RequestError.of(answer)
        if not isinstance(answer, dict):
            raise RequestError(HTTPStatus.NOT_FOUND, "there are no WiFi or Bluetooth readings")
        return json_response(GeolocateReply.of(answer))


def _has_no_readings(why: Invalid) -> bool:
    """Such a request is valid in those services, which may go by cell towers or the address."""
    return why.reason is InvalidReason.SCHEMA and why.detail == NO_RADIO
