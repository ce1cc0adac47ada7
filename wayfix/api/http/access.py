"""Who may make a request: by its token, or by its origin on loopback, and how often."""

import time
from base64 import b64decode
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from stream_app.ports import is_loopback
from wayfix.api.http.errors import RequestError
from wayfix.api.tokens import Tokens, TokenScope

REQUESTS_PER_S = 2000
"""From one client with a token: under half of what a process can answer, so others get theirs."""
TOKEN_IN_PATH = "wayfix.token"  # noqa: S105
"""The key in the ASGI scope of a token that came as `/t/TOKEN` before the path."""
_PROXY_HEADERS = frozenset({b"forwarded", b"x-forwarded-for", b"x-real-ip"})


class Access:
    def __init__(self, tokens: Tokens | None, requests_per_s: int | None) -> None:
        self._tokens = tokens
        self._limit = requests_per_s or (REQUESTS_PER_S if tokens else None)
        self._second, self._requests = 0, Counter[tuple[str, str]]()

    def check(
        self, request: HTTPConnection, scopes: Collection[TokenScope], in_body: str = ""
    ) -> None:
        """Any one of the scopes will do. With none, the route is open.

        The token `in_body` is for a request that has no other.
        """
        if not scopes:
            return
        headers, token = dict(request.scope["headers"]), ""
        if self._tokens:
            token = _token_of(request, headers) or in_body
            _require_scope(self._tokens.scopes_of(token), scopes)
        else:
            _require_local(headers)
        if self._limit:
            self._count(address_of(request), token, self._limit)

    def still_allows(self, request: HTTPConnection, scopes: Collection[TokenScope]) -> bool:
        """For a reply that goes on, which must end once its token is revoked."""
        if not self._tokens:
            return True
        held = self._tokens.scopes_of(_token_of(request, dict(request.scope["headers"])))
        return bool(held and held.intersection(scopes))

    def _count(self, address: str, token: str, limit: int) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._requests = second, Counter()
        self._requests[address, token] += 1
        if self._requests[address, token] > limit:
            detail = f"over the limit of {limit:,} requests a second: send several scans in each"
            raise RequestError(HTTPStatus.TOO_MANY_REQUESTS, detail, {"Retry-After": "1"})


def address_of(request: HTTPConnection) -> str:
    """Empty for a client that has already gone."""
    return client[0] if (client := request.scope["client"]) else ""


def _token_of(request: HTTPConnection, headers: dict[bytes, bytes]) -> str:
    scheme, _, credentials = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip()
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = b64decode(credentials).decode().partition(":")
            return password or user
    query = request.query_params
    return request.scope.get(TOKEN_IN_PATH) or query.get("token") or query.get("key") or ""


def _require_scope(held: frozenset[TokenScope] | None, needed: Collection[TokenScope]) -> None:
    if held is None:
        detail = "send a known token, as `Authorization: Bearer TOKEN` or `?token=TOKEN`"
        raise RequestError(HTTPStatus.UNAUTHORIZED, detail, {"WWW-Authenticate": "Bearer"})
    if held.isdisjoint(needed):
        detail = f"this needs a token with the scope {' or '.join(needed)}"
        raise RequestError(HTTPStatus.FORBIDDEN, detail)


def _require_local(headers: dict[bytes, bytes]) -> None:
    """A browser on this machine lets any site's page send requests to loopback."""
    host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
    if not _names_loopback(host) or not _PROXY_HEADERS.isdisjoint(headers):
        detail = "with no tokens, use a loopback address and no proxy: see WAYFIX_API_TOKENS_FILE"
        raise RequestError(HTTPStatus.FORBIDDEN, detail)
    if origin is not None and origin.partition(b"://")[2] != host:
        raise RequestError(HTTPStatus.FORBIDDEN, "another site's page cannot use this API")


@lru_cache(maxsize=16)
def _names_loopback(host: bytes) -> bool:
    """Another site could point its own name at loopback, and then read the replies."""
    try:
        return is_loopback(urlsplit(f"//{host.decode()}").hostname or "")
    except ValueError:
        return False
