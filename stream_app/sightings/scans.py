"""From one window's sightings to a scan."""

import heapq
from collections import Counter
from dataclasses import dataclass
from math import log10
from typing import Any, NamedTuple

from schemas import LabelledScan, Scan
from stream_app.records import DecodedRecord, DecodedSighting, Record
from stream_app.sightings.clocks import AGREEMENT_MS, MAX_LATENESS_MS
from stream_app.sightings.labels import has_jumped, mean_label
from stream_app.sightings.windows import grid_line_after, offset_of, time_of

MAX_RECEIVERS = 150
"""In a scan, which keeps the strongest. With the longest names it still fits in a dead letter."""
WEAKEST_DBM = -200.0
"""Far below what any receiver can hear. A weaker signal is a placeholder."""
MAX_CARRIED_MS = 60_000
"""The longest that a gateway usually takes between two reports of one tag."""


@dataclass(slots=True)
class MergedScan(DecodedRecord):
    """Its record holds the scan in Wayfix's own form, at the lowest of its sightings' offsets."""

    sightings: list[DecodedSighting]


class _Report(NamedTuple):
    """What a receiver last said of a tag."""

    sighting: DecodedSighting
    dbm: float
    gap_ms: int
    """Since the report before it, or 0 for the first."""


class ScanMaker:
    """Makes one tag's scans. Receivers that report in turn are each kept until their next turn."""

    __slots__ = "_reports", "_window_ms"

    def __init__(self, window_ms: int) -> None:
        self._window_ms = window_ms
        self._reports: dict[str, _Report] = {}

    def scan_of(self, sightings: list[DecodedSighting], counts: Counter[str]) -> MergedScan:
        first, last = sightings[0], sightings[-1]
        heard = self._reports_in(sightings, counts)
        # The grid's middle keeps a steady tag's positions exactly one window apart.
        middle_ms = grid_line_after(time_of(first), self._window_ms) - self._window_ms // 2
        time_ms = min(max(middle_ms, time_of(first)), time_of(last))
        if len(heard) <= 1 and last.record_ms and time_ms > last.record_ms + AGREEMENT_MS:
            time_ms = last.record_ms  # No other clock bears out this one, which is ahead.
        self._reports = {
            receiver: report
            for receiver, report in self._reports.items()
            if receiver not in heard
            and 0 <= time_ms - time_of(report.sighting) <= MAX_CARRIED_MS
            and not has_jumped(report.sighting, first)
        }
        reports = self._carried(time_ms, is_too_few=len(heard) <= 1) | heard
        self._reports = _strongest(self._reports | heard)
        signals = {receiver: report.dbm for receiver, report in _strongest(reports).items()}
        return _merged(sightings, signals or {first.receiver: None}, time_ms)

    def _reports_in(
        self, sightings: list[DecodedSighting], counts: Counter[str]
    ) -> dict[str, _Report]:
        """Repeats are averaged in milliwatts, since a fade lowers one far more than it lifts."""
        repeats: dict[str, list[Any]] = {}
        for one in sightings:
            if (dbm := one.rssi) is None or not WEAKEST_DBM < dbm < 0:
                counts["no_signal"] += 1
            elif sums := repeats.get(one.receiver):
                sums[0] += 10 ** (dbm / 10)
                sums[1] += 1
                sums[2] = one
            else:
                previous = self._reports.get(one.receiver)
                gap_ms = time_of(one) - time_of(previous.sighting) if previous else 0
                repeats[one.receiver] = [10 ** (dbm / 10), 1, one, gap_ms]
        counts["merged"] += sum(sums[1] for sums in repeats.values())
        return {
            receiver: _Report(last, round(1000 * log10(milliwatts / count)) / 100, gap_ms)
            for receiver, (milliwatts, count, last, gap_ms) in repeats.items()
        }

    def _carried(self, time_ms: int, *, is_too_few: bool) -> dict[str, _Report]:
        """Those not yet due again. A window that could not be located also takes overdue ones."""
        carried = {}
        for receiver, report in self._reports.items():
            age_ms, gap_ms = time_ms - time_of(report.sighting), report.gap_ms
            is_waiting = gap_ms > self._window_ms and age_ms <= gap_ms - self._window_ms / 4
            if is_waiting or (is_too_few and age_ms < MAX_LATENESS_MS / 2):
                carried[receiver] = report
        return carried


def _strongest(reports: dict[str, _Report]) -> dict[str, _Report]:
    if len(reports) <= MAX_RECEIVERS:
        return reports
    return dict(heapq.nlargest(MAX_RECEIVERS, reports.items(), key=lambda one: one[1].dbm))


def _merged(sightings: list[DecodedSighting], signals: dict[str, Any], time_ms: int) -> MergedScan:
    first = sightings[0]
    fields = {
        "device_id": first.device_id,
        "site": first.site or None,
        "scan_id": first.scan_id,
        "time": time_ms,
        "receivers": signals,
        "device_type": first.device_type,
        "meta": first.meta,
        "find3_family": first.find3_family,
    }
    if first.label is None:
        scan = Scan.model_validate(fields)
    else:
        label = mean_label([one.label for one in sightings if one.label])
        scan = LabelledScan.model_validate(fields | {"label": label})
    record = Record(
        scan.__pydantic_serializer__.to_json(scan, exclude_defaults=True),
        first.scan_id,
        time_ms=sightings[-1].record_ms,
        key=first.device_id.encode(),
        partition=first.partition,
        offset=min(map(offset_of, sightings)),
    )
    return MergedScan(scan, first.site, first.scan_id, time_ms, record, sightings)
