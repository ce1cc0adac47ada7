"""Reading requests' bodies within the limits on each, and on all of them together."""

from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import NamedTuple

from fastapi import Request, Response

from schemas.scan import MAX_NAME_LENGTH
from wayfix.api.http.errors import RequestError
from wayfix.api.payloads import (
    MAX_PAYLOAD_BYTES,
    PayloadError,
    PayloadItem,
    items_in,
    items_reported,
)
from wayfix.api.receivers.named import NamedTags
from wayfix.api.receivers.reports import ReceiversForm

MAX_HELD_BYTES = 32 * 1024 * 1024
"""Of the bodies of all requests under way. Their scans take about ten times as much memory."""
SMALL_BODY_BYTES = 16 * 1024
"""Let through even so, or a few uploads would shut tags out. Connections bound their sum."""


class Posted(NamedTuple):
    body: bytes
    items: list[PayloadItem]
    site: str | None
    """For scans that name none."""


PostHandler = Callable[[Request, Posted], Awaitable[Response]]


class BodyReading(NamedTuple):
    """How a route reads its scans."""

    device_id: str | None = None
    """For scans that name none, if the query names none either."""
    form: ReceiversForm | None = None
    """The only one that it takes. By default it takes any."""
    most_bytes: int = MAX_PAYLOAD_BYTES
    token_in: Callable[[bytes], str] | None = None
    """Finds a token in the body, for a sender that can put one nowhere else."""


class BodyReader:
    def __init__(self, tags: NamedTags) -> None:
        self._tags, self._held_bytes = tags, 0

    async def handle(
        self, request: Request, handler: Callable[[bytes], Awaitable[Response]], most_bytes: int
    ) -> Response:
        _check_headers(request, most_bytes)
        chunks, size, has_more = [], 0, True
        try:
            while has_more:
                event = await request.receive()
                if event["type"] == "http.disconnect":
                    raise RequestError.bad("the body was cut off")
                chunks.append(event["body"])
                has_more = event.get("more_body", False)
                size += len(chunks[-1])
                self._held_bytes += len(chunks[-1])
                _limit(size, most_bytes)
                if self._held_bytes > MAX_HELD_BYTES and size > SMALL_BODY_BYTES:
                    raise RequestError.unavailable("too much is being sent at once")
            return await handler(b"".join(chunks))
        finally:
            self._held_bytes -= size

    def handle_scans(
        self,
        request: Request,
        handler: PostHandler,
        reading: BodyReading,
        check: Callable[[bytes], None] | None = None,
    ) -> Awaitable[Response]:
        """`check` may refuse a body before it is decoded."""
        site = _parameter(request, "site")
        device_id = _parameter(request, "device_id") or reading.device_id

        async def with_items(body: bytes) -> Response:
            if check:
                check(body)
            try:
                items = await (
                    items_reported(body, reading.form, self._tags)
                    if reading.form
                    else items_in(body, device_id, self._tags)
                )
            except PayloadError as error:
                raise RequestError.of(error.why) from None
            if reading.form and not items:
                raise RequestError.bad("send one JSON object, in this route's own form")
            return await handler(request, Posted(body, items, site))

        return self.handle(request, with_items, reading.most_bytes)


def _check_headers(request: Request, most_bytes: int) -> None:
    for name, value in request.scope["headers"]:
        if name == b"content-length":
            _limit(int(value), most_bytes)
        elif name == b"content-encoding" and value.lower() != b"identity":
            raise RequestError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "send the body uncompressed")


def _limit(size: int, most_bytes: int) -> None:
    if size > most_bytes:
        detail = f"the body is over the limit of {most_bytes >> 20} MiB"
        raise RequestError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail)


def _parameter(request: Request, name: str) -> str | None:
    value = request.query_params.get(name) if request.scope["query_string"] else None
    if value and len(value) > MAX_NAME_LENGTH:
        detail = f"?{name}= is over the limit of {MAX_NAME_LENGTH} characters"
        raise RequestError.bad(detail)
    return value or None
