"""`/metrics`, `/healthz` and `/readyz`."""

from collections.abc import Callable

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from wayfix.api.http.errors import RequestError
from wayfix.api.http.routing import OPEN, Routes
from wayfix.api.metrics import REGISTRY


def add_routes(routes: Routes, why_unready: Callable[[], str | None]) -> None:
    @routes.get("/healthz", OPEN)
    async def healthz(_: Request) -> Response:
        """Whether the process answers. An outage of Kafka does not fail it."""
        return PlainTextResponse("ok\n")

    @routes.get("/readyz", OPEN)
    async def readyz(_: Request) -> Response:
        """Whether scans can be taken in."""
        if why := why_unready():
            raise RequestError.unavailable(why)
        return PlainTextResponse("ok\n")

    @routes.get("/metrics", OPEN)
    async def metrics(_: Request) -> Response:
        """For Prometheus."""
        return Response(generate_latest(REGISTRY), media_type=CONTENT_TYPE_PLAIN_0_0_4)
