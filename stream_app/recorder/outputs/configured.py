"""The outputs that the settings ask for."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

import aiohttp

from stream_app.errors import InputError
from stream_app.kafka.clients import Sender
from stream_app.kafka.diagnosis import kafka_errors
from stream_app.kafka.topics import require_topics
from stream_app.recorder.history.reports import PositionReport
from stream_app.recorder.outputs.home_assistant import HomeAssistant
from stream_app.recorder.outputs.lease import Lease
from stream_app.recorder.outputs.mqtt import MqttPublisher
from stream_app.recorder.outputs.relay import EventOutput, Relay
from stream_app.recorder.outputs.topic import EventsTopic
from stream_app.recorder.outputs.webhooks import Webhook, signing_key, webhook_urls
from stream_app.recorder.problems import Problems
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.leases import add_outputs
from stream_app.settings import Settings

MQTT_CHECK_EVERY_S = 2
"""Positions are sent unacknowledged, so nothing else would say that the broker is down."""
Part = Callable[[], Coroutine[Any, Any, object]]


class ConfiguredOutputs:
    def __init__(self, settings: Settings, database: Database, problems: Problems) -> None:
        """Refuses wrong settings, and connects to nothing yet."""
        self._settings, self._database, self._problems = settings, database, problems
        self._urls = webhook_urls(settings)
        self._key = signing_key(settings) if self._urls else b""
        if settings.mqtt_publish and not settings.mqtt:
            raise InputError("WAYFIX_MQTT_PUBLISH needs a broker in WAYFIX_MQTT.")
        self._mqtt = MqttPublisher(settings) if settings.mqtt_publish else None
        self._relays: list[Relay] = []

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[list[Part]]:
        """Gives what is to be run."""
        settings, database, mqtt = self._settings, self._database, self._mqtt
        await require_topics(settings, settings.events)
        async with AsyncExitStack() as cleanup:
            async with kafka_errors(settings):
                sender = await cleanup.enter_async_context(Sender.connected(settings))
            outputs: list[EventOutput] = [EventsTopic(settings, sender)]
            for url in self._urls:
                # A client each, so that a dead one holds no other's connections.
                session = await cleanup.enter_async_context(aiohttp.ClientSession())
                outputs.append(Webhook(url, self._key, session))
            if mqtt and "events" in settings.mqtt_publish:
                outputs.append(mqtt)
            names = [HomeAssistant.name, *(one.name for one in outputs)]
            await database.write(add_outputs, database, names)
            self._relays = [Relay(one, database, self._problems) for one in outputs]
            parts: list[Part] = [relay.run for relay in self._relays]
            if mqtt:
                parts += self._mqtt_parts(mqtt)
                cleanup.enter_context(mqtt.connected())
            yield parts

    def announce(self, news: Sequence[PositionReport]) -> None:
        """After each transaction."""
        for relay in self._relays:
            relay.may_have_events.set()
        if self._mqtt and "positions" in self._settings.mqtt_publish:
            self._mqtt.publish_positions(news)

    def _mqtt_parts(self, mqtt: MqttPublisher) -> list[Part]:
        async def check() -> None:
            while True:
                await asyncio.sleep(MQTT_CHECK_EVERY_S)
                self._problems.note("broker", mqtt.problem)

        if "home_assistant" not in self._settings.mqtt_publish:
            return [check]
        trackers = HomeAssistant(self._settings, mqtt, self._database, self._problems)
        return [check, partial(Lease(self._database, trackers.name).run, trackers.run)]
