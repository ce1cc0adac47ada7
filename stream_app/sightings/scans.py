"""From one window's sightings to a scan."""

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass
from math import log10
from operator import itemgetter
from typing import Any, NamedTuple

from schemas import LabelledScan, Scan
from schemas.scan import MAX_NAME_LENGTH
from stream_app.engine.inputs.readings import SILENT_DBM
from stream_app.records import DecodedRecord, DecodedSighting, Record
from stream_app.sightings.clocks import AGREEMENT_MS
from stream_app.sightings.labels import has_jumped, mean_label
from stream_app.sightings.windows import BURST_LENGTH, grid_line_after, offset_of, time_of

MAX_RECEIVERS = 150
"""In a scan, which keeps the strongest. With the longest names it still fits in a dead letter."""
FEWEST_IN_BURST = 3
"""Receivers. Two may report at the same moment by chance."""
RECENT_MS = 5000
"""A walker is then still within a position's usual radius of where a reading was taken."""
MAX_CARRIED_MS = 60_000
"""The longest that a gateway usually takes between two reports of one tag."""


@dataclass(slots=True)
class MergedScan(DecodedRecord):
    """Its record holds the scan in Wayfix's own form, at the lowest of its sightings' offsets."""

    sightings: list[DecodedSighting]


class _Turn(NamedTuple):
    """What a receiver last said of a tag."""

    time_ms: int
    dbm: float
    longest_gap_ms: int
    """Between its reports, or 0 after its first."""


class ScanMaker:
    """Makes one tag's scans. Receivers that report in turn are each kept until their next turn."""

    __slots__ = "_heard", "_last", "_time_ms", "_turns", "_window_ms"

    def __init__(self, window_ms: int) -> None:
        self._window_ms = window_ms
        self._turns: dict[str, _Turn] = {}
        # Of the window before.
        self._heard: dict[str, float] = {}
        self._last: DecodedSighting | None = None
        self._time_ms = 0

    def scan_of(self, sightings: list[DecodedSighting], counts: Counter[str]) -> MergedScan:
        first, last = sightings[0], sightings[-1]
        signals = heard = _strongest(_mean_signals(sightings, counts))
        # The grid's middle keeps a steady tag's positions exactly one window apart.
        middle_ms = grid_line_after(time_of(first), self._window_ms) - self._window_ms // 2
        time_ms = min(max(middle_ms, time_of(first)), time_of(last))
        if len(heard) <= 1 and last.record_ms and time_ms > last.record_ms + AGREEMENT_MS:
            time_ms = last.record_ms  # No other clock bears out this one, which is ahead.
        if (
            self._last is None
            or self._is_complete(heard, time_of(last) - time_of(first))
            or has_jumped(self._last, first)
        ):
            self._turns = {}
        else:
            signals = _strongest(self._carried(heard, time_ms) | heard)
        self._heard, self._last, self._time_ms = heard, last, time_ms
        return _merged(sightings, signals or {first.receiver: None}, time_ms)

    def _is_complete(self, heard: dict[str, float], span_ms: int) -> bool:
        """Whether its receivers report together, so that any other has not heard the tag."""
        if len(heard) >= FEWEST_IN_BURST and span_ms <= BURST_LENGTH * self._window_ms:
            return True
        return len(heard) > 1 and 2 * len(heard.keys() & self._heard.keys()) > len(heard)

    def _carried(self, heard: dict[str, float], time_ms: int) -> dict[str, float]:
        """Of those not yet due again. A window that could not be located also takes recent ones."""
        turns = self._turns
        for receiver, dbm in self._heard.items():
            turn = turns.get(receiver)
            gap_ms = max(turn.longest_gap_ms, self._time_ms - turn.time_ms) if turn else 0
            turns[receiver] = _Turn(self._time_ms, dbm, gap_ms)
        kept = [one for one in turns.items() if 0 <= time_ms - one[1].time_ms <= MAX_CARRIED_MS]
        self._turns = dict(kept[-MAX_RECEIVERS:])
        recent_ms = RECENT_MS if len(heard) <= 1 else 0
        return {
            receiver: turn.dbm
            for receiver, turn in self._turns.items()
            if time_ms - turn.time_ms < max(recent_ms, turn.longest_gap_ms - self._window_ms / 8)
        }


def _mean_signals(sightings: list[DecodedSighting], counts: Counter[str]) -> dict[str, float]:
    """Repeats are averaged in milliwatts, since a fade lowers one far more than it lifts."""
    usable = [
        (one.receiver, dbm) for one in sightings if (dbm := one.rssi) and SILENT_DBM < dbm < 0
    ]
    counts["merged"] += len(usable)
    if len(usable) < len(sightings):
        counts["no_signal"] += len(sightings) - len(usable)
    if len(signals := dict(usable)) == len(usable):
        return signals
    milliwatts = defaultdict[str, list[float]](list)
    for receiver, dbm in usable:
        milliwatts[receiver].append(10 ** (dbm / 10))
    return {
        receiver: round(1000 * log10(sum(powers) / len(powers))) / 100
        for receiver, powers in milliwatts.items()
    }


def _strongest(signals: dict[str, float]) -> dict[str, float]:
    if len(signals) <= MAX_RECEIVERS:
        return signals
    return dict(heapq.nlargest(MAX_RECEIVERS, signals.items(), key=itemgetter(1)))


def _merged(sightings: list[DecodedSighting], signals: dict[str, Any], time_ms: int) -> MergedScan:
    first = sightings[0]
    fields = {
        "device_id": first.device_id,
        # A record's header may name a site that is too long for any scan.
        "site": first.site if 0 < len(first.site) <= MAX_NAME_LENGTH else None,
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
        site=first.site or None,
        time_ms=sightings[-1].record_ms,
        key=first.device_id.encode(),
        partition=first.partition,
        offset=min(map(offset_of, sightings)),
    )
    return MergedScan(scan, first.site, first.scan_id, time_ms, record, sightings)
