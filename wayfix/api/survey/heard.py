"""What has lately been heard on the scans topic: which devices, and one device's scans."""

import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from schemas import Scan
from schemas.scan import BLUETOOTH_NOT_HEARD, NOT_HEARD
from schemas.times import moment_ms
from stream_app.records import DecodedRecord, Record, decode_record

LOOK_BACK_MS = 10 * 60_000
"""A device is offered if it was heard this lately, and its scans since then set its clock."""
MOST_DEVICES = 100_000
"""That are remembered, the latest first."""
MOST_LISTED = 100
"""More would not be read on a phone: the rest are found by their ids."""
MOST_HELD_BYTES = 64 * 1024 * 1024
"""Of one device's scans: over two hours of a phone's in a shopping mall."""
MOST_HELD_SCANS = 20_000
"""Of one device: over two hours at two a second."""
STAMP_TOLERANCE_MS = 6000
"""The API stamps a record before Kafka has it, and waits at most 5 s for that."""


class Arrivals(NamedTuple):
    """Records, which reached Kafka between two times by the server's clock."""

    records: Sequence[Record]
    after_ms: int
    before_ms: int

    def time_of(self, record: Record) -> int:
        """A device that writes straight to Kafka stamps its records by its own clock."""
        stamp_ms = record.time_ms or 0
        is_possible = self.after_ms - STAMP_TOLERANCE_MS <= stamp_ms <= self.before_ms
        return stamp_ms if is_possible else self.before_ms


class Listener(ABC):
    may_skip = False
    """Whether the latest records are enough, where a busy topic has too many to decode."""

    def __init__(self, default_site: str) -> None:
        self._default_site = default_site

    @abstractmethod
    def take(self, arrivals: Arrivals) -> None: ...

    def _scans_in(self, record: Record) -> Iterator[DecodedRecord]:
        found = decode_record(record, self._default_site)
        return (one for one in found if isinstance(one, DecodedRecord))


class HeardDevice(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    device_id: str
    site: str
    """The one that its scans go to."""
    last_heard_ms: int
    access_points: int
    """In its latest scan."""


class HeardDevices(Listener):
    may_skip = True

    def __init__(self, default_site: str) -> None:
        super().__init__(default_site)
        self._latest: dict[str, tuple[int, str, int]] = {}

    def take(self, arrivals: Arrivals) -> None:
        for record in arrivals.records:
            for one in self._scans_in(record):
                heard = arrivals.time_of(record), one.site, len(_readings_of(one.scan))
                device_id = one.scan.device_id
                self._latest[device_id] = max(heard, self._latest.pop(device_id, heard))
        for device_id in [*islice(self._latest, max(0, len(self._latest) - MOST_DEVICES))]:
            del self._latest[device_id]

    def since(self, time_ms: int, part: str) -> list[HeardDevice]:
        """Those with this part in their ids, the latest first."""
        found = [
            (heard, device_id)
            for device_id, heard in self._latest.items()
            if heard[0] >= time_ms and part.casefold() in device_id.casefold()
        ]
        return [
            HeardDevice(device_id=device_id, site=site, last_heard_ms=at_ms, access_points=count)
            for (at_ms, site, count), device_id in sorted(found, reverse=True)[:MOST_LISTED]
        ]


class HeardScan(NamedTuple):
    arrived_ms: int
    own_ms: int
    """By the device's clock: when it scanned, or when it sent a scan that gives its age."""
    age_ms: int
    access_points: int
    readings_hash: int
    as_json: bytes
    """A tenth of the size of the scan itself."""


class DeviceScans(Listener):
    def __init__(self, default_site: str, device_id: str) -> None:
        super().__init__(default_site)
        self.scans: deque[HeardScan] = deque()
        self._device_id, self._held_bytes = device_id, 0
        self._words = [word.encode() for word in re.findall(r"[a-z0-9]+", device_id.lower())]

    def take(self, arrivals: Arrivals) -> None:
        for record in filter(self._may_be_own, arrivals.records):
            for one in self._scans_in(record):
                if one.scan.device_id == self._device_id:
                    self.scans.append(_heard(one.scan, record, arrivals.time_of(record)))
                    self._held_bytes += len(self.scans[-1].as_json)
        while self._held_bytes > MOST_HELD_BYTES or len(self.scans) > MOST_HELD_SCANS:
            self._held_bytes -= len(self.scans.popleft().as_json)

    def _may_be_own(self, record: Record) -> bool:
        """On a busy topic, decoding every other device's scans would take a whole core."""
        text = ((record.key or b"") + (record.value or b"")).lower()
        return all(word in text for word in self._words)


def _heard(scan: Scan, record: Record, arrived_ms: int) -> HeardScan:
    own_ms = record.time_ms or arrived_ms
    if scan.time is not None and scan.age_ms is None:
        own_ms = moment_ms(scan.time, None) or own_ms
    readings = _readings_of(scan)
    as_json = scan.model_dump_json(exclude_none=True, exclude={"meta"}).encode()
    age_ms = round(scan.age_ms or 0)
    return HeardScan(arrived_ms, own_ms, age_ms, len(readings), hash(readings), as_json)


def _readings_of(scan: Scan) -> frozenset[tuple[str, float]]:
    unheard = {NOT_HEARD, BLUETOOTH_NOT_HEARD}
    signals = scan.signals().items()
    return frozenset((name, dbm) for name, dbm in signals if dbm and dbm not in unheard)
