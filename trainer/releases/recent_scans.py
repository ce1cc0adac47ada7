"""The workers' sample of a site's recent scans, as healing takes it."""

from itertools import chain

import numpy as np

from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.registry.sample import Samples
from stream_app.settings import Settings
from trainer.healing.recent import RecentScans


def sampled_scans(settings: Settings, site: str) -> RecentScans | None:
    """In an order that depends on the scans alone. Each one's device is its group's number."""
    entries, scans = Samples(settings).scans(site)
    if not scans:
        return None
    signals, ages_ms, ranges = zip(*scans, strict=True)
    access_points = AccessPoints.among(chain(*signals, *filter(None, ranges)))
    return RecentScans(
        access_points,
        access_points.encode(signals, ages_ms, ranges),
        device=entries["group"].astype(np.int64),
        day=entries["day"].astype(np.int64),
    )
