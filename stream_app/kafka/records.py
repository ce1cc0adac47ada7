"""From aiokafka's records to Wayfix's, and from those to dead letters."""

from base64 import b64encode

from aiokafka import ConsumerRecord

from schemas import DeadLetter, Invalid, InvalidReason
from schemas.scan import MAX_NAME_LENGTH, MAX_RECORD_BYTES
from schemas.times import YEAR_2200_MS, datetime_of
from stream_app.kafka.patches.fetching import OversizedBatch
from stream_app.kafka.patches.unpacking import MAX_BATCH_BYTES
from stream_app.records import Message, Record

MAX_KEY_BYTES = 1024
"""Of a dead letter's key. It holds any device id, and keeps the letter within a request."""


def from_kafka(fetched: ConsumerRecord) -> Record:
    return Record(
        fetched.value,
        record_id(fetched.topic, fetched.partition, fetched.offset),
        _site_header(fetched) if fetched.headers else None,
        # A producer can stamp a record with any number, and -1 means none.
        fetched.timestamp if 0 <= fetched.timestamp <= YEAR_2200_MS else None,
        fetched.key,
        fetched.partition,
        fetched.offset,
        _too_large(fetched) if isinstance(fetched, OversizedBatch) else None,
    )


def record_id(topic: str, partition: int, offset: int) -> str:
    # A topic's name may be 249 characters long, and this must stay a valid `scan_id`.
    return f"{topic[:200]}:{partition}:{offset}"


def dead_letter(topic: str, record: Record, why: Invalid) -> Message:
    value, time_ms = record.value, record.time_ms
    key = None if record.key is None else record.key[:MAX_KEY_BYTES]
    letter = DeadLetter(
        topic=topic,
        partition=record.partition,
        offset=record.offset,
        key=None if key is None else key.decode(errors="replace"),
        site=record.site,
        time=None if time_ms is None else datetime_of(time_ms),
        reason=why.reason,
        detail=why.detail,
        value_base64=None if value is None else b64encode(value[:MAX_RECORD_BYTES]).decode(),
        truncated=value is not None and len(value) > MAX_RECORD_BYTES,
    )
    return key or b"", letter.model_dump_json().encode()


def _site_header(fetched: ConsumerRecord) -> str | None:
    for name, value in fetched.headers:
        if name == "site" and value:
            # One character over the limit is kept, so that a long name matches no real site.
            return str(value.decode(errors="replace")[: MAX_NAME_LENGTH + 1])
    return None


def _too_large(batch: OversizedBatch) -> Invalid:
    detail = (
        f"the compressed batch of offsets {batch.first_offset} to {batch.offset} unpacks to"
        f" over the limit of {MAX_BATCH_BYTES >> 20} MiB"
    )
    return Invalid(reason=InvalidReason.TOO_LARGE, detail=detail)
