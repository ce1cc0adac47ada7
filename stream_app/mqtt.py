"""An MQTT broker's address, login and TLS, for the API and the recorder."""

import ssl
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import MQTTProtocolVersion

from stream_app.errors import InputError
from stream_app.settings import Settings

PORTS = {"mqtt": 1883, "mqtts": 8883}
KEEP_ALIVE_S = 30
"""A connection that has gone silent is given up within twice this."""


class Broker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # No message quotes the URL, since any part of a wrong one may be the password.
        try:
            self._url = url = urlsplit(settings.mqtt.get_secret_value() if settings.mqtt else "")
            self.port = url.port or PORTS[url.scheme]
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
        self.host, self._tls = url.hostname, self._tls_context()
        self.address = f"{self.host}:{self.port}"
        self.is_5 = settings.mqtt_version == "5"
        self.protocol = MQTTProtocolVersion.MQTTv5 if self.is_5 else MQTTProtocolVersion.MQTTv311

    def problem_of(self, cause: str) -> str:
        return f"Cannot use the MQTT broker at {self.address}: {cause}."

    def with_login(self, client: Client) -> Client:
        url, password = self._url, self._settings.mqtt_password
        if url.username:
            apart = password and password.get_secret_value()
            client.username_pw_set(
                unquote(url.username), unquote(url.password or "") or apart or None
            )
        if self._tls:
            client.tls_set_context(self._tls)
        return client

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
