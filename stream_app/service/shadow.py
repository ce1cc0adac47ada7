"""A candidate that locates a share of live scans, and publishes nothing but how far it differs."""

import logging

import numpy as np

from schemas import Scan
from stream_app.engine.engine import Engine
from stream_app.engine.fixes import Fixes
from stream_app.engine.model.manifest import Cell
from stream_app.engine.zones import NO_ZONE
from stream_app.registry import ShadowResults
from stream_app.service import metrics

log = logging.getLogger(__name__)


class ShadowRunner:
    def __init__(self, site: str, live: Engine, engine: Engine, share: float) -> None:
        self.engine, self.share = engine, share
        self.results = ShadowResults()
        self._site, self._live = site, live
        self._is_by_zone = not live.manifest.has_coordinates
        self._rng = np.random.default_rng()

    def observe(self, scans: list[Scan], live: Fixes) -> None:
        rows = np.flatnonzero(self._rng.random(len(scans)) < self.share).tolist()
        if not rows:
            return
        try:
            results = self._compare([scans[row] for row in rows], live, rows)
        except Exception:  # A candidate's fault must not touch live answers.
            log.debug("The shadow failed on a batch.", exc_info=True)
            results = ShadowResults(outcomes={"failed": len(rows)})
        self.results += results
        for outcome, count in results.outcomes.items():
            metrics.SHADOW_SCANS.labels(self._site, outcome).inc(count)

    def _compare(self, scans: list[Scan], live: Fixes, rows: list[int]) -> ShadowResults:
        """`rows` are those of the scans among the live fixes."""
        engine, located, answers = (
            self.engine,
            live.located[rows],
            self._answers(self._live, live, rows),
        )
        readings = engine.access_points.readings_of(scans)
        fixes = engine.locate(readings, with_posterior=self._is_by_zone)
        both, differ = fixes.located & located, fixes.located != located
        own = self._answers(engine, fixes, [*range(len(scans))])
        other = both & [one != its for one, its in zip(own, answers, strict=True)]
        compared = "zone" if self._is_by_zone else "cell"
        outcomes = {
            f"same_{compared}": int((~differ & ~other).sum()),
            f"other_{compared}": int(other.sum()),
            "other_status": int(differ.sum()),
        }
        if self._is_by_zone or fixes.zone_alone:
            return ShadowResults(outcomes=outcomes)
        offsets = (fixes.xy - live.xy[rows]) * self._live.manifest.frame.metres_per_unit
        apart_m = np.linalg.norm(offsets[both], axis=1)
        metrics.SHADOW_DISTANCE.observe(apart_m, self._site)
        return ShadowResults(outcomes=outcomes, both_located=len(apart_m), distance_m=apart_m.sum())

    def _answers(self, engine: Engine, fixes: Fixes, rows: list[int]) -> list[Cell | str]:
        """Cells, or zones' names if the live version has nothing else."""
        manifest = engine.manifest
        if not self._is_by_zone:
            return [manifest.cells[cell] for cell in fixes.cell[rows].tolist()]
        zones = engine.zones.likeliest(fixes)[0][rows] if engine.zones else [NO_ZONE] * len(rows)
        return ["" if zone == NO_ZONE else manifest.zones[zone] for zone in zones]
