"""The scans that the engine is asked about, one by one and as a batch's arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np

from schemas import Scan
from schemas.scan import NOTHING_SAID, Motion
from stream_app.engine.arrays import Doubles
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.readings import Readings


@dataclass(slots=True)
class Query:
    """A scan, with what it left open settled from its record or its row."""

    scan: Scan
    site: str
    scan_id: str
    time_ms: int | None


@dataclass(frozen=True)
class QueryBatch:
    """One query or more, for one model."""

    queries: Sequence[Query]
    scans: list[Scan]
    device_ids: Sequence[str]
    motions: Sequence[Motion | None]
    metas: Sequence[dict[str, Any] | None]
    readings: Readings
    time_ms: Doubles
    dropped_readings: int
    """Those with no address or no value, and repeats."""

    @classmethod
    def of(cls, queries: Sequence[Query], access_points: AccessPoints) -> Self:
        scans = [query.scan for query in queries]
        # One pass, since a large batch's scans do not stay in the processor's cache.
        rows = [
            (one.signals(), one.reading_ages_ms, one.ranges, one.device_id, one.motion, one.meta)
            for one in scans
        ]
        signals, ages_ms, ranges, device_ids, motions, metas = zip(*rows, strict=True)
        readings = access_points.encode(signals, ages_ms, ranges)
        time_ms = np.array([query.time_ms for query in queries], np.float64)
        dropped = sum(map(len, chain(signals, filter(None, ranges)))) - len(readings.dbm)
        if readings.ranges:
            dropped -= len(readings.ranges.metres)
        return cls(queries, scans, device_ids, motions, metas, readings, time_ms, dropped)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(
            [query for part in parts for query in part.queries],
            [scan for part in parts for scan in part.scans],
            [device for part in parts for device in part.device_ids],
            [motion for part in parts for motion in part.motions],
            [meta for part in parts for meta in part.metas],
            Readings.joined([part.readings for part in parts]),
            np.concatenate([part.time_ms for part in parts]),
            sum(part.dropped_readings for part in parts),
        )


def motion_of(motions: Sequence[Motion | None]) -> Doubles:
    """A row for each scan, as `Motion.metres` gives it."""
    if not any(motions):
        return np.full((len(motions), 3), np.nan)
    rows = [motion.metres() if motion else NOTHING_SAID for motion in motions]
    return np.fromiter(chain.from_iterable(rows), np.float64).reshape(-1, 3)
