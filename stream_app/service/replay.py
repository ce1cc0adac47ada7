"""Publishing scans from a file, or from dead letters, as devices would."""

import asyncio
import time
from base64 import b64decode
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import from_json, to_json

from schemas import DeadLetter, Invalid, Scan
from schemas.decoding import decode, derived_scan_id, scan_time_ms
from schemas.scan import MAX_RECORD_BYTES
from stream_app.service.kafka import Message, Sender, kafka_errors
from stream_app.service.topics import require_topics
from stream_app.settings import Settings

ACK_TIMEOUT_S = 60
PACED_SENDS_PER_SECOND = 100


def to_message(value: bytes, row_number: int, site: str | None) -> Message:
    """A scan is keyed by its device and keeps its id. What is no scan goes as it is."""
    defaults: dict[str, Any] = {"scan_id": str(row_number), "site": site}
    letter = None
    if b'"value_base64"' in value:
        with suppress(ValueError):
            found = DeadLetter.model_validate_json(value)
            letter, value = found, b64decode(found.value_base64 or "")
    scan = decode(value, Scan)
    if isinstance(scan, Invalid):
        return b"", value[: MAX_RECORD_BYTES + 1]
    fields = from_json(value)
    if letter:
        defaults["scan_id"] = derived_scan_id(letter.topic, letter.partition, letter.offset)
        defaults["site"] = letter.site or site
        if letter.time:
            fields["time"] = scan_time_ms(scan, round(letter.time.timestamp() * 1000))
    fields |= {name: text for name, text in defaults.items() if text and not getattr(scan, name)}
    return scan.device_id.encode(), to_json(fields)


async def replay(
    settings: Settings, topic: str, batches: Iterable[Sequence[Message]], rate: float | None
) -> int:
    """Sends at `rate` scans a second, or as fast as Kafka takes them. Returns their number."""
    await require_topics(settings, topic)
    sent = 0
    with kafka_errors(settings):
        async with Sender.connected(settings) as sender:
            started = time.monotonic()
            for batch in batches:
                step = max(1, round(rate / PACED_SENDS_PER_SECOND) if rate else len(batch))
                for first in range(0, len(batch), step):
                    if rate:
                        await asyncio.sleep(started + sent / rate - time.monotonic())
                    part = batch[first : first + step]
                    await asyncio.wait_for(sender.send(topic, part), ACK_TIMEOUT_S)
                    sent += len(part)
    return sent
