"""A record as the pipeline sees it, whatever transport brought it, and the scans in it."""

from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from schemas import Invalid, Label, LabelledSighting, Scan, Sighting, Skipped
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


@dataclass(slots=True, eq=False)
class DecodedSighting:
    """A sighting and what is needed of its record. Many are held, so it keeps neither whole."""

    device_id: str
    site: str
    scan_id: str
    time_ms: int | None
    receiver: str
    rssi: float | None
    label: Label | None
    device_type: str | None
    meta: dict[str, Any] | None
    find3_family: str | None
    record_ms: int | None
    partition: int
    offset: int

    def as_message(self) -> Message:
        """In Wayfix's own form, with the site, id and time that were settled."""
        optional = {
            "site": self.site,
            "scan_id": self.scan_id,
            "time": self.time_ms,
            "label": self.label and self.label.model_dump(exclude_none=True),
            "device_type": self.device_type,
            "meta": self.meta,
            "find3_family": self.find3_family,
        }
        fields = {"device_id": self.device_id, "receiver": self.receiver, "rssi": self.rssi}
        given = {name: value for name, value in optional.items() if value not in (None, "")}
        return self.device_id.encode(), to_json(fields | given)


def decode_record(
    record: Record, default_site: str, kind: type[Scan] = Scan
) -> list[DecodedRecord | DecodedSighting | Invalid | Skipped]:
    if record.problem:
        return [record.problem]
    decoded = decode(record.value, kind, record.key, record.id)
    if len(decoded) == 1:  # As nearly all are, and a comprehension costs a call.
        return [settled(decoded[0], record, default_site)]
    return [settled(one, record, default_site) for one in decoded]


def settled(
    one: Scan | Sighting | Invalid | Skipped, record: Record, default_site: str
) -> DecodedRecord | DecodedSighting | Invalid | Skipped:
    """With what it left open taken from its record."""
    # With a pydantic model, isinstance() is slow unless the class is exactly right.
    if type(one) is not Sighting and isinstance(one, Scan):
        site, scan_id = one.site or record.site or default_site, one.scan_id or record.id
        return DecodedRecord(one, site, scan_id, scan_time_ms(one, record.time_ms), record)
    if not isinstance(one, Sighting):
        return one
    return DecodedSighting(
        one.device_id,
        one.site or record.site or default_site,
        one.scan_id or record.id,
        scan_time_ms(one, record.time_ms),
        one.receiver,
        one.rssi,
        one.label if type(one) is LabelledSighting else None,
        one.device_type,
        one.meta,
        one.find3_family,
        record.time_ms,
        record.partition,
        record.offset,
    )


def message_of(
    scan: Scan | Sighting, site: str | None, changes: dict[str, Any] | None = None
) -> Message:
    """In Wayfix's own form. `site` is for a scan that names none."""
    fields = scan.model_dump(exclude_none=True) | (changes or {})
    if type(scan) is not Scan and isinstance(scan, Sighting):
        fields["rssi"] = scan.rssi  # Even if it is null.
    if site and not scan.site:
        fields["site"] = site
    return scan.device_id.encode(), to_json(fields)
