"""A record as the pipeline sees it, whatever transport brought it, and the scans in it."""

from dataclasses import dataclass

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
    decoded: list[DecodedRecord | Invalid | Skipped] = []
    for scan in decode(record.value, kind, record.key, record.id):
        if isinstance(scan, Scan):
            site, scan_id = scan.site or record.site or default_site, scan.scan_id or record.id
            time_ms = scan_time_ms(scan, record.time_ms)
            decoded.append(DecodedRecord(scan, site, scan_id, time_ms, record))
        else:
            decoded.append(scan)
    return decoded
