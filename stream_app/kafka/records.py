"""From Kafka's records to queries, and to dead letters."""

from base64 import b64encode
from dataclasses import dataclass
from datetime import UTC, datetime

from aiokafka import ConsumerRecord

from schemas import DeadLetter, Invalid, InvalidReason, Scan, Skipped
from schemas.decoding import decode, derived_scan_id
from schemas.scan import MAX_NAME_LENGTH, MAX_RECORD_BYTES
from schemas.times import YEAR_2200_MS, scan_time_ms
from stream_app.engine.positions import Query
from stream_app.kafka.clients import Message
from stream_app.kafka.patches.fetching import OversizedBatch
from stream_app.kafka.patches.unpacking import MAX_BATCH_BYTES

MAX_KEY_BYTES = 1024


@dataclass(slots=True)
class Received(Query):
    record: ConsumerRecord


def receive(
    record: ConsumerRecord, default_site: str, kind: type[Scan] = Scan
) -> Received | Invalid | Skipped:
    if isinstance(record, OversizedBatch):
        detail = (
            f"the compressed batch of offsets {record.first_offset} to {record.offset} unpacks to"
            f" over the limit of {MAX_BATCH_BYTES >> 20} MiB"
        )
        return Invalid(reason=InvalidReason.TOO_LARGE, detail=detail)
    scan = decode(record.value, kind, record.key)
    if not isinstance(scan, Scan):
        return scan
    return Received(
        scan,
        scan.site or site_header(record) or default_site,
        scan.scan_id or derived_scan_id(record.topic, record.partition, record.offset),
        scan_time_ms(scan, _record_ms(record)),
        record,
    )


def dead_letter(record: ConsumerRecord, why: Invalid) -> Message:
    value, record_ms = record.value, _record_ms(record)
    key = None if record.key is None else record.key[:MAX_KEY_BYTES]
    letter = DeadLetter(
        topic=record.topic,
        partition=record.partition,
        offset=record.offset,
        key=None if key is None else key.decode(errors="replace"),
        site=site_header(record),
        time=None if record_ms is None else datetime.fromtimestamp(record_ms / 1000, UTC),
        reason=why.reason,
        detail=why.detail,
        value_base64=None if value is None else b64encode(value[:MAX_RECORD_BYTES]).decode(),
        truncated=value is not None and len(value) > MAX_RECORD_BYTES,
    )
    return key or b"", letter.model_dump_json().encode()


def _record_ms(record: ConsumerRecord) -> int | None:
    """A producer can stamp a record with any number, and -1 means none."""
    return record.timestamp if 0 <= record.timestamp <= YEAR_2200_MS else None


def site_header(record: ConsumerRecord) -> str | None:
    for name, value in record.headers:
        if name == "site" and value:
            # One character over the limit is kept, so that a long name matches no real site.
            return str(value.decode(errors="replace")[: MAX_NAME_LENGTH + 1])
    return None
