"""A site as a worker holds it: one version, all that belongs to it, and the site's tracks."""

from stream_app.engine.drift.monitor import DriftMonitor
from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.engine.tracking import Tracker
from stream_app.errors import ModelError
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
        engine: Engine,
        settings: Settings,
        former: "ServedSite | None" = None,
    ) -> None:
        """It takes over the tracks of `former`, which may go on serving until the swap."""
        self.name = name
        self.engine = engine
        """Sites that have the same version share it."""
        self.drift = DriftMonitor(engine)
        self.shadow: ShadowRunner | None = None
        self.fixed_tags: FixedTagMeter = former.fixed_tags if former else FixedTagMeter(name)
        self.sampler: Sampler = former.sampler if former else Sampler(settings.sample_scans)
        tracks = former.tracker.tracks if former and former.tracker else None
        self.tracker: Tracker | None = (
            Tracker.of(engine.manifest, engine.zones, tracks) if settings.track else None
        )
