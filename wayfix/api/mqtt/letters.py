"""Dead letters for MQTT messages, which must hold no passer-by's id and no secret."""

import re

from schemas import Invalid
from stream_app.kafka.records import dead_letter
from stream_app.records import Message, Record
from wayfix.api.mqtt.inbox import Received
from wayfix.api.mqtt.topics import TopicFacts
from wayfix.api.payloads import PayloadItem

NOT_FROM_KAFKA = -1
"""The partition and the offset in a dead letter."""
MAX_TOPIC_LENGTH = 1024
"""In a dead letter. It holds the longest site and device."""
# These look at bytes, since a message that is refused may not be JSON.
_OF_A_SCAN = re.compile(
    rb'"(?:device_id|deviceInfo|wifi(?:AccessPoints)?|ble|bluetoothBeacons|receivers|ranges|s)"'
    rb'\s*:\s*[{\["]'
)
_OF_RECEIVERS = re.compile(rb'"(?:transmitterId|observations|clientMac)"')
_SECRET = re.compile(rb'"(?:irk|secret)"|irk:')


def is_meant_as_scan(message: Received, facts: TopicFacts) -> bool:
    """Other systems' topics also carry their status, their settings and the like."""
    if facts.is_for_scans or facts.form:
        return True
    return bool(_OF_A_SCAN.search(message.payload) or _OF_RECEIVERS.search(message.payload))


def letter_for(
    message: Received, facts: TopicFacts, invalid: list[tuple[PayloadItem, Invalid]], under: str
) -> Message:
    """`under` is the filter that it came by, which stands for a topic that may name a passer-by."""
    text = message.payload.replace(b"\0", b"")  # As UTF-16 has between letters.
    is_advertisement = b'"rssi"' in text and b'"id"' in text and not _OF_A_SCAN.search(text)
    if facts.form or is_advertisement or _OF_RECEIVERS.search(text) or _SECRET.search(text):
        topic, key, value = under, b"", None
    else:
        topic, key = message.topic[:MAX_TOPIC_LENGTH], (facts.device_id or "").encode()
        value = b"\n".join({item.number: item.value for item, _ in invalid}.values())
    record = Record(value, "", facts.site, message.time_ms, key, NOT_FROM_KAFKA, NOT_FROM_KAFKA)
    return dead_letter(topic, record, invalid[0][1])
