"""Each device as a tracker in Home Assistant, by its MQTT discovery."""

import asyncio
import json
from hashlib import sha256

from stream_app.recorder.outputs.mqtt import MqttPublisher
from stream_app.recorder.problems import Problems
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.queries import DeviceRow, Whereabouts
from stream_app.settings import Settings

POLL_S = 1
"""Between looks for devices that have changed."""


class HomeAssistant:
    """Its messages are retained, so it also clears those of devices that are no longer known."""

    name = "home-assistant"

    def __init__(
        self, settings: Settings, mqtt: MqttPublisher, database: Database, problems: Problems
    ) -> None:
        self._mqtt, self._database, self._problems = mqtt, database, problems
        self._whereabouts = Whereabouts(database)
        self._states_topic = f"{settings.topic_prefix}/states"
        mqtt.retained_filter = f"{self._states_topic}/+"
        self._states: dict[str, str] = {}
        """As published, by tracker."""
        self._cursor: int | None = None
        self._connection, self._erasures = 0, 0

    async def run(self) -> None:
        self._connection = 0
        while True:
            await self._problems.retry(self.name, self._update)
            await asyncio.sleep(POLL_S)

    async def _update(self) -> None:
        """After a failure or a new connection, it publishes everything again."""
        former, published, self._connection = self._connection, self._states, 0
        self._mqtt.require_connection()
        erasures = await self._database.read(self._whereabouts.erasures)
        if former != (connection := self._mqtt.connections):
            published, self._states, self._cursor = {}, {}, None
        elif erasures != self._erasures:  # Only reading them all shows which have gone.
            self._states, self._cursor = {}, None
        changes = await self._database.read(self._whereabouts.changes, None, self._cursor)
        messages, self._cursor = [], changes.cursor
        for device in changes.devices:
            tracker, state = self._tracker_of(device), _state_of(device)
            if tracker not in published:
                messages.append((_config_topic(tracker), self._config(tracker, device)))
            if state != published.get(tracker):
                messages.append((f"{self._states_topic}/{tracker}", state))
            self._states[tracker] = state
        for topic in self._mqtt.retained.copy():
            if (tracker := topic.rpartition("/")[2]) not in self._states:
                messages += [(_config_topic(tracker), ""), (topic, "")]
                self._mqtt.retained.discard(topic)
        await self._mqtt.publish(messages, retain=True)
        self._connection, self._erasures = connection, erasures

    def _tracker_of(self, device: DeviceRow) -> str:
        """Discovery allows only letters, digits, _ and - in an id."""
        names = json.dumps([self._states_topic, device.site, device.device_id])
        return f"wayfix_{sha256(names.encode()).hexdigest()[:16]}"

    def _config(self, tracker: str, device: DeviceRow) -> str:
        config = {
            "name": device.device_id,
            "unique_id": tracker,
            "state_topic": f"{self._states_topic}/{tracker}",
            "source_type": "router",
            "origin": {"name": "Wayfix"},
        }
        return json.dumps(config)


def _config_topic(tracker: str) -> str:
    return f"homeassistant/device_tracker/{tracker}/config"


def _state_of(device: DeviceRow) -> str:
    return "not_home" if device.is_silent or not device.since_ms else device.zone or "home"
