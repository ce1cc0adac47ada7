"""The HTTP server, with its limits and its tokens, for `wayfix api` and `wayfix map` alike."""

import asyncio
import resource
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import NoReturn

import uvicorn
from fastapi import FastAPI

from stream_app.errors import InputError
from stream_app.ports import listening_socket, url_of
from stream_app.settings import Settings
from wayfix.api import metrics
from wayfix.api.http.access import Access
from wayfix.api.http.connections import LimitedConnection
from wayfix.api.http.errors import answer_errors_with_problems
from wayfix.api.http.middleware import with_metrics, with_plain_paths
from wayfix.api.http.routing import Routes
from wayfix.api.receivers.named import NamedTags
from wayfix.api.tokens import Tokens

DRAIN_TIMEOUT_S = 10
"""For requests under way when the API is asked to stop: two waits for Kafka."""
SWEEP_EVERY_S = 1
"""Between looks for slow connections and changed tokens or tags."""
MAX_WEBSOCKET_MESSAGE_BYTES = 1024
"""find3's app sends one greeting."""
HEADERS = [("X-Content-Type-Options", "nosniff"), ("Cache-Control", "no-store")]


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Its own would raise the signal again, before the rest of the process had stopped."""
        yield


class HttpServer:
    """Add to its `routes`, and then call `listen` and `serve`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.tokens, self.tags = Tokens.of(settings), NamedTags(settings)
        app = FastAPI(
            title="Wayfix",
            version=version("wayfix"),
            summary="WiFi scans in, indoor positions out.",
            docs_url=None,  # Those pages load scripts from elsewhere.
            redoc_url=None,
            redirect_slashes=False,
            telemetry={"tracing": False, "metrics": False, "logs": False},  # URLs may hold tokens.
        )
        answer_errors_with_problems(app)
        self.routes = Routes(app, Access(self.tokens, settings.api_max_requests_per_s), self.tags)
        self._server = _Uvicorn(_config(settings, app))
        self._listeners: list[socket.socket] = []

    def listen(self, purpose: str) -> str:
        """Gives its address. Clients wait there until it serves."""
        settings = self._settings
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # Often only 1,024.
        listener = listening_socket(settings.api_port, purpose, settings.api_host)
        self._listeners.append(listener)
        scheme = "https" if settings.api_cert_file else "http"
        return url_of(settings.api_host, listener.getsockname()[1], scheme)

    async def serve(self) -> None:
        """Until `stop`, and then until the requests under way are answered."""
        async with asyncio.TaskGroup() as tasks:
            sweeping = tasks.create_task(self._sweep())
            await self._server.serve(self._listeners)
            sweeping.cancel()

    def stop(self, signal_number: int = 0) -> None:
        """After a second SIGINT it no longer waits for requests."""
        self._server.handle_exit(signal_number, None)

    def is_stopping(self) -> bool:
        return self._server.should_exit

    async def _sweep(self) -> NoReturn:
        connections = self._server.server_state.connections
        metrics.CONNECTIONS.set_function(connections.__len__)
        metrics.NAMED_TAGS.set_function(lambda: self.tags.count)
        while True:
            await asyncio.sleep(SWEEP_EVERY_S)
            now = time.monotonic()
            for connection in [*connections]:
                if isinstance(connection, LimitedConnection) and now > connection.arrive_by:
                    connection.drop()
            for file in filter(None, (self.tokens, self.tags)):
                await asyncio.to_thread(file.reload)


def _config(settings: Settings, app: FastAPI) -> uvicorn.Config:
    config = uvicorn.Config(
        with_metrics(with_plain_paths(app)),
        interface="asgi3",
        http=LimitedConnection,
        limit_concurrency=settings.api_max_connections,
        ws_max_size=MAX_WEBSOCKET_MESSAGE_BYTES,
        lifespan="off",
        timeout_graceful_shutdown=DRAIN_TIMEOUT_S,
        ssl_certfile=settings.api_cert_file,
        ssl_keyfile=settings.api_key_file,
        headers=HEADERS,
        server_header=False,
        proxy_headers=False,
        # Its other logs have URLs, which may hold tokens and devices' ids.
        log_config=None,
        log_level="error",
        access_log=False,
    )
    if settings.api_key_file and not settings.api_cert_file:
        raise InputError("WAYFIX_API_KEY_FILE needs WAYFIX_API_CERT_FILE too.")
    try:
        config.load()
    except ssl.SSLError:
        raise InputError(
            "WAYFIX_API_CERT_FILE and WAYFIX_API_KEY_FILE are not a certificate and its key."
        ) from None
    return config
