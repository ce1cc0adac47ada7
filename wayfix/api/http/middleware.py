"""What happens to every request before it is routed, and after it is answered."""

import re
import time
from collections.abc import Awaitable
from functools import cache
from urllib.parse import unquote

from prometheus_client import Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wayfix.api import metrics
from wayfix.api.http.access import TOKEN_IN_PATH

_TOKEN_PREFIX = re.compile(r"/t/([^/]*)(.*)", re.DOTALL)


def with_plain_paths(app: ASGIApp) -> ASGIApp:
    """Some clients take only a base address, and add their own path. Few follow a redirect."""

    async def rewritten(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["raw_path"].decode("latin-1")  # Still escaped, since a name may hold a slash.
        if prefixed := _TOKEN_PREFIX.match(path):
            scope[TOKEN_IN_PATH], path = unquote(prefixed[1]), prefixed[2]
        scope["path"] = "/" + path.strip("/")
        await app(scope, receive, send)

    return rewritten


def with_metrics(app: ASGIApp) -> ASGIApp:
    async def measured(scope: Scope, receive: Receive, send: Send) -> None:
        started = time.monotonic()

        def observing(message: Message) -> Awaitable[None]:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "")
                _durations(route, message["status"]).observe(time.monotonic() - started)
            return send(message)

        await app(scope, receive, observing)

    return measured


@cache
def _durations(route: str, status: int) -> Histogram:
    return metrics.REQUEST_DURATION.labels(route, int(status))
