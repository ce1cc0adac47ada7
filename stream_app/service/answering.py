"""One batch's work, off the event loop: records in, positions and dead letters out."""

import logging
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from aiokafka import ConsumerRecord, TopicPartition
from pydantic_core import to_json

from schemas import Invalid, InvalidReason
from stream_app.engine.engine import Engine, Fixes
from stream_app.engine.positions import PositionFields, answer
from stream_app.service import metrics
from stream_app.service.kafka import Message
from stream_app.service.records import Received, dead_letter, receive
from stream_app.service.waiting_room import WaitingRoom
from stream_app.settings import Settings

log = logging.getLogger(__name__)

Records = Mapping[TopicPartition, list[ConsumerRecord]]


@dataclass
class Outputs:
    positions: list[Message] = field(default_factory=list)
    dead_letters: list[Message] = field(default_factory=list)
    record_times_ms: list[int] = field(default_factory=list)
    offsets: dict[TopicPartition, int] = field(default_factory=dict)
    """What may be committed once these outputs, and all earlier ones, are acknowledged."""

    def refuse(self, record: ConsumerRecord, why: Invalid, site: str = metrics.NO_SITE) -> None:
        self.dead_letters.append(dead_letter(record, why))
        outcome = "failed" if why.reason is InvalidReason.INFERENCE else "invalid"
        metrics.SCANS.labels(site, outcome).inc()
        metrics.DEAD_LETTERS.labels(why.reason).inc()


class Answerer:
    def __init__(self, settings: Settings) -> None:
        self._default_site = settings.default_site
        self._waiting = WaitingRoom(settings)
        self._read_to: dict[TopicPartition, int] = {}

    def answer(self, records: Records, engines: Mapping[str, Engine]) -> Outputs:
        outputs = Outputs()
        scans = self._waiting.admit(self._decode(records, outputs), engines, time.monotonic())
        self._read_to |= {partition: part[-1].offset + 1 for partition, part in records.items()}
        outputs.offsets = self._read_to | self._waiting.first_offsets
        if not scans:
            return outputs
        with metrics.STAGE_DURATION.labels("locate").time():
            positions = _locate_by_site(scans, engines)
        with metrics.STAGE_DURATION.labels("encode").time():
            for scan, position in zip(scans, positions, strict=True):
                if isinstance(position, dict):
                    outputs.positions.append((scan.scan.device_id.encode(), to_json(position)))
                else:
                    site = scan.site if scan.site in engines else metrics.NO_SITE
                    outputs.refuse(scan.record, position, site)
            outputs.record_times_ms = [scan.record.timestamp for scan in scans]
        return outputs

    def forget_partitions(self) -> None:
        self._waiting.clear()
        self._read_to.clear()

    def _decode(self, records: Records, outputs: Outputs) -> list[Received]:
        scans: list[Received] = []
        if not records:
            return scans
        metrics.BATCH_SIZE.observe(sum(map(len, records.values())))
        with metrics.STAGE_DURATION.labels("decode").time():
            for part in records.values():
                for record in part:
                    scan = receive(record, self._default_site)
                    if isinstance(scan, Received):
                        scans.append(scan)
                    else:
                        outputs.refuse(record, scan)
        return scans


def _locate_by_site(
    scans: list[Received], engines: Mapping[str, Engine]
) -> list[PositionFields | Invalid]:
    by_site = defaultdict(list)
    for scan in scans:
        by_site[scan.site].append(scan)
    answers = {site: iter(_locate(site, part, engines.get(site))) for site, part in by_site.items()}
    return [next(answers[scan.site]) for scan in scans]


def _locate(
    site: str, scans: list[Received], engine: Engine | None
) -> list[PositionFields | Invalid]:
    if engine is None:
        detail = f"this worker has no model for site {site!r}"
        return [Invalid(reason=InvalidReason.UNKNOWN_SITE, detail=detail)] * len(scans)
    try:
        positions, fixes = answer(engine, scans)
    except Exception as error:
        if (half := len(scans) // 2) > 0:
            return _locate(site, scans[:half], engine) + _locate(site, scans[half:], engine)
        log.debug("Version %s failed on a scan.", engine.version, exc_info=True)
        detail = f"version {engine.version} raised {type(error).__name__}"
        return [Invalid(reason=InvalidReason.INFERENCE, detail=detail)]
    _observe(site, fixes)
    return [*positions]


def _observe(site: str, fixes: Fixes) -> None:
    located = int(fixes.located.sum())
    metrics.SCANS.labels(site, "located").inc(located)
    metrics.SCANS.labels(site, "no_fix").inc(len(fixes.located) - located)
    metrics.ACCURACY_RADIUS.observe(fixes.radius_m[fixes.located], site)
    heard = fixes.heard > 0
    metrics.KNOWN_ACCESS_POINTS.observe(fixes.known[heard] / fixes.heard[heard], site)
