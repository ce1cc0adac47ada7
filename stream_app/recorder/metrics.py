"""The recorder's metrics, and the server for them and for its health."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Counter,
    Gauge,
    ProcessCollector,
    generate_latest,
)

from stream_app.ports import listening_socket, url_of
from stream_app.settings import Settings

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

_POSITIONS = Counter(
    "wayfix_recorder_positions",
    "Records read: recorded, ignored as repeated, late or forgotten, or invalid.",
    ["outcome"],
    registry=REGISTRY,
)
POSITIONS = {one: _POSITIONS.labels(one) for one in ("recorded", "ignored", "invalid")}
DELAY = Gauge(
    "wayfix_recorder_delay_seconds",
    "Since the latest time up to which all positions are recorded.",
    registry=REGISTRY,
)
UNDELIVERED_EVENTS = Gauge(
    "wayfix_recorder_undelivered_events", "Waiting for an output.", ["output"], registry=REGISTRY
)
DROPPED_EVENTS = Counter(
    "wayfix_recorder_dropped_events", "Given up on by a webhook.", ["output"], registry=REGISTRY
)


@asynccontextmanager
async def serving(settings: Settings, why_unready: Callable[[], str | None]) -> AsyncIterator[str]:
    """Gives its address."""

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        why = why_unready()
        return web.Response(text=f"{why or 'ok'}\n", status=503 if why else 200)

    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=generate_latest(REGISTRY), headers=headers)

    app = web.Application()
    app.add_routes(web.get(f"/{page.__name__}", page) for page in (healthz, readyz, metrics))
    listener = listening_socket(settings.http_port, "metrics and health", settings.http_host)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield url_of(settings.http_host, listener.getsockname()[1])
    finally:
        await runner.cleanup()
