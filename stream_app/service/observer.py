"""Showing scans and their single-scan answers to all that watches their site.

Drift, the histograms, the sample and a shadow each cost nearly as much for one scan as for a
hundred. So a site's scans are gathered into a lot, which is shown once it is full or due.
"""

import logging
import time
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from schemas.times import now_ms
from stream_app.engine.fixes import Fixes, ZoneAlone
from stream_app.engine.inputs.queries import QueryBatch
from stream_app.service import metrics
from stream_app.service.sampling import SamplingBudget
from stream_app.service.sites import ServedSite

log = logging.getLogger(__name__)

FULL_SCANS = 100
FULL_READINGS = 4000
"""Either fills a lot. This one bounds the memory of long scans."""
SHORTEST_WAIT_S = 1
"""For a lot to fill."""
SPACING_S = 0.05
"""Between two sites' lots, so that hundreds of quiet sites cost about a hundredth of a core."""
LONGEST_WAIT_S = 10
"""However many sites there are. Prometheus usually looks less often than this."""


@dataclass
class _Lot:
    due_s: float
    arrival_ms: int
    """Of its first scan."""
    batches: list[QueryBatch] = field(default_factory=list)
    fixes: list[Fixes] = field(default_factory=list)
    scans: int = 0
    readings: int = 0


class Observer:
    def __init__(self) -> None:
        self._lots: dict[ServedSite, _Lot] = {}
        """In the order in which they are due."""
        self._budget = SamplingBudget()

    def observe(self, site: ServedSite, batch: QueryBatch, fixes: Fixes) -> None:
        metrics.count_answers(site.name, len(batch.scans), int(np.count_nonzero(fixes.located)))
        site.fixed_tags.observe(site.engine, batch, fixes)
        if (lot := self._lots.get(site)) is None:
            lot = self._lots[site] = _Lot(self._next_due_s(), now_ms())
        lot.batches.append(batch)
        lot.fixes.append(fixes)
        lot.scans += len(batch.scans)
        lot.readings += len(batch.readings.dbm) + batch.dropped_readings
        if lot.scans >= FULL_SCANS or lot.readings >= FULL_READINGS:
            self._show(site)

    def show_due(self, now_s: float) -> None:
        while self._lots and self._lots[site := next(iter(self._lots))].due_s <= now_s:
            self._show(site)

    def _next_due_s(self) -> float:
        now_s = time.monotonic()
        spaced_s = next(reversed(self._lots.values())).due_s + SPACING_S if self._lots else now_s
        return min(max(spaced_s, now_s + SHORTEST_WAIT_S), now_s + LONGEST_WAIT_S)

    def _show(self, site: ServedSite) -> None:
        lot = self._lots.pop(site)
        try:
            self._tell_watchers(
                site, QueryBatch.joined(lot.batches), _joined(lot.fixes), lot.arrival_ms
            )
        except Exception as error:  # The scans have their answers, so serving goes on.
            log.warning(
                "Site %r's drift and sample miss some scans: %s.", site.name, type(error).__name__
            )
            log.debug("The cause:", exc_info=True)

    def _tell_watchers(
        self, site: ServedSite, batch: QueryBatch, fixes: Fixes, arrival_ms: int
    ) -> None:
        metrics.DROPPED_READINGS.labels(site.name).inc(batch.dropped_readings)
        if not fixes.zone_alone:
            metrics.ACCURACY_RADIUS.observe(fixes.radius_m[fixes.located], site.name)
        heard = fixes.heard > 0
        metrics.KNOWN_ACCESS_POINTS.observe(fixes.known[heard] / fixes.heard[heard], site.name)
        site.drift.observe(batch.scans, batch.readings, fixes)
        site.sampler.observe(batch, site.engine.access_points, arrival_ms, self._budget)
        if shadow := site.shadow:
            shadow.observe(batch.scans, fixes)


def _joined(parts: list[Fixes]) -> Fixes:
    """Without the posterior, which no watcher needs."""
    first = parts[0]
    if len(parts) == 1:
        return first
    arrays: dict[str, Any] = {
        one.name: np.concatenate([getattr(part, one.name) for part in parts])
        for one in fields(Fixes)
        if isinstance(getattr(first, one.name), np.ndarray)
    }
    alone = [part.zone_alone for part in parts if part.zone_alone]
    zone_alone = ZoneAlone(*map(np.concatenate, zip(*alone, strict=True))) if alone else None
    return replace(first, **arrays, posterior=None, zone_alone=zone_alone)
