"""Measuring fixed tags' single-scan answers against their spots, for the metrics and for Redis."""

import asyncio
import math
import threading
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

from stream_app.engine.engine import Engine
from stream_app.engine.fixes import Fixes
from stream_app.engine.inputs.queries import QueryBatch
from stream_app.errors import ServerError
from stream_app.registry.fixed_tag import FixedTag, tags_in
from stream_app.registry.fixed_tags import FixedTags, TagMeasurements
from stream_app.service import metrics
from stream_app.settings import Settings

if TYPE_CHECKING:
    from stream_app.service.live_versions import LiveVersions

SYNC_S = 1
"""Between looks at which tags are named. Each also stores what has been measured."""
FAR_RADII = 2
"""If errors are Gaussian, a radius that holds nine in ten is doubled by one in 10,000."""
SURE = 0.9
"""The confidence in another floor or zone that counts as far."""
LEAST_KNOWN = 0.5
"""Of a scan's readings. With fewer, a far answer is more likely the survey's age than a move."""
LATEST_WEIGHT = 0.2
"""In the moving average of far answers, which four in a row then take past a half."""


class _Measurement(NamedTuple):
    outcome: str
    sums: dict[str, float]
    """As `TagErrors` has them, for one scan."""
    is_far: bool = False


class FixedTagMeter:
    """One site's. It is handed on from each version to the next."""

    def __init__(self, site: str) -> None:
        self._site = site
        self._named: bytes | None = None
        self._by_device: dict[str, tuple[FixedTag, str]] = {}
        self._far_share: dict[str, float] = {}
        self._unsent = defaultdict[str, TagMeasurements](TagMeasurements)
        self._lock = threading.Lock()

    def observe(self, engine: Engine, batch: QueryBatch, fixes: Fixes) -> None:
        if not (by_device := self._by_device):
            return
        for row, query in enumerate(batch.queries):
            if not (named := by_device.get(query.scan.device_id)):
                continue
            tag, digest = named
            if tag.objection(engine.manifest):
                continue
            outcome, sums, is_far = _measure(tag, engine, fixes, row)
            metrics.FIXED_TAG_SCANS.labels(self._site, outcome).inc()
            if "error_m" in sums:
                metrics.FIXED_TAG_ERROR.observe([sums["error_m"]], self._site)
            with self._lock:
                share = self._far_share.get(digest, float(is_far))
                share = self._far_share[digest] = share + LATEST_WEIGHT * (is_far - share)
                self._unsent[digest].add(query.scan, query.time_ms, sums, is_far=2 * share > 1)

    def take(self, named: bytes | None) -> dict[str, TagMeasurements]:
        """Goes on with these tags, and gives what has been measured of them, by digest."""
        if named != self._named:
            self._named, tags = named, tags_in(named)
            self._by_device = {
                spelling: (tag, tag.digest) for tag in tags for spelling in tag.spellings
            }
            if tags:
                metrics.start_fixed_tags(self._site)
        elif not self._unsent:
            return {}
        digests = {digest for _, digest in self._by_device.values()}
        with self._lock:
            unsent, self._unsent = self._unsent, defaultdict(TagMeasurements)
            self._far_share = {one: self._far_share[one] for one in digests & {*self._far_share}}
        return {digest: unsent[digest] for digest in digests & {*unsent}}


def _measure(tag: FixedTag, engine: Engine, fixes: Fixes, row: int) -> _Measurement:
    if not fixes.located[row]:
        return _Measurement("no_fix", {"scans": 1})
    manifest, sums = engine.manifest, {"scans": 1.0, "located": 1.0}
    if alone := fixes.zone_alone:
        assert engine.zones  # noqa: S101
        is_right = manifest.zones[engine.zones.of_place[alone.place[row], 0]] == tag.zone
        outcome = "right_zone" if is_right else "wrong_zone"
        is_far = not is_right and alone.confidence[row] >= SURE
    else:
        is_right = manifest.cells[fixes.cell[row]] == tag.cell
        error_m = math.hypot(*(fixes.xy[row] - (tag.x, tag.y)) * manifest.frame.metres_per_unit)
        is_within = bool(error_m <= fixes.radius_m[row])
        sums |= {"measured": 1, "within_radius": int(is_within), "error_m": error_m}
        outcome = "within_radius" if is_within else "outside_radius"
        outcome = outcome if is_right else "wrong_floor"
        is_far = error_m > FAR_RADII * fixes.radius_m[row] or (
            not is_right and fixes.cell_confidence[row] >= SURE
        )
    is_known = fixes.known[row] >= LEAST_KNOWN * fixes.heard[row]
    return _Measurement(outcome, sums | {"right": int(is_right)}, bool(is_far and is_known))


class FixedTagReporter:
    """Serving never waits for it."""

    def __init__(self, settings: Settings, versions: "LiveVersions") -> None:
        self._stored, self._versions = FixedTags(settings), versions
        self._named = self._stored.named_mirror()

    async def run(self) -> None:
        await self._versions.ready.wait()
        while True:
            await asyncio.to_thread(self.sync)
            await asyncio.sleep(SYNC_S)

    def sync(self) -> None:
        """While Redis is away, the meters keep their sums."""
        try:
            named = self._named.current()
            for name, site in self._versions.sites.items():
                revision, tags = named.get(name, (0, None))
                for digest, measured in site.fixed_tags.take(tags).items():
                    self._stored.add(name, revision, digest, measured)
        except ServerError:
            metrics.DEPENDENCY_ERRORS.labels("redis_write").inc()
