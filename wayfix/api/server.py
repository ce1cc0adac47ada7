"""One API process: its parts, and their life cycle."""

import asyncio
import logging
import signal
from collections.abc import Coroutine
from datetime import timedelta
from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn

from stream_app.engine.runtime.memory import freeze_imports
from stream_app.errors import ungrouped_errors
from stream_app.recorder.store.database import Database
from stream_app.registry import ApiStatus, Fleet
from stream_app.registry.fleet import HEARTBEAT_S
from stream_app.settings import Settings
from wayfix.api.http.serving import HttpServer
from wayfix.api.map.routes import MapOptions, add_reading_routes
from wayfix.api.mqtt.bridge import MqttBridge
from wayfix.api.publisher import Publisher
from wayfix.api.routes import devices, find3, health, locate, meraki, scans
from wayfix.api.survey import routes as survey
from wayfix.api.survey.schedule import retrain_when_due

if TYPE_CHECKING:
    from wayfix.api.locating import BatchLocator

log = logging.getLogger(__name__)


class Api:
    def __init__(self, settings: Settings, retrain_every: timedelta | None = None) -> None:
        self._settings, self._retrain_every = settings, retrain_every
        self._http = HttpServer(settings)
        topics = [settings.scans, *[settings.dead_letters] * bool(settings.mqtt)]
        self._publisher = Publisher(settings, topics)
        self._bridge = (
            MqttBridge(settings, self._publisher, self._http.tags) if settings.mqtt else None
        )
        self._locator: asyncio.Task[BatchLocator] | None = None
        self._add_routes()
        self._tasks = asyncio.TaskGroup()
        self._endless: list[asyncio.Task[Any]] = []

    async def serve(self) -> None:
        """Until SIGTERM or SIGINT. A part that fails ends the whole."""
        address = self._http.listen("the API")
        for number in signal.SIGINT, signal.SIGTERM:
            asyncio.get_running_loop().add_signal_handler(number, self._http.stop, number)
        freeze_imports()
        async with self._tasks:
            surveying = survey.add_routes(self._http.routes, self._settings)
            for part in self._publisher.run(), self._report(address), *surveying:
                self._start(part)
            if self._retrain_every:
                self._start(retrain_when_due(self._settings, self._retrain_every))
            if self._bridge:
                for part in self._bridge.parts():
                    self._start(part)
            log.info("The API is at %s.", address)
            await self._http.serve()
            if self._bridge:
                await self._bridge.drain()
            for task in self._endless:
                task.cancel()

    def _start(self, part: Coroutine[Any, Any, Any]) -> None:
        self._endless.append(self._tasks.create_task(part))

    def _add_routes(self) -> None:
        settings, routes = self._settings, self._http.routes
        scans.add_routes(routes, self._publisher, settings.scans)
        locate.add_routes(routes, self._loaded_locator, settings)
        find3.add_routes(routes, self._publisher, settings)
        meraki.add_routes(routes, self._publisher, settings)
        database, options = Database(settings), MapOptions(settings.default_site, takes_scans=True)
        add_reading_routes(self._http, settings, database, options)
        devices.add_forgetting(routes, settings, database)
        health.add_routes(routes, self._why_unready)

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

    async def _report(self, address: str) -> NoReturn:
        """For `wayfix status`. Taking scans in needs no Redis, so a failure is passed over."""
        fleet, status = Fleet(self._settings), ApiStatus(address=address)
        if self._retrain_every:
            status.retrains_every_s = self._retrain_every.total_seconds()
        subscriber = self._bridge and self._bridge.subscriber
        async with fleet.reporting(status) as report:
            while True:
                parts = self._publisher, subscriber, self._http.tokens
                status.problems = [part.problem for part in parts if part and part.problem]
                status.problems += filter(None, [self._http.tags.advice])
                status.is_ready = not self._why_unready()
                status.is_taking_scans = status.is_ready and not (subscriber and subscriber.problem)
                status.has_taken_scans = self._publisher.has_published
                await report()
                await asyncio.sleep(HEARTBEAT_S if status.is_ready else HEARTBEAT_S / 10)


async def serve(settings: Settings, retrain_every: timedelta | None = None) -> None:
    with ungrouped_errors():
        await Api(settings, retrain_every).serve()
