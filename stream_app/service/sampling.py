"""Choosing the scans that a worker offers to its sites' samples, and writing them to Redis.

Each scan has a random draw, and is taken if that is under a chance that falls with what its group
has lately sent. So a quiet group has all of its scans taken, a flood costs little, and those with
the lowest draws are a uniform sample of a group's day (bottom-k sampling).
"""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from operator import itemgetter
from zlib import crc32

import numpy as np

from schemas.times import DAY_MS, YEAR_2000_MS
from stream_app.engine.arrays import Doubles, Ints
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.queries import QueryBatch
from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS
from stream_app.engine.inputs.sparse_rows import UNKNOWN
from stream_app.errors import ServerError
from stream_app.registry.packed_scans import packed
from stream_app.registry.sample import SHORT_OF_MEMORY, SampleCandidate, SiteSamples
from stream_app.registry.sample.selection import (
    ENTRY,
    GROUPS,
    KEPT_DAYS,
    groups_of,
    room_of,
    selected,
)
from stream_app.registry.sample.store import entries_of, today
from stream_app.service import metrics
from stream_app.settings import Settings

log = logging.getLogger(__name__)

TAKEN_WHOLE = 0.5
"""Of a sample's room. A site that has lately sent less has every scan taken, as a replay of a few
thousand does. Past that, it is shared out as the groups' allowances."""
BUSY_SHARE = 0.1
"""Of its allowance, for a group that sends far more. A busy site then has about 5,000 scans a day
taken, which is five times what its sample keeps of them."""
HALF_LIFE_S = 3600
"""Of the counts of what groups have sent. Allowances come back in about this time."""
DECAY_STEP = 0.01
"""In half-lives, so that few batches pay for decaying every count."""
COUNTED_DAYS = KEPT_DAYS + 2
"""Days are counted apart, modulo this, so that a replay's last day gets as much as its first."""
WRITE_EVERY_S = 1
"""At most, so that a replay is in the sample soon after its positions are out."""
WRITING_SHARE = 0.004
"""Of a core. A worker with many sites writes less often, to stay within it."""
WRITING_BURST_S = 1
"""The CPU time that it may spend ahead of that share."""
TAKEN_A_SECOND = 500
"""Scans, over all of a worker's sites. Packing one costs about as much as locating it, and on a
backlog hundreds of sites would each have their first thousands taken."""
TAKEN_IN_A_BURST = 10_000
"""Ahead of that rate: enough for all that a replay at one site has taken."""


class SamplingBudget:
    """A token bucket that a worker's samplers share."""

    def __init__(self) -> None:
        self._scans, self._filled_at = float(TAKEN_IN_A_BURST), time.monotonic()

    def grant(self, wanted: int) -> int:
        now_s = time.monotonic()
        scans = min(self._scans + (now_s - self._filled_at) * TAKEN_A_SECOND, TAKEN_IN_A_BURST)
        granted = min(wanted, int(scans))
        self._scans, self._filled_at = scans - granted, now_s
        return granted


