"""A candidate that locates a share of live scans, and publishes nothing but how far it differs."""

import logging
import math
import time

import numpy as np

from schemas import Scan
from stream_app.engine.engine import Engine
from stream_app.engine.fixes import Fixes
from stream_app.engine.model.manifest import Cell, Manifest
from stream_app.registry import ShadowResults
from stream_app.service import metrics

log = logging.getLogger(__name__)

SCANS_AT_ONCE = 256
"""A call to the engine has a fixed cost, which live batches should pay seldom."""
LONGEST_WAIT_S = 1
"""For that many to gather, so that a quiet site's metrics still move."""


class ShadowRunner:
    def __init__(self, site: str, live: Manifest, engine: Engine, share: float) -> None:
        self.engine, self.share = engine, share
        self.results = ShadowResults()
        self._site, self._live = site, live
        self._rng = np.random.default_rng()
        self._waiting: list[tuple[Scan, bool, Cell, np.ndarray]] = []
        self._due = math.inf

    def sample(self, scans: list[Scan], live: Fixes) -> None:
        rows = np.flatnonzero(self._rng.random(len(scans)) < self.share).tolist()
        cells = self._live.cells
        self._waiting += [
            (scans[row], live.located[row], cells[live.cell[row]], live.xy[row]) for row in rows
        ]
        if rows:
            self._due = min(self._due, time.monotonic() + LONGEST_WAIT_S)

    def compare_if_due(self) -> None:
        if len(self._waiting) < SCANS_AT_ONCE and time.monotonic() < self._due:
            return
        waiting, self._waiting, self._due = self._waiting, [], math.inf
        try:
            results = self._compare(*zip(*waiting, strict=True))
        except Exception:  # A candidate's fault must not touch live answers.
            log.debug("The shadow failed on a batch.", exc_info=True)
            results = ShadowResults(outcomes={"failed": len(waiting)})
        self.results += results
        for outcome, count in results.outcomes.items():
            metrics.SHADOW_SCANS.labels(self._site, outcome).inc(count)

    def _compare(
        self,
        scans: tuple[Scan, ...],
        located: tuple[bool, ...],
        cells: tuple[Cell, ...],
        xy: tuple[np.ndarray, ...],
    ) -> ShadowResults:
        engine = self.engine
        fixes = engine.locate(engine.access_points.readings_of(scans))
        both, differ = fixes.located & located, fixes.located != located
        own_cells = map(engine.manifest.cells.__getitem__, fixes.cell.tolist())
        other_cell = both & [own != cell for own, cell in zip(own_cells, cells, strict=True)]
        offsets = (fixes.xy - xy) * self._live.frame.metres_per_unit
        apart_m = np.linalg.norm(offsets[both], axis=1)
        metrics.SHADOW_DISTANCE.observe(apart_m, self._site)
        outcomes = {
            "same_cell": int((~differ & ~other_cell).sum()),
            "other_cell": int(other_cell.sum()),
            "other_status": int(differ.sum()),
        }
        return ShadowResults(outcomes=outcomes, both_located=len(apart_m), distance_m=apart_m.sum())
