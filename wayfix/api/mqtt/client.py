"""The API's session on a broker, with the options that Wayfix's promises rest on."""

import re
import ssl

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.matcher import MQTTMatcher
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions

from stream_app.errors import InputError
from stream_app.mqtt import KEEP_ALIVE_S, Broker
from stream_app.settings import Settings
from wayfix.api.payloads import MAX_PAYLOAD_BYTES

SESSION_EXPIRY_S = 7 * 24 * 3600
"""How long the broker keeps scans for an API that is away: as long as Kafka would."""
MAX_UNACKNOWLEDGED = 60_000
"""Messages that the broker may send ahead: nearly all that its 16-bit ids allow. Mosquitto would
send 20, queue 1,000 more, and drop the rest of a burst."""
MAX_HEADER_BYTES = 128 * 1024
"""More than a packet's topic and properties take."""
_FILTER = re.compile(r"(?:(?:[^+#/]*|\+)/)*(?:[^+#/]*|\+|#)")


class ScansSession(Broker):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if settings.mqtt_share_group and not settings.mqtt_client_id:
            raise InputError(
                "WAYFIX_MQTT_SHARE_GROUP needs WAYFIX_MQTT_CLIENT_ID: a name for each replica that"
                " outlasts its restarts."
            )
        self.client_id = settings.mqtt_client_id or f"{settings.topic_prefix}-api"
        self.own_topic = f"{settings.topic_prefix}/scans"
        self.filters = [f"{self.own_topic}/#", *sorted(settings.mqtt_topics)]
        for one in self.filters:
            if not _FILTER.fullmatch(one) or one.startswith("$share/"):
                raise InputError(f"WAYFIX_MQTT_TOPICS has {one!r}, which is no plain topic filter.")
        self._matcher = MQTTMatcher()
        for one in self.filters:
            self._matcher[one] = one

    def filter_of(self, topic: str) -> str | None:
        """None by a subscription that the session keeps, and the settings no longer have."""
        return next(self._matcher.iter_match(topic), None)

    def new_client(self) -> Client:
        """For one connection. On another, its message ids might mean other messages."""
        client = Client(
            CallbackAPIVersion.VERSION2,
            self.client_id,
            clean_session=None if self.is_5 else False,
            protocol=self.protocol,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        return self.with_login(client)

    def connect(self, client: Client) -> None:
        if not self.is_5:
            client.connect(self.host, self.port, KEEP_ALIVE_S)
            return
        session = Properties(PacketTypes.CONNECT)
        session.SessionExpiryInterval = SESSION_EXPIRY_S
        session.ReceiveMaximum = MAX_UNACKNOWLEDGED
        session.MaximumPacketSize = MAX_PAYLOAD_BYTES + MAX_HEADER_BYTES
        client.connect(self.host, self.port, KEEP_ALIVE_S, clean_start=False, properties=session)

    def subscribe(self, client: Client) -> None:
        group = self._settings.mqtt_share_group
        filters = [f"$share/{group}/{one}" if group else one for one in self.filters]
        if self.is_5:
            options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
            client.subscribe([(one, options) for one in filters])
        else:
            client.subscribe([(one, 1) for one in filters])


def cause_of(error: OSError | UnicodeError) -> str:
    """Why a connection failed."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
    return str(getattr(error, "strerror", None) or error).lower()
