"""Publishing scans from a file, or from dead letters, as devices would."""

import asyncio
import time
from base64 import b64decode
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from schemas import DeadLetter, LabelledScan, LabelledSighting, Scan, Sighting
from schemas.decoding import decode
from schemas.scan import MAX_RECORD_BYTES
from schemas.times import milliseconds, scan_time_ms
from stream_app.kafka.clients import Sender
from stream_app.kafka.diagnosis import kafka_errors
from stream_app.kafka.records import record_id
from stream_app.kafka.topics import require_topics
from stream_app.records import Message, message_of
from stream_app.settings import Settings

ACK_WAIT_IN_TIMEOUTS = 4
"""An idempotent producer retries for ever, so a replay gives up after this many timeouts."""
PACED_SENDS_PER_SECOND = 100
"""With `--rate`: often enough to look steady, and seldom enough to keep up."""


def row_messages(
    value: bytes, key: bytes, row_number: int, site: str | None, kind: type[Scan] = Scan
) -> list[Message]:
    """A scan or a sighting is keyed by its device and keeps its id. Any other goes as it is."""
    if b'"value_base64"' in value:
        with suppress(ValueError):
            letter = DeadLetter.model_validate_json(value)
            return letter_messages(letter, site) or [(b"", b64decode(letter.value_base64 or ""))]
    decoded = decode(value, kind, key, row_number)
    if len(scans := [one for one in decoded if isinstance(one, Scan | Sighting)]) < len(decoded):
        return [(b"", value[: MAX_RECORD_BYTES + 1])]
    return [
        _message(value, one, {"scan_id": one.scan_id or str(row_number)}, site) for one in scans
    ]


def letter_messages(letter: DeadLetter, site: str | None) -> list[Message]:
    """Its scans, if it holds any, with the site, id and time that they had."""
    try:
        value = b64decode(letter.value_base64 or "")
    except ValueError:
        return []
    messages, derived_id = [], record_id(letter.topic, letter.partition, letter.offset)
    for scan in decode(value, Scan, (letter.key or "").encode(), derived_id):
        if isinstance(scan, Scan | Sighting):
            settled: dict[str, Any] = {"scan_id": scan.scan_id or derived_id}
            if letter.time:
                settled["time"] = scan_time_ms(scan, milliseconds(letter.time))
            messages.append(_message(value, scan, settled, letter.site or site))
    return messages


def _message(
    value: bytes, scan: Scan | Sighting, settled: dict[str, Any], site: str | None
) -> Message:
    """With the label that a `Scan` has no place for."""
    if not isinstance(scan, LabelledScan | LabelledSighting) and b'"label"' in value:
        settled = settled | {"label": from_json(value.removeprefix(BOM_UTF8)).get("label")}
    return message_of(scan, site, settled)


async def replay(
    settings: Settings, topic: str, batches: Iterable[Sequence[Message]], rate: float | None
) -> int:
    """Sends at `rate` messages a second, or as fast as Kafka takes them. Returns their number."""
    await require_topics(settings, topic)
    sent, timeout_s = 0, ACK_WAIT_IN_TIMEOUTS * settings.kafka_request_timeout_s
    async with kafka_errors(settings), Sender.connected(settings) as sender:
        started = time.monotonic()
        for batch in batches:
            step = max(1, round(rate / PACED_SENDS_PER_SECOND) if rate else len(batch))
            for first in range(0, len(batch), step):
                if rate:
                    await asyncio.sleep(started + sent / rate - time.monotonic())
                part = batch[first : first + step]
                await asyncio.wait_for(sender.send(topic, part), timeout_s)
                sent += len(part)
    return sent
