"""A scan's way through a worker, in order: decode, merge, admit, locate, track, encode.

It knows no transport. `worker` gives it Kafka's records, and sends on what it gives back.
"""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

from schemas import Invalid, InvalidReason
from stream_app.engine.positions import ENCODER, in_format
from stream_app.records import DecodedRecord, DecodedSighting, Message, Record, decode_record
from stream_app.service import metrics
from stream_app.service.admission import Admission
from stream_app.service.answering import Answer, answer_by_site
from stream_app.service.merging import Merging
from stream_app.service.observer import Observer
from stream_app.service.sites import ServedSite
from stream_app.settings import Settings
from stream_app.sightings import MergedScan

EXPIRE_EVERY_S = 10
"""Between visits to every site's tracks, so that a site with no scans forgets its devices too."""

_DECODING, _MERGING, _LOCATING, _ENCODING = map(
    metrics.STAGE_DURATION.labels, ("decode", "merge", "locate", "encode")
)


@dataclass
class Outputs:
    positions: list[Message] = field(default_factory=list)
    refused: list[tuple[Record, Invalid]] = field(default_factory=list)
    record_times_ms: list[int | None] = field(default_factory=list)
    """For measuring latency. Merged scans are left out, since they wait on purpose."""
    site_count: int = 0
    """Of the loaded sites that had scans."""
    refusal_counts: Counter[tuple[str, InvalidReason]] = field(default_factory=Counter)
    _letters: set[tuple[int, InvalidReason]] = field(default_factory=set)

    def refuse(self, record: Record, why: Invalid, site: str = metrics.NO_SITE) -> None:
        """A dead letter holds the whole record, so one will do for all of its scans."""
        if (id(record), why.reason) not in self._letters:
            self._letters.add((id(record), why.reason))
            self.refused.append((record, why))
            self.refusal_counts[site, why.reason] += 1


class Pipeline:
    def __init__(self, settings: Settings) -> None:
        self.merging = Merging(settings.sighting_window_s)
        self.admission = Admission(settings)
        self._default_site = settings.default_site
        self._format = settings.output_format
        self._observer = Observer()
        self._expire_at = 0.0

    def process(
        self,
        records: Sequence[Record],
        sites: Mapping[str, ServedSite],
        read_through_s: Mapping[int, float] | None = None,
    ) -> Outputs:
        """Call it with no records too, from time to time, so that waiting scans move on."""
        outputs = Outputs()
        # 1. Decode: a record becomes scans or a sighting, or is refused.
        decoded = self._decode(records, outputs) if records else []
        # 2. Merge: sightings are held until their tag's window closes, and become one scan.
        with _MERGING.time() if decoded else nullcontext():
            scans = self.merging.merge(decoded, read_through_s or {})
        # 3. Admit: scans for a site with no model yet are held, and others are let go on.
        scans = self.admission.admit(scans, sites, time.monotonic())
        if scans:
            # 4 and 5. Locate and track, with each site's own model and tracks.
            with _LOCATING.time():
                answers = answer_by_site(scans, sites, self._observer)
            outputs.site_count = sum(site in sites for site in {scan.site for scan in scans})
            # 6. Encode: an answer becomes a message, or is refused.
            with _ENCODING.time():
                self._encode(scans, answers, sites, outputs)
        metrics.count_refusals(outputs.refusal_counts)
        self._run_timers(sites)
        return outputs

    def flush(self) -> None:
        """Brings drift, the samples and the metrics up to date, as before a worker stops."""
        self._observer.show_due(math.inf)

    def _run_timers(self, sites: Mapping[str, ServedSite]) -> None:
        self._observer.show_due(now_s := time.monotonic())
        if now_s >= self._expire_at:
            self._expire_at = now_s + EXPIRE_EVERY_S
            for site in sites.values():
                if site.tracker:
                    site.tracker.tracks.expire(now_s)

    def _decode(
        self, records: Sequence[Record], outputs: Outputs
    ) -> list[DecodedRecord | DecodedSighting]:
        decoded: list[DecodedRecord | DecodedSighting] = []
        metrics.BATCH_SIZE.observe(len(records))
        firsts = {record.partition: record for record in reversed(records)}
        is_rereading = any(map(self.merging.was_answered, firsts.values()))
        with _DECODING.time():
            for record in records:
                for one in decode_record(record, self._default_site):
                    if type(one) is DecodedSighting:
                        decoded.append(one)
                    elif is_rereading and self.merging.was_answered(record):
                        continue
                    elif isinstance(one, DecodedRecord):
                        decoded.append(one)
                    elif isinstance(one, Invalid):
                        outputs.refuse(record, one)
                    else:
                        metrics.SCANS.labels(metrics.NO_SITE, "skipped").inc()
        return decoded

    def _encode(
        self,
        scans: list[DecodedRecord],
        answers: list[Answer],
        sites: Mapping[str, ServedSite],
        outputs: Outputs,
    ) -> None:
        encode, positions = ENCODER.encode, outputs.positions
        for scan, event in zip(scans, in_format(answers, self._format), strict=True):
            if type(event) is not Invalid:
                positions.append((scan.scan.device_id.encode(), encode(event)))
            else:
                site = scan.site if scan.site in sites else metrics.NO_SITE
                outputs.refuse(scan.record, event, site)
        outputs.record_times_ms = [
            scan.record.time_ms for scan in scans if type(scan) is not MergedScan
        ]
