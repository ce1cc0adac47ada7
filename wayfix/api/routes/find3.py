"""What find3's scanners need of their server: `/data`, `/passive`, `/now` and `/ws`."""

import asyncio
import re
from collections.abc import Iterable
from contextlib import suppress
from weakref import WeakValueDictionary

from fastapi import Request, Response, WebSocket, WebSocketDisconnect
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field
from starlette.requests import HTTPConnection

from schemas import LabelledScan, Scan
from schemas.decoding import decode
from schemas.forms.find3 import folded, heard
from schemas.times import now_ms
from stream_app.errors import ServerError
from stream_app.kafka.replay import replay
from stream_app.records import Message, message_of
from stream_app.settings import Settings
from wayfix.api.http.access import address_of
from wayfix.api.http.bodies import BodyReading, Posted
from wayfix.api.http.errors import ErrorForm, RequestError
from wayfix.api.http.routing import OPEN, Routes, json_response
from wayfix.api.publisher import ACK_TIMEOUT_S, Publisher
from wayfix.api.receivers.reports import PassersBy
from wayfix.api.routes.scans import take_in
from wayfix.api.tokens import TokenScope

_NAMES_A_ROOM = re.compile(rb'"l"\s*:\s*"[^"]')
"""It spares a scan that is only tracked from being decoded twice."""


class Find3Scan(BaseModel):
    f: str = Field(description="The site.")
    d: str = Field(description="The device.")
    l: str = Field(default="", description="The room, in learning mode.")  # noqa: E741
    t: int = Field(default=0, description="Unix time in milliseconds.")
    s: dict[str, dict[str, float]] = Field(description="dBm by address, in `wifi` or `bluetooth`.")


class Find3PassiveScan(BaseModel):
    f: str = Field(description="The site.")
    d: str = Field(description="The receiver.")
    t: int = Field(default=0, description="Unix time in milliseconds.")
    s: dict[str, dict[str, float]] = Field(description="dBm by tag, in `wifi` or `bluetooth`.")


class Find3Reply(ErrorForm):
    success: bool
    message: str

    @classmethod
    def of(cls, error: RequestError) -> "Find3Reply":
        return cls(success=False, message=error.detail)


def add_routes(routes: Routes, publisher: Publisher, settings: Settings) -> None:
    listeners = WeakValueDictionary[tuple[object, ...], asyncio.Queue[Scan]]()

    @routes.post_scans("/data", [TokenScope.SEND], Find3Scan, Find3Reply, errors=Find3Reply)
    async def find3_data(request: Request, posted: Posted) -> Response:
        """Takes a scan from one of find3's scanners. With `admin`, its room becomes a label."""
        await take_in(posted, publisher, settings.scans)
        # A token that is taken from a tag must not be able to add labels.
        may_label = routes.access.still_allows(request, [TokenScope.ADMIN])
        message = await _learn(posted, settings, may_label=may_label)
        for _, _, scan in posted.items:
            if isinstance(scan, Scan):
                listener = listeners.get(_listener_key(request, scan.site, scan.device_id))
                if listener and listener.empty():
                    listener.put_nowait(scan)
        return _success(message, posted)

    @routes.post_scans(
        "/passive",
        [TokenScope.SEND],
        Find3PassiveScan,
        Find3Reply,
        errors=Find3Reply,
        reading=BodyReading(form=heard),
    )
    async def find3_passive(_: Request, posted: Posted) -> Response:
        """Takes what one of find3's passive scanners has heard of the named tags."""
        receipt = await take_in(posted, publisher, settings.scans)
        return _success(f"sightings accepted: {receipt['accepted']}", posted)

    @routes.get("/now", OPEN)
    async def find3_now(_: Request) -> Response:
        """Unix time in milliseconds, for a scanner with no clock."""
        return PlainTextResponse(str(now_ms()))

    @routes.app.websocket("/ws")
    async def find3_confirmations(socket: WebSocket) -> None:
        """Without this, the Android app tells its user that nothing is being uploaded."""
        try:
            routes.access.check(socket, [TokenScope.SEND])
        except RequestError:
            await socket.close()
            return
        await socket.accept()
        family, device = map(socket.query_params.get, ("family", "device"))
        listeners[_listener_key(socket, family, device)] = scans = asyncio.Queue[Scan]()
        confirming = asyncio.create_task(_confirm(socket, scans))
        try:
            while (await socket.receive())["type"] != "websocket.disconnect":
                pass
        finally:
            confirming.cancel()


def _success(message: str, posted: Posted) -> Response:
    if others := [scan for _, _, scan in posted.items if isinstance(scan, PassersBy)]:
        message += f". Left out: {sum(one.count for one in others):,}. {others[0].detail}"
    return json_response(Find3Reply(success=True, message=message))


async def _learn(posted: Posted, settings: Settings, *, may_label: bool) -> str:
    """Returns what to tell the scanner."""
    if not (labels := _labels_in(posted)):
        return "accepted"
    if not may_label:
        return "accepted, but its room is not kept: learning needs the scope admin"
    try:
        # Over a connection of their own, so that a missing topic or ACL holds up no other scan.
        async with asyncio.timeout(ACK_TIMEOUT_S):
            await replay(settings, settings.labels, [labels], rate=None)
    except ServerError as error:
        raise RequestError.unavailable(f"the label is not kept. {error}") from None
    except TimeoutError:
        raise RequestError.unavailable("Kafka has not acknowledged the label") from None
    return "accepted, and kept as a label"


def _labels_in(posted: Posted) -> list[Message]:
    """The scans of a scanner in its learning mode, which name their room."""
    return [
        message_of(labelled, posted.site)
        for _, value, scan in posted.items
        if isinstance(scan, Scan) and _NAMES_A_ROOM.search(value)
        for labelled in decode(value, LabelledScan, device_id=scan.device_id)
        if isinstance(labelled, LabelledScan)
    ]


def _listener_key(
    connection: HTTPConnection, family: str | None, device: str | None
) -> tuple[object, ...]:
    """The address is part of it, so that a tag's token cannot watch for another's scans."""
    return address_of(connection), folded(family), folded(device)


async def _confirm(socket: WebSocket, scans: asyncio.Queue[Scan]) -> None:
    with suppress(WebSocketDisconnect):
        while scan := await scans.get():
            readings = {"wifi": _blanked(scan.wifi), "bluetooth": _blanked(scan.ble or ())}
            sensors = {"f": scan.site, "d": scan.device_id, "l": "", "t": now_ms(), "s": readings}
            await socket.send_json({"sensors": sensors})


def _blanked(readings: Iterable[str]) -> dict[str, int]:
    """The app only counts them, and the real ones would tell where the device is."""
    return {str(number): 0 for number, _ in enumerate(readings)}
