"""What find3's scanners need of their server: `/data`, `/now`, and the Android app's `/ws`."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from weakref import WeakValueDictionary

from fastapi import Request, Response, WebSocket, WebSocketDisconnect
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field
from starlette.requests import HTTPConnection

from schemas import Scan
from schemas.forms.find3 import folded
from schemas.times import now_ms
from wayfix.api.http.access import address_of
from wayfix.api.http.bodies import Posted
from wayfix.api.http.errors import ErrorForm, RequestError
from wayfix.api.http.routing import OPEN, Routes, json_response
from wayfix.api.publisher import Publisher
from wayfix.api.routes.scans import take_in
from wayfix.api.tokens import TokenScope


class Find3Scan(BaseModel):
    f: str = Field(description="The site.")
    d: str = Field(description="The device.")
    t: int = Field(default=0, description="Unix time in milliseconds.")
    s: dict[str, dict[str, float]] = Field(description="dBm by address, in `wifi` or `bluetooth`.")


class Find3Reply(ErrorForm):
    success: bool
    message: str

    @classmethod
    def of(cls, error: RequestError) -> "Find3Reply":
        return cls(success=False, message=error.detail)


def add_routes(routes: Routes, publisher: Publisher, topic: str) -> None:
    listeners = WeakValueDictionary[tuple[object, ...], asyncio.Queue[Scan]]()

    @routes.post_scans("/data", [TokenScope.SEND], Find3Scan, Find3Reply, errors=Find3Reply)
    async def find3_data(request: Request, posted: Posted) -> Response:
        """Takes a scan from one of find3's scanners."""
        await take_in(posted, publisher, topic)
        for _, _, scan in posted.items:
            if isinstance(scan, Scan):
                listener = listeners.get(_app(request, scan.site, scan.device_id))
                if listener and listener.empty():
                    listener.put_nowait(scan)
        reply = Find3Reply(success=True, message="accepted")
        return json_response(reply)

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
        listeners[_app(socket, family, device)] = scans = asyncio.Queue[Scan]()
        confirming = asyncio.create_task(_confirm(socket, scans))
        try:
            while (await socket.receive())["type"] != "websocket.disconnect":
                pass
        finally:
            confirming.cancel()


def _app(connection: HTTPConnection, family: str | None, device: str | None) -> tuple[object, ...]:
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
