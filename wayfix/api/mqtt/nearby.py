"""Listening to receivers for a while, so that a user can learn their tags' ids."""

import logging
import math
import time
from dataclasses import dataclass, field

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from schemas.forms.readings import Fields, dbm_of
from schemas.forms.scans import heard_by_receivers
from schemas.forms.tags import any_tag
from stream_app.errors import InputError, ServerError
from stream_app.mqtt import KEEP_ALIVE_S
from stream_app.settings import Settings
from wayfix.api.mqtt.client import ScansSession, cause_of
from wayfix.api.mqtt.topics import TopicFacts
from wayfix.api.receivers.named import NamedTags
from wayfix.api.receivers.reports import heard_in

log = logging.getLogger(__name__)

USUAL_TOPICS = (
    "espresense/devices/+/+",
    "home/+/BTtoMQTT/#",
    "paretoanywhere/devices/+/+/raddec",
)
"""Where each system publishes unless it is told otherwise."""


@dataclass
class NearbyTag:
    name: str | None
    """Its device id, if it is named."""
    dbm: dict[str, float] = field(default_factory=dict)
    """The strongest signal, by receiver."""

    def note(self, signals: Fields) -> None:
        for receiver, signal in signals.items():
            if (dbm := dbm_of(signal)) > self.dbm.get(receiver, -math.inf):
                self.dbm[receiver] = dbm

    @property
    def strongest(self) -> tuple[float, str]:
        return max((dbm, receiver) for receiver, dbm in self.dbm.items())


def nearby_tags(settings: Settings, seconds: float) -> dict[str, NearbyTag]:
    """By id. It has a session of its own, and stores nothing."""
    if not settings.mqtt:
        raise InputError("Set WAYFIX_MQTT to the receivers' broker, such as mqtt://127.0.0.1:1883.")
    broker, named, found = ScansSession(settings), NamedTags(settings), dict[str, NearbyTag]()

    def name_of(*ids: object) -> str:
        found.setdefault(tag := any_tag(*ids), NearbyTag(named.name_of(*ids)))
        return tag

    def on_message(_client: Client, _data: object, message: MQTTMessage) -> None:
        form = TopicFacts.of(message.topic, broker.own_topic).form or heard_by_receivers
        heard = None if message.retain else heard_in(bytes(message.payload), form, name_of)
        for one in heard if isinstance(heard, list) else ():
            found[one["device_id"]].note(one.get("receivers") or {one["receiver"]: one["rssi"]})

    client = broker.with_login(Client(CallbackAPIVersion.VERSION2, protocol=broker.protocol))
    client.on_message = on_message
    try:
        _listen(client, broker, seconds)
    except (OSError, UnicodeError) as error:
        raise ServerError(broker.problem_of(cause_of(error))) from None
    finally:
        client.disconnect()
    return {tag: one for tag, one in found.items() if one.dbm}


def _listen(client: Client, broker: ScansSession, seconds: float) -> None:
    def on_connect(
        _client: Client, _data: object, _flags: object, code: ReasonCode, _: object
    ) -> None:
        if code.is_failure:
            raise ConnectionError(f"it refused the connection ({code})")
        log.info("Listening for %g s. Hold your tag against a receiver.", seconds)
        client.subscribe([(one, 0) for one in sorted({*broker.filters, *USUAL_TOPICS})])

    client.on_connect = on_connect
    client.connect(broker.host, broker.port, KEEP_ALIVE_S)
    until = time.monotonic() + seconds
    while (left_s := until - time.monotonic()) > 0:
        if client.loop(min(left_s, 1)) != MQTTErrorCode.MQTT_ERR_SUCCESS:
            raise ConnectionError("it closed the connection")
