"""How far the API had come in each MQTT session, which dates what the broker kept for it."""

from stream_app.registry.connection import Connection
from stream_app.registry.keys import mqtt_sessions_key


class MqttSessions(Connection):
    def note(self, client_id: str, caught_up_ms: int) -> None:
        with self._redis() as redis:
            redis.zadd(mqtt_sessions_key(self._prefix), {client_id: caught_up_ms}, gt=True)

    def caught_up_ms(self, client_id: str) -> int:
        """The time up to which Kafka has all of the session's messages, or 0."""
        with self._redis() as redis:
            return int(redis.zscore(mqtt_sessions_key(self._prefix), client_id) or 0)