class Sampler:
    """One site's. One thread observes, and another takes."""

    def __init__(self, most_scans: int) -> None:
        self._most_scans = most_scans
        self._rng = np.random.default_rng()
        self._sent = np.zeros(GROUPS * COUNTED_DAYS)
        self._sent_by_group = np.zeros(GROUPS)
        self._decayed_at = time.monotonic()
        self._lock = threading.Lock()
        self._waiting: list[SampleCandidate] = []
        self._waiting_room = 0.0

    def observe(
        self,
        batch: QueryBatch,
        access_points: AccessPoints,
        arrival_ms: int,
        budget: SamplingBudget,
    ) -> None:
        if not self._most_scans:
            return
        is_possible = (batch.time_ms >= YEAR_2000_MS) & (batch.time_ms <= arrival_ms)
        time_ms = np.where(is_possible, batch.time_ms, arrival_ms).astype(np.int64)
        day, group = time_ms // DAY_MS, groups_of(batch.device_ids)
        draw = self._rng.random(len(day))
        need = draw / self._chances(group, day)
        rows = np.flatnonzero((need < 1) & (batch.readings.counts >= MIN_KNOWN_ACCESS_POINTS))
        # What the budget does not cover lowers every scan's chance by one factor.
        if (granted := budget.grant(len(rows))) < len(rows):
            rows = rows[need[rows].argsort()[:granted]]
        taken = []
        for row in rows.tolist():
            scan = batch.scans[row]
            if readings := packed(scan):
                place = _place_of(batch, row, access_points)
                fields = day[row], group[row], crc32(readings), arrival_ms // DAY_MS, place
                entry = np.array((*fields, len(readings), draw[row]), ENTRY).tobytes()
                taken.append(SampleCandidate(entry, readings, scan.device_id, int(time_ms[row])))
        if taken:
            self._hold(taken)

    def take(self) -> list[SampleCandidate]:
        with self._lock:
            waiting, self._waiting, self._waiting_room = self._waiting, [], 0
        return waiting

    def _chances(self, group: Ints, day: Ints) -> Doubles | float:
        if (half_lives := (time.monotonic() - self._decayed_at) / HALF_LIFE_S) > DECAY_STEP:
            self._sent *= 0.5**half_lives
            self._sent_by_group *= 0.5**half_lives
            self._decayed_at = time.monotonic()
        counted = group * COUNTED_DAYS + day % COUNTED_DAYS
        before = self._sent[counted]
        np.add.at(self._sent, counted, 1.0)
        np.add.at(self._sent_by_group, group, 1.0)
        budget = TAKEN_WHOLE * self._most_scans
        if self._sent_by_group.sum() <= budget:
            return 1
        allowance = budget / np.count_nonzero(self._sent_by_group >= 1)
        # The mean of (allowance / sent)² over the batch, so that its size matters little.
        falling = (allowance / (before + 1)).clip(BUSY_SHARE, 1)
        return np.asarray(allowance / self._sent[counted] * falling)

    def _hold(self, taken: list[SampleCandidate]) -> None:
        """At most twice a sample's room, however long it is until the next write."""
        with self._lock:
            self._waiting += taken
            self._waiting_room += room_of(entries_of(taken)).sum()
            if self._waiting_room > 2 * self._most_scans:
                entries = entries_of(self._waiting)
                kept = selected(entries, self._most_scans, today())
                self._waiting = [self._waiting[row] for row in kept]
                self._waiting_room = room_of(entries[kept]).sum()


def _place_of(batch: QueryBatch, row: int, access_points: AccessPoints) -> int:
    """By the scan's strongest access point, which one with no fix has too.

    A known one comes first, or each passing hotspot would be a place that nobody else has sampled.
    """
    own = slice(*batch.readings.starts[row : row + 2].tolist())
    readings = zip(
        batch.readings.dbm[own].tolist(), batch.readings.columns[own].tolist(), strict=True
    )
    if known := [reading for reading in readings if reading[1] != UNKNOWN]:
        name = access_points.names[max(known, key=itemgetter(0))[1]]
    else:
        signals = batch.scans[row].signals().items()
        name = max((level, name) for name, level in signals if level and level < 0)[1]
    return crc32(name.encode()) & 0xFFFF


class SampleWriter:
    """Serving never waits for it. Scans that Redis does not take are left out of the sample."""

    def __init__(self, settings: Settings, samplers: Callable[[], Mapping[str, Sampler]]) -> None:
        self._samples, self._samplers = SiteSamples(settings), samplers
        self._has_warned = False

    async def run(self) -> None:
        paid_until = -math.inf
        while True:
            await asyncio.sleep(max(WRITE_EVERY_S, paid_until - time.monotonic()))
            cpu_s = await asyncio.to_thread(self.write)
            paid_until = max(paid_until, time.monotonic() - WRITING_BURST_S / WRITING_SHARE)
            paid_until += cpu_s / WRITING_SHARE

    def write(self) -> float:
        """Returns the CPU time that it took."""
        started_s = time.thread_time()
        waiting = {site: sampler.take() for site, sampler in self._samplers().items()}
        try:
            for site, candidates in waiting.items():
                if candidates and not self._samples.add(site, candidates):
                    self._warn_once()
        except ServerError:
            metrics.DEPENDENCY_ERRORS.labels("redis_write").inc()
        return time.thread_time() - started_s

    def _warn_once(self) -> None:
        if not self._has_warned:
            log.warning(SHORT_OF_MEMORY)
        self._has_warned = True
