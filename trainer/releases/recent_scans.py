"""The workers' sample of a site's recent scans, as healing takes it."""

from itertools import chain

import numpy as np

from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.registry.packed_scans import unpacked
from stream_app.registry.sample import SiteSamples
from stream_app.registry.sample.selection import Entries
from stream_app.settings import Settings
from trainer.healing.recent import RecentScans

UNPACKED_AT_ONCE = 1000
"""Scans. As dicts they take ten times the memory that they do as arrays."""


def sampled_scans(settings: Settings, site: str) -> RecentScans | None:
    """In an order that depends on the scans alone. Each one's device is its group's number."""
    entries, stored = SiteSamples(settings).scans(site)
    parts = [
        part
        for at in range(0, len(stored), UNPACKED_AT_ONCE)
        if (part := _undamaged(entries[at:], stored[at : at + UNPACKED_AT_ONCE]))
    ]
    return RecentScans.joined(parts) if parts else None


def _undamaged(entries: Entries, stored: list[bytes]) -> RecentScans | None:
    scans = {row: scan for row, scan in enumerate(map(unpacked, stored)) if scan}
    if not scans:
        return None
    signals, ages_ms, ranges = zip(*scans.values(), strict=True)
    access_points = AccessPoints.among(chain(*signals, *filter(None, ranges)))
    return RecentScans(
        access_points,
        access_points.encode(signals, ages_ms, ranges),
        device=entries["group"][[*scans]].astype(np.int64),
        day=entries["day"][[*scans]].astype(np.int64),
    )
