"""One API process: its parts, and their life cycle."""

import asyncio
import logging
import resource
import signal
import ssl
import time
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NoReturn

import uvicorn
from fastapi import FastAPI

from stream_app.engine.runtime.memory import collect_garbage_rarely
from stream_app.errors import InputError, WayfixError
from stream_app.ports import listening_socket, url_of
from stream_app.recorder.store.database import Database
from stream_app.registry import ApiStatus, Fleet, Registry
from stream_app.registry.fleet import HEARTBEAT_S
from stream_app.settings import Settings
from wayfix.api import metrics
from wayfix.api.http.access import Access
from wayfix.api.http.connections import LimitedConnection
from wayfix.api.http.errors import answer_errors_with_problems
from wayfix.api.http.middleware import with_metrics, with_plain_paths
from wayfix.api.http.routing import Routes
from wayfix.api.mqtt.bridge import MqttBridge
from wayfix.api.publisher import Publisher
from wayfix.api.routes import devices, events, find3, health, locate, scans, sites
from wayfix.api.tokens import Tokens

if TYPE_CHECKING:
    from wayfix.api.locating import BatchLocator

log = logging.getLogger(__name__)

DRAIN_TIMEOUT_S = 10
"""For requests under way when the API is asked to stop: two waits for Kafka."""
SWEEP_EVERY_S = 1
"""Between looks for slow connections and changed tokens."""
MAX_WEBSOCKET_MESSAGE_BYTES = 1024
"""find3's app sends one greeting."""
HEADERS = [("X-Content-Type-Options", "nosniff"), ("Cache-Control", "no-store")]


class _HttpServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn's own would raise the signal again, before the rest had stopped."""
        for number in signal.SIGINT, signal.SIGTERM:
            asyncio.get_running_loop().add_signal_handler(number, self.handle_exit, number, None)
        yield


class Api:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tokens = Tokens.of(settings)
        topics = [settings.scans, *[settings.dead_letters] * bool(settings.mqtt)]
        self._publisher = Publisher(settings, topics)
        self._bridge = MqttBridge(settings, self._publisher) if settings.mqtt else None
        self._locator: asyncio.Task[BatchLocator] | None = None
        self._server = _HttpServer(self._config())
        self._tasks = asyncio.TaskGroup()
        self._endless: list[asyncio.Task[Any]] = []

    async def serve(self) -> None:
        """Until SIGTERM or SIGINT. A part that fails ends the whole."""
        settings = self._settings
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # Often only 1,024.
        listener = listening_socket(settings.api_port, "the API", settings.api_host)
        scheme = "https" if settings.api_cert_file else "http"
        address = url_of(settings.api_host, listener.getsockname()[1], scheme)
        collect_garbage_rarely()
        async with self._tasks:
            for part in self._publisher.run(), self._sweep(), self._report(address):
                self._start(part)
            if self._bridge:
                self._start(self._bridge.forward())
                self._start(self._bridge.subscriber.run())
            log.info("The API is at %s.", address)
            await self._server.serve([listener])
            if self._bridge:
                await self._bridge.drain()
            for task in self._endless:
                task.cancel()

    def _start(self, part: Coroutine[Any, Any, Any]) -> None:
        self._endless.append(self._tasks.create_task(part))

    def _app(self) -> FastAPI:
        settings = self._settings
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
        routes = Routes(app, Access(self._tokens, settings.api_max_requests_per_s))
        scans.add_routes(routes, self._publisher, settings.scans)
        locate.add_routes(routes, self._loaded_locator, settings.default_site)
        find3.add_routes(routes, self._publisher, settings.scans)
        registry, database = Registry(settings), Database(settings)
        sites.add_routes(routes, registry)
        devices.add_routes(routes, database, registry)
        devices.add_forgetting(routes, settings, database)
        events.add_routes(routes, database, lambda: self._server.should_exit)
        health.add_routes(routes, self._why_unready)
        return app

    def _config(self) -> uvicorn.Config:
        settings = self._settings
        config = uvicorn.Config(
            with_metrics(with_plain_paths(self._app())),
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

    async def _loaded_locator(self) -> "BatchLocator":
        async def load() -> "BatchLocator":
            log.info("Loading torch and the models, for the first request to locate.")
            module = await asyncio.to_thread(import_module, "wayfix.api.locating")
            locator: BatchLocator = module.BatchLocator(self._settings)
            self._start(locator.run())
            return locator

        self._locator = self._locator or self._tasks.create_task(load())
        return await asyncio.shield(self._locator)

    def _why_unready(self) -> str | None:
        if not self._publisher.available.is_set():
            return "Kafka cannot be used"
        # A broker that is down must not take HTTP out of service, so only its first try counts.
        is_starting = self._bridge and self._bridge.subscriber.is_starting
        return "connecting to MQTT" if is_starting else None

    async def _sweep(self) -> NoReturn:
        connections = self._server.server_state.connections
        metrics.CONNECTIONS.set_function(connections.__len__)
        while True:
            await asyncio.sleep(SWEEP_EVERY_S)
            now = time.monotonic()
            for connection in [*connections]:
                if isinstance(connection, LimitedConnection) and now > connection.arrive_by:
                    connection.drop()
            if self._tokens:
                await asyncio.to_thread(self._tokens.reload)

    async def _report(self, address: str) -> NoReturn:
        """For `wayfix status`. Taking scans in needs no Redis, so a failure is passed over."""
        fleet, status = Fleet(self._settings), ApiStatus(address=address)
        subscriber = self._bridge and self._bridge.subscriber
        async with fleet.reporting(status) as report:
            while True:
                parts = self._publisher, subscriber, self._tokens
                status.problems = [part.problem for part in parts if part and part.problem]
                status.is_ready = not self._why_unready()
                status.is_taking_scans = status.is_ready and not (subscriber and subscriber.problem)
                status.has_taken_scans = self._publisher.has_published
                await report()
                await asyncio.sleep(HEARTBEAT_S if status.is_ready else HEARTBEAT_S / 10)


async def serve(settings: Settings) -> None:
    try:
        await Api(settings).serve()
    except* WayfixError as errors:
        raise errors.exceptions[0] from None
