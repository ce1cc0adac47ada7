"""What Meraki's Scanning API needs of its server: a validator, and a way in by its secret."""

import re
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from schemas.forms import meraki
from stream_app.settings import Settings
from wayfix.api.http.bodies import MAX_HELD_BYTES, BodyReading, Posted
from wayfix.api.http.errors import RequestError
from wayfix.api.http.routing import OPEN, Routes, json_response
from wayfix.api.publisher import Publisher
from wayfix.api.routes.scans import Receipt, take_in
from wayfix.api.tokens import TOKEN, TokenScope

PATH = "/v1/meraki"
_SECRET = re.compile(rf'"secret"\s*:\s*"({TOKEN.pattern})"'.encode())


class MerakiPost(BaseModel):
    secret: str = Field(description="A token with the scope `send`, if the request has no other.")
    data: dict[str, Any] = Field(description="The `observations`, as version 3 has them.")


def _token_in(body: bytes) -> str:
    """It is searched for, so that a stranger's body is never parsed."""
    return found[1].decode() if (found := _SECRET.search(body)) else ""


def add_routes(routes: Routes, publisher: Publisher, settings: Settings) -> None:
    # A post has all of a network's clients, and cannot be split.
    reading = BodyReading(form=meraki.heard, most_bytes=MAX_HELD_BYTES, token_in=_token_in)

    @routes.post_scans(PATH, [TokenScope.SEND], MerakiPost, Receipt, reading=reading)
    async def meraki_post(_: Request, posted: Posted) -> Response:
        """Takes what Meraki's access points have heard of the named tags."""
        return json_response(await take_in(posted, publisher, settings.scans))

    @routes.get(PATH, OPEN)
    async def meraki_validator(_: Request) -> Response:
        """The text by which Meraki's dashboard checks that this server is yours."""
        if not settings.meraki_validator:
            detail = "set WAYFIX_MERAKI_VALIDATOR to the validator that Meraki's dashboard shows"
            raise RequestError(HTTPStatus.NOT_FOUND, detail)
        return PlainTextResponse(settings.meraki_validator.strip())
