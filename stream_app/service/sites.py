"""A site as a worker holds it: one version, all that belongs to it, and the site's tracks."""

import time

import numpy as np

from stream_app.engine.drift.monitor import DriftMonitor
from stream_app.engine.engine import Engine
from stream_app.engine.fixes import Fixes
from stream_app.engine.inputs.queries import QueryBatch
from stream_app.engine.model.files import Model
from stream_app.engine.tracking import Tracker
from stream_app.errors import ModelError
from stream_app.service import metrics
from stream_app.service.fixed_tags import FixedTagMeter
from stream_app.service.sampling import Sampler
from stream_app.service.shadow import ShadowRunner
from stream_app.settings import Settings


def ready_engine(model: Model, settings: Settings) -> Engine:
    frame, has_coordinates = model.manifest.frame, model.manifest.has_coordinates
    if objection := settings.output_format.objection(
        frame.crs, frame.metres_per_unit[0], has_coordinates=has_coordinates
    ):
        raise ModelError(f"Version {model.version} cannot be served. {objection}.")
    engine = Engine(model, settings.device, settings.search)
    engine.warm_up()
    return engine


class ServedSite:
    def __init__(
        self,
        name: str,
        model: Model,
        settings: Settings,
        former: "ServedSite | None" = None,
        *,
        observed: bool = True,
    ) -> None:
        """It takes over the tracks of `former`, which may go on serving until the swap."""
        self.name, self.is_observed = name, observed
        self.engine = engine = ready_engine(model, settings)
        self.drift = DriftMonitor(model, engine.access_points, engine.range_residuals)
        self.shadow: ShadowRunner | None = None
        self.fixed_tags: FixedTagMeter = former.fixed_tags if former else FixedTagMeter(name)
        self.sampler: Sampler = former.sampler if former else Sampler(settings.sample_scans)
        tracks = former.tracker.tracks if former and former.tracker else None
        self.tracker: Tracker | None = (
            Tracker.of(engine.manifest, engine.zones, tracks) if settings.track else None
        )

    def run_timers(self) -> None:
        """What time alone calls for, whether or not scans come."""
        if self.tracker:
            self.tracker.tracks.expire(time.monotonic())
        if shadow := self.shadow:
            shadow.compare_if_due()

    def observe(self, batch: QueryBatch, fixes: Fixes) -> None:
        """Gives scans and their single-scan answers to all that watches the site."""
        site, scans = self.name, batch.scans
        located = int(np.count_nonzero(fixes.located))
        metrics.SCANS.labels(site, "located").inc(located)
        metrics.SCANS.labels(site, "no_fix").inc(len(scans) - located)
        metrics.DROPPED_READINGS.labels(site).inc(batch.dropped_readings)
        if not fixes.zone_alone:
            metrics.ACCURACY_RADIUS.observe(fixes.radius_m[fixes.located], site)
        heard = fixes.heard > 0
        metrics.KNOWN_ACCESS_POINTS.observe(fixes.known[heard] / fixes.heard[heard], site)
        self.drift.observe(scans, batch.readings, fixes)
        self.sampler.observe(batch, self.engine.access_points)
        self.fixed_tags.observe(self.engine, batch, fixes)
        if shadow := self.shadow:
            shadow.sample(scans, fixes)
