"""Counting what a version makes of live scans, and which access points have changed."""

from collections import Counter
from itertools import chain
from typing import Protocol

import numpy as np

from schemas import Scan
from schemas.addresses import canonical_name
from stream_app.engine.arrays import Arrays, Doubles, Floats, Ints
from stream_app.engine.drift.coverage import (
    RANGE_PEAKS,
    MissedHearings,
    squares_of,
    squares_of_zones,
)
from stream_app.engine.drift.moves import RangeVotes
from stream_app.engine.drift.summary import FEWEST_SCANS, Drift, DriftShares, Totals
from stream_app.engine.fixes import Fixes
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.inputs.sparse_rows import UNKNOWN

# Unknown names are counted in a sample of scans, since that takes a Python step for each name.
SAMPLED_SHARE = 0.01
FEWEST_SAMPLED_IN_A_BATCH = 4
SAMPLE_SIZE = 4000
"""Scans. Past this, all counts are halved, so that recent scans count for most."""
STALE_BY = 0.15
"""The sample is out of date if a batch has this much larger a share of unknown readings."""
LATEST_SCANS = 1000
"""The time constant of the share that is unrecognised: enough to hold many devices' scans."""
COMMON_SHARE = 0.02
"""An unknown access point has appeared once it is in this share of the sample. A passer-by's is
not."""
FEWEST_HEARINGS = 5
"""However small the sample is."""
MAX_UNKNOWN_NAMES = 20_000
"""Bounds the memory of the counts."""
MAX_LISTED = 500
"""Bounds the size of a summary, which is written to Redis."""


class MonitoredEngine(Protocol):
    """What a monitor needs of an `Engine`."""

    version: str
    access_points: AccessPoints
    survey_arrays: Arrays
    left_out: list[str]

    def range_residuals(
        self, readings: Readings, cell: Ints, metres: Floats, *, scaled: bool
    ) -> Floats: ...


class DriftMonitor:
    def __init__(self, engine: MonitoredEngine) -> None:
        self.totals = Totals()
        self._version, self._access_points = engine.version, engine.access_points
        self._left_out = {*map(canonical_name, engine.left_out)}
        arrays, count = engine.survey_arrays, len(engine.access_points)
        self._signals = MissedHearings(arrays, "", count)
        self._ranges = MissedHearings(arrays, RANGE_PEAKS, count)
        self._residuals, self._votes = engine.range_residuals, RangeVotes(count)
        self._unknown_names, self._sampled, self._sampled_unknown = Counter[str](), 0, 0.0
        self._unrecognised, self._latest = 0.0, 0.0

    def observe(self, scans: list[Scan], readings: Readings, fixes: Fixes) -> None:
        located, totals = fixes.located, self.totals
        totals.scans += len(scans)
        totals.located += int(located.sum())
        totals.readings += len(readings.dbm)
        totals.radius_m += float(fixes.radius_m[located].sum())

        if fixes.zone_alone:
            squares = squares_of_zones(fixes.cell, fixes.zone_alone.place)
        else:
            squares = squares_of(fixes.cell, np.nan_to_num(fixes.metres))
        totals.known_readings += self._signals.observe(readings, squares, located)
        if ranges := readings.ranges:
            totals.readings += len(ranges.metres)
            totals.known_readings += self._ranges.observe(ranges, squares, located)
            residuals = self._residuals(readings, fixes.cell, fixes.metres, scaled=True)
            self._votes.observe(ranges, np.where(located[ranges.rows], residuals, np.nan), fixes)

        kept = (1 - 1 / LATEST_SCANS) ** len(scans)
        is_unrecognised = ~located & (2 * fixes.known < fixes.heard)
        self._unrecognised = kept * self._unrecognised + int(is_unrecognised.sum())
        self._latest = kept * self._latest + len(scans)
        unknown = (fixes.heard - fixes.known) / np.maximum(fixes.heard, 1)
        self._sample(scans, unknown, has_ranges=bool(ranges))

    def _sample(self, scans: list[Scan], unknown: Doubles, *, has_ranges: bool) -> None:
        """`unknown` is each scan's share of readings that the model does not know."""
        # While the sample is small or out of date every scan counts, and later only a few.
        wanted = max(
            FEWEST_SAMPLED_IN_A_BATCH, SAMPLED_SHARE * len(scans), SAMPLE_SIZE / 4 - self._sampled
        )
        if unknown.sum() > (self._sampled_unknown / max(self._sampled, 1) + STALE_BY) * len(scans):
            wanted = SAMPLE_SIZE / 4
        step = max(1, round(len(scans) / wanted))
        sampled = [*zip(scans[::step], unknown[::step].tolist(), strict=True)]
        self._sampled += len(sampled)
        self._sampled_unknown += sum(share for _, share in sampled)
        self._count_unknown([scan for scan, share in sampled if share or has_ranges])
        if self._sampled > SAMPLE_SIZE or len(self._unknown_names) > MAX_UNKNOWN_NAMES:
            commonest = self._unknown_names.most_common(MAX_UNKNOWN_NAMES // 2)
            self._unknown_names = Counter(
                {name: count // 2 for name, count in commonest if count > 1}
            )
            self._sampled //= 2
            self._sampled_unknown /= 2

    def summary(self) -> Drift:
        names = self._access_points.names
        silent, moved = self._ranges.vanished(MAX_LISTED), self._votes.moved()
        vanished = np.union1d(self._signals.vanished(MAX_LISTED), silent)
        least = max(FEWEST_HEARINGS, COMMON_SHARE * self._sampled)
        common = Counter(dict(self._unknown_names)).most_common(MAX_LISTED)
        appeared = {canonical_name(name) or "" for name, count in common if count >= least}
        return Drift(
            version=self._version,
            totals=self.totals.model_copy(),
            vanished=sorted(names[column] for column in vanished),
            appeared=sorted(appeared - self._left_out),
            moved=sorted(names[one] for one in np.setdiff1d(moved, vanished)[:MAX_LISTED]),
            shares=DriftShares(
                vanished=self._signals.vanished_share(),
                unrecognised=self._unrecognised / max(self._latest, FEWEST_SCANS),
                anchors=len(np.union1d(silent, moved)) / max(self._ranges.surveyed, len(moved), 1),
            ),
        )

    def _count_unknown(self, scans: list[Scan]) -> None:
        each = (scan.signals() | scan.ranges if scan.ranges else scan.signals() for scan in scans)
        names = [*chain.from_iterable(each)]
        unknown = np.flatnonzero(self._access_points.columns(names) == UNKNOWN)
        self._unknown_names.update(names[at] for at in unknown.tolist())
