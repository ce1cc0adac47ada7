"""Lately heard on the scans topic: which devices and anchors, and one device's scans."""

import heapq
import re
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from itertools import compress, islice
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from schemas import Scan
from schemas.times import moment_ms
from stream_app.records import DecodedRecord, DecodedSighting, Record, decode_record
from stream_app.settings import Settings
from stream_app.sightings import MergedScan, Merger
from wayfix.api.survey.anchors import AnchorHearings
from wayfix.api.survey.readings import AnchorKind, ScanReadings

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
_BETWEEN_WORDS = rb"(?:\\u[0-9a-f]{4}|\\[bfnrt]|[^a-z0-9])*+"
"""Anything but letters and digits, even as JSON escapes it."""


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

    def __init__(self, settings: Settings) -> None:
        self._default_site, self._merger = settings.default_site, Merger(settings.sighting_window_s)
        self._partitions: set[int] = set()

    def take(self, arrivals: Arrivals) -> None:
        for record in self._worth_decoding(arrivals.records):
            arrived_ms = arrivals.time_of(record)
            for one in decode_record(record, self._default_site):
                if isinstance(one, DecodedRecord) and self._wants(one.scan.device_id):
                    self._note(one, arrived_ms)
                elif isinstance(one, DecodedSighting) and self._wants(one.device_id):
                    one.record_ms = arrived_ms
                    self._partitions.add(one.partition)
                    self._note_merged(self._merger.merge([one], arrived_ms / 1000))
        for partition in self._partitions:  # It commits nothing, so only memory counts.
            self._note_merged(self._merger.keep_to_limits(0, partition))
        self._keep_to_limits()

    def close_quiet(self, read_through_ms: int) -> None:
        """Makes scans of the last sightings of tags that had gone quiet by then."""
        for partition in self._partitions:
            self._note_merged(self._merger.close_quiet(read_through_ms / 1000, partition))

    def _note_merged(self, scans: Iterable[DecodedRecord]) -> None:
        for one in scans:  # Its record's time is the arrival of its last sighting.
            self._note(one, one.record.time_ms or 0)

    def _worth_decoding(self, records: Sequence[Record]) -> Iterable[Record]:
        return records

    def _wants(self, _device_id: str, /) -> bool:
        return True

    @abstractmethod
    def _note(self, one: DecodedRecord, arrived_ms: int) -> None: ...

    @abstractmethod
    def _keep_to_limits(self) -> None: ...


class HeardDevice(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    device_id: str
    site: str
    """The one that its scans go to."""
    last_heard_ms: int
    access_points: int
    """The readings in its latest scan."""
    kind: AnchorKind
    """What most of those are from."""


class HeardDevices(Listener):
    may_skip = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.anchors = AnchorHearings()
        self._latest: dict[tuple[str, str], tuple[int, int, AnchorKind]] = {}
        """By site and id: when each was last heard, its count of readings, and their kind."""

    def _note(self, one: DecodedRecord, arrived_ms: int) -> None:
        readings, key = ScanReadings.of(one.scan), (one.site, one.scan.device_id)
        heard = arrived_ms, readings.count, readings.kind
        self._latest[key] = max(heard, self._latest.pop(key, heard))
        self.anchors.note(one.site, arrived_ms, readings)

    def _keep_to_limits(self) -> None:
        for key in [*islice(self._latest, max(0, len(self._latest) - MOST_DEVICES))]:
            del self._latest[key]
        self.anchors.keep_to_limit()

    def since(self, time_ms: int, part: str, first_site: str | None = None) -> list[HeardDevice]:
        """Those with this part in their ids: that site's before the rest, and the latest first."""
        found = (
            (site == first_site, heard, site, device_id)
            for (site, device_id), heard in self._latest.items()
            if heard[0] >= time_ms and part.casefold() in device_id.casefold()
        )
        return [
            HeardDevice(device_id=id_, site=site, last_heard_ms=at, access_points=count, kind=kind)
            for _, (at, count, kind), site, id_ in heapq.nlargest(MOST_LISTED, found)
        ]

    def counts_since(self, time_ms: int) -> Counter[str]:
        """Of devices, by site."""
        return Counter(site for (site, _), heard in self._latest.items() if heard[0] >= time_ms)


class HeardScan(NamedTuple):
    arrived_ms: int
    own_ms: int
    """By the device's clock: when it scanned, or when it sent a scan that gives its age."""
    age_ms: int
    site: str
    access_points: int
    kind: AnchorKind
    readings_hash: int
    as_json: bytes
    """A tenth of the size of the scan itself."""

    def readings(self) -> ScanReadings:
        return ScanReadings.of(Scan.model_validate_json(self.as_json))


class DeviceScans(Listener):
    def __init__(self, settings: Settings, device_id: str) -> None:
        super().__init__(settings)
        self.scans: deque[HeardScan] = deque()
        self._device_id, self._held_bytes = device_id, 0
        words = re.findall(rb"[a-z0-9]+", device_id.encode().lower())
        self._mention = re.compile(_BETWEEN_WORDS.join(words) + rb"(?![a-z0-9])")

    def _worth_decoding(self, records: Sequence[Record]) -> Iterable[Record]:
        """On a busy topic, decoding every other device's records would take a whole core."""
        search = self._mention.search
        texts = (b"%b %b" % (one.key or b"", one.value or b"") for one in records)
        return compress(records, (search(text.lower()) for text in texts))

    def _wants(self, device_id: str, /) -> bool:
        return device_id == self._device_id

    def _note(self, one: DecodedRecord, arrived_ms: int) -> None:
        self.scans.append(_heard(one, arrived_ms))
        self._held_bytes += len(self.scans[-1].as_json)

    def _keep_to_limits(self) -> None:
        while self._held_bytes > MOST_HELD_BYTES or len(self.scans) > MOST_HELD_SCANS:
            self._held_bytes -= len(self.scans.popleft().as_json)


def _heard(one: DecodedRecord, arrived_ms: int) -> HeardScan:
    scan, own_ms = one.scan, one.record.time_ms or arrived_ms
    age_ms = round(scan.age_ms or 0)
    if isinstance(one, MergedScan):
        # It was complete only at its window's end, which must not be taken for a slow clock.
        own_ms = one.sightings[-1].time_ms or own_ms
        age_ms = own_ms - (one.time_ms or own_ms)
    elif scan.time is not None and scan.age_ms is None:
        own_ms = moment_ms(scan.time, None) or own_ms
    readings = ScanReadings.of(scan)
    as_json = scan.model_dump_json(exclude_none=True, exclude={"meta"}).encode()
    summary = readings.count, readings.kind, readings.digest()
    return HeardScan(arrived_ms, own_ms, age_ms, one.site, *summary, as_json)
