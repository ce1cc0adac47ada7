"""Publishing to an MQTT broker."""

import asyncio
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import quote

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from stream_app.errors import ServerError
from stream_app.mqtt import KEEP_ALIVE_S, Broker
from stream_app.recorder.history.reports import PositionReport
from stream_app.recorder.store.queries import StoredEvent
from stream_app.settings import Settings

MOST_UNACKNOWLEDGED = 1000
"""Messages that are handed to the client at once."""
MOST_UNSENT_POSITIONS = 50_000
"""Later ones are dropped while a slow broker takes these."""
ACK_POLL_S = 0.01
"""Paho's own wait for an acknowledgement would block the event loop."""
LONGEST_RECONNECT_S = 5
"""Between tries. Paho's default grows to two minutes."""


class MqttPublisher:
    """Paho connects again by itself, on its own thread."""

    name = "mqtt"
    events_at_once = MOST_UNACKNOWLEDGED

    def __init__(self, settings: Settings) -> None:
        self.connections = 0
        self.retained: set[str] = set()
        """The topics under `retained_filter` that the broker has a message for."""
        self.retained_filter: str | None = None
        self._broker, self._prefix = Broker(settings), settings.topic_prefix
        self._cause, self._refusal, self._unsent = "it is not connected", "", 0
        own_id = f"{self._prefix}-recorder-{secrets.token_hex(4)}"
        client = Client(CallbackAPIVersion.VERSION2, own_id, protocol=self._broker.protocol)
        self._client = self._broker.with_login(client)
        client.reconnect_delay_set(1, LONGEST_RECONNECT_S)
        client.on_connect, client.on_message = self._on_connect, self._on_message
        client.on_publish = self._on_publish

    @contextmanager
    def connected(self) -> Iterator[None]:
        self._client.connect_async(self._broker.host, self._broker.port, KEEP_ALIVE_S)
        self._client.loop_start()
        try:
            yield
        finally:
            self._client.disconnect()

    @property
    def problem(self) -> str | None:
        return None if self._client.is_connected() else self._broker.problem_of(self._cause)

    def require_connection(self) -> None:
        if problem := self.problem:
            raise ServerError(problem)

    async def send(self, events: Sequence[StoredEvent]) -> None:
        await self.publish([(self._topic("events", e.site, e.device_id), e.event) for e in events])

    async def publish(self, messages: Sequence[tuple[str, str]], *, retain: bool = False) -> None:
        """Returns once the broker has acknowledged them all."""
        for start in range(0, len(messages), MOST_UNACKNOWLEDGED):
            self.require_connection()
            self._refusal = ""
            for sent in [
                self._client.publish(topic, payload, qos=1, retain=retain)
                for topic, payload in messages[start : start + MOST_UNACKNOWLEDGED]
            ]:
                if sent.rc != MQTTErrorCode.MQTT_ERR_SUCCESS:
                    raise self._error("it closed the connection")
                while not sent.is_published():
                    self.require_connection()
                    await asyncio.sleep(ACK_POLL_S)
            if self._refusal:
                raise self._error(f"it refuses messages ({self._refusal})")

    def publish_positions(self, reports: Iterable[PositionReport]) -> None:
        """At most once each, since a later position soon takes a lost one's place."""
        if not self._client.want_write():
            self._unsent = 0
        for one in reports:
            if self._unsent >= MOST_UNSENT_POSITIONS or not self._client.is_connected():
                return
            self._unsent += 1
            topic = self._topic("positions", one.facts.site, one.facts.device_id)
            self._client.publish(topic, one.json)

    def _topic(self, kind: str, site: str, device_id: str) -> str:
        return f"{self._prefix}/{kind}/{_level(site)}/{_level(device_id)}"

    def _error(self, cause: str) -> ServerError:
        return ServerError(self._broker.problem_of(cause))

    def _on_connect(
        self, client: Client, _data: object, _flags: object, code: ReasonCode, _: object
    ) -> None:
        if code.is_failure:
            self._cause = f"it refused the connection ({str(code).lower()})"
            return
        self._cause = "it closed the connection"
        self.connections += 1
        if self.retained_filter:
            client.subscribe(self.retained_filter)

    def _on_message(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        if message.payload:
            self.retained.add(message.topic)
        else:
            self.retained.discard(message.topic)

    def _on_publish(
        self, _client: Client, _data: object, _id: int, code: ReasonCode, _: object
    ) -> None:
        if code.is_failure:
            self._refusal = str(code).lower()


def _level(name: str) -> str:
    """A broker closes the connection over a wildcard or a control character in a topic."""
    return "".join(
        quote(one, "") if one in "/+#%" or not one.isprintable() else one for one in name
    )
