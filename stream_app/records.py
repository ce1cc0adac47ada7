"""A record as the pipeline sees it, whatever transport brought it, and the scans in it."""

from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from schemas import Invalid, Scan, Skipped
from schemas.decoding import decode
from schemas.times import scan_time_ms
from stream_app.engine.inputs.queries import Query

Message = tuple[bytes, bytes]
"""A key and a value, to be published."""


@dataclass(slots=True)
class Record:
    """One event's bytes, and what its transport knows of it."""

    value: bytes | None
    id: str
    """With the site and the time, this stands in for what the scan itself does not say."""
    site: str | None = None
    time_ms: int | None = None
    key: bytes | None = None
    partition: int = 0
    """A device's records in one partition are answered in the order of their offsets."""
    offset: int = 0
    problem: Invalid | None = None
    """Why the transport could not read it."""


@dataclass(slots=True)
class DecodedRecord(Query):
    record: Record


def decode_record(
    record: Record, default_site: str, kind: type[Scan] = Scan
) -> list[DecodedRecord | Invalid | Skipped]:
    if record.problem:
        return [record.problem]
    return [
        with_record(scan, record, default_site) if isinstance(scan, Scan) else scan
        for scan in decode(record.value, kind, record.key, record.id)
    ]


def with_record(scan: Scan, record: Record, default_site: str) -> DecodedRecord:
    site, scan_id = scan.site or record.site or default_site, scan.scan_id or record.id
    return DecodedRecord(scan, site, scan_id, scan_time_ms(scan, record.time_ms), record)


def message_of(scan: Scan, site: str | None, settled: dict[str, Any] | None = None) -> Message:
    """In Wayfix's own form. `site` is for a scan that names none."""
    fields = scan.model_dump(exclude_none=True) | (settled or {})
    if site and not scan.site:
        fields["site"] = site
    return scan.device_id.encode(), to_json(fields)
