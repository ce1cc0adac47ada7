"""Connecting to a broker, with the options that Wayfix's promises rest on."""

import re
import ssl
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions

from stream_app.errors import InputError
from stream_app.settings import Settings
from wayfix.api.payloads import MAX_PAYLOAD_BYTES

PORTS = {"mqtt": 1883, "mqtts": 8883}
KEEP_ALIVE_S = 30
"""A connection that has gone silent is given up within twice this."""
SESSION_EXPIRY_S = 7 * 24 * 3600
"""How long the broker keeps scans for an API that is away: as long as Kafka would."""
MAX_UNACKNOWLEDGED = 60_000
"""Messages that the broker may send ahead: nearly all that its 16-bit ids allow. Mosquitto would
send 20, queue 1,000 more, and drop the rest of a burst."""
MAX_HEADER_BYTES = 128 * 1024
"""More than a packet's topic and properties take."""
_FILTER = re.compile(r"(?:(?:[^+#/]*|\+)/)*(?:[^+#/]*|\+|#)")


class Broker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # No message quotes the URL, since any part of a wrong one may be the password.
        try:
            self._url = url = urlsplit(settings.mqtt.get_secret_value() if settings.mqtt else "")
            self._port = url.port or PORTS[url.scheme]
        except (ValueError, KeyError):
            url = urlsplit("")
        if (
            url.scheme not in PORTS
            or not url.hostname
            or url.path.strip("/")
            or url.query
            or url.fragment
        ):
            raise InputError(
                "WAYFIX_MQTT is not a URL such as mqtts://user:password@host:8883. In a password,"
                " percent-encode / ? # and @, or put it in WAYFIX_MQTT_PASSWORD."
            )
        if settings.mqtt_password and not url.username:
            raise InputError("WAYFIX_MQTT_PASSWORD needs a user, as in mqtts://user@host.")
        if settings.mqtt_share_group and not settings.mqtt_client_id:
            raise InputError(
                "WAYFIX_MQTT_SHARE_GROUP needs WAYFIX_MQTT_CLIENT_ID: a name for each replica that"
                " outlasts its restarts."
            )
        self._host, self._tls = url.hostname, self._tls_context()
        self.address = f"{self._host}:{self._port}"
        self.own_topic = f"{settings.topic_prefix}/scans"
        self.filters = [f"{self.own_topic}/#", *sorted(settings.mqtt_topics)]
        for one in self.filters:
            if not _FILTER.fullmatch(one) or one.startswith("$share/"):
                raise InputError(f"WAYFIX_MQTT_TOPICS has {one!r}, which is no plain topic filter.")
        self._is_5 = settings.mqtt_version == "5"

    def new_client(self) -> Client:
        """For one connection. On another, its message ids might mean other messages."""
        settings, url = self._settings, self._url
        client = Client(
            CallbackAPIVersion.VERSION2,
            settings.mqtt_client_id or f"{settings.topic_prefix}-api",
            clean_session=None if self._is_5 else False,
            protocol=MQTTProtocolVersion.MQTTv5 if self._is_5 else MQTTProtocolVersion.MQTTv311,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        if url.username:
            apart = settings.mqtt_password and settings.mqtt_password.get_secret_value()
            client.username_pw_set(
                unquote(url.username), unquote(url.password or "") or apart or None
            )
        if self._tls:
            client.tls_set_context(self._tls)
        return client

    def connect(self, client: Client) -> None:
        if not self._is_5:
            client.connect(self._host, self._port, KEEP_ALIVE_S)
            return
        session = Properties(PacketTypes.CONNECT)
        session.SessionExpiryInterval = SESSION_EXPIRY_S
        session.ReceiveMaximum = MAX_UNACKNOWLEDGED
        session.MaximumPacketSize = MAX_PAYLOAD_BYTES + MAX_HEADER_BYTES
        client.connect(self._host, self._port, KEEP_ALIVE_S, clean_start=False, properties=session)

    def subscribe(self, client: Client) -> None:
        group = self._settings.mqtt_share_group
        filters = [f"$share/{group}/{one}" if group else one for one in self.filters]
        if self._is_5:
            options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
            client.subscribe([(one, options) for one in filters])
        else:
            client.subscribe([(one, 1) for one in filters])

    def _tls_context(self) -> ssl.SSLContext | None:
        settings = self._settings
        if self._url.scheme == "mqtt":
            if settings.mqtt_ca_file or settings.mqtt_cert_file or settings.mqtt_key_file:
                raise InputError(
                    "A certificate is set for MQTT, so its URL must start with mqtts://."
                )
            return None
        try:
            context = ssl.create_default_context(cafile=settings.mqtt_ca_file)
            if settings.mqtt_cert_file:
                context.load_cert_chain(settings.mqtt_cert_file, settings.mqtt_key_file, "")
        except ssl.SSLError:
            raise InputError("A certificate or key for MQTT is not in PEM, or is locked.") from None
        return context
