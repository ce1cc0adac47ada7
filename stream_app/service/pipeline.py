"""One batch's work, off the event loop: records in, positions and dead letters out."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from aiokafka import ConsumerRecord, TopicPartition

from schemas import Invalid, InvalidReason
from stream_app.engine.positions import ENCODER, PositionFields, in_format
from stream_app.kafka.clients import Message
from stream_app.kafka.records import Received, dead_letter, receive
from stream_app.service import metrics
from stream_app.service.admission import Admission
from stream_app.service.sites import ServedSite
from stream_app.settings import Settings

log = logging.getLogger(__name__)

Records = Mapping[TopicPartition, list[ConsumerRecord]]


@dataclass
class Outputs:
    positions: list[Message] = field(default_factory=list)
    dead_letters: list[Message] = field(default_factory=list)
    record_times_ms: list[int] = field(default_factory=list)
    refusals: Counter[tuple[str, InvalidReason]] = field(default_factory=Counter)
    offsets: dict[TopicPartition, int] = field(default_factory=dict)
    """What may be committed once these outputs, and all earlier ones, are acknowledged."""

    def refuse(self, record: ConsumerRecord, why: Invalid, site: str = metrics.NO_SITE) -> None:
        self.dead_letters.append(dead_letter(record, why))
        self.refusals[site, why.reason] += 1


class Answerer:
    def __init__(self, settings: Settings) -> None:
        self._default_site = settings.default_site
        self._format = settings.output_format
        self._waiting = Admission(settings)
        self._read_to: dict[TopicPartition, int] = {}

    def answer(self, records: Records, sites: Mapping[str, ServedSite]) -> Outputs:
        outputs = Outputs()
        scans = self._waiting.admit(self._decode(records, outputs), sites, time.monotonic())
        self._read_to |= {partition: part[-1].offset + 1 for partition, part in records.items()}
        outputs.offsets = self._read_to | self._waiting.first_offsets
        if scans:
            with metrics.STAGE_DURATION.labels("locate").time():
                positions = _locate_by_site(scans, sites)
            with metrics.STAGE_DURATION.labels("encode").time():
                self._encode(scans, positions, sites, outputs)
        for (name, reason), count in outputs.refusals.items():
            metrics.DEAD_LETTERS.labels(reason).inc(count)
            if reason is not InvalidReason.NO_FIX:  # Its site has counted it.
                outcome = "failed" if reason is InvalidReason.INFERENCE else "invalid"
                metrics.SCANS.labels(name, outcome).inc(count)
        for site in sites.values():
            site.do_chores()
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
                    elif isinstance(scan, Invalid):
                        outputs.refuse(record, scan)
                    else:
                        metrics.SCANS.labels(metrics.NO_SITE, "skipped").inc()
        return scans

    def _encode(
        self,
        scans: list[Received],
        positions: list[PositionFields | Invalid],
        sites: Mapping[str, ServedSite],
        outputs: Outputs,
    ) -> None:
        for scan, event in zip(scans, in_format(positions, self._format), strict=True):
            if isinstance(event, dict):
                outputs.positions.append((scan.scan.device_id.encode(), ENCODER.encode(event)))
            else:
                site = scan.site if scan.site in sites else metrics.NO_SITE
                outputs.refuse(scan.record, event, site)
        outputs.record_times_ms = [scan.record.timestamp for scan in scans]


def _locate_by_site(
    scans: list[Received], sites: Mapping[str, ServedSite]
) -> list[PositionFields | Invalid]:
    by_site = defaultdict(list)
    for scan in scans:
        by_site[scan.site].append(scan)
    answers = {name: iter(_locate(name, part, sites.get(name))) for name, part in by_site.items()}
    return [next(answers[scan.site]) for scan in scans]


def _locate(
    name: str, scans: list[Received], site: ServedSite | None
) -> Sequence[PositionFields | Invalid]:
    if site is None:
        detail = f"this worker has no model for site {name!r}"
        return [Invalid(reason=InvalidReason.UNKNOWN_SITE, detail=detail)] * len(scans)
    try:
        return site.answer(scans)
    except Exception as error:
        log.debug("Version %s failed on a batch.", site.engine.version, exc_info=True)
        detail = f"version {site.engine.version} raised {type(error).__name__}"
    # Outside the handler, whose traceback would hold on to the memory that ran out.
    if (half := len(scans) // 2) > 0:
        return [*_locate(name, scans[:half], site), *_locate(name, scans[half:], site)]
    site.engine.check()  # If the fault is the worker's own, it stops before it blames every scan.
    return [Invalid(reason=InvalidReason.INFERENCE, detail=detail)]
