"""What the gate knows of a site as it is today, besides its labels."""

from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from stream_app.engine.model.files import Model
from stream_app.settings import Settings
from trainer.healing.recent import RecentScans
from trainer.healing.record import Healing
from trainer.releases.gate.fixed_tags import fixed_tag_scans
from trainer.releases.gate.healing_difference import HEALED_ALIKE, HealingDifference, NetChanges
from trainer.releases.live_site import LiveSite
from trainer.releases.recent_scans import sampled_scans
from trainer.surveys.survey import Survey

Scans = TypeVar("Scans", RecentScans, Survey)

ENOUGH_SCANS = 300
"""The latest days that hold this many stand for the site as it is today."""


@dataclass(frozen=True)
class SiteEvidence:
    healings: HealingDifference = HEALED_ALIKE
    recent: RecentScans | None = None
    """Scans with no labels, on which versions that are healed differently are compared."""
    fixed_tags: Survey | None = None
    """Their latest scans, labelled with their spots."""
    is_required: bool = False
    """No person chose what the candidate was healed from, so it may not go live unchecked."""

    @classmethod
    def of(
        cls,
        settings: Settings,
        site: str,
        candidate: Model,
        live: LiveSite,
        set_aside: RecentScans | None = None,
    ) -> Self:
        """`set_aside` is for a candidate that was healed from the rest of the site's sample."""
        healings = HealingDifference(Healing.of(candidate), live.healing)
        manifest = live.model.manifest
        frame = manifest.frame if manifest.has_coordinates else None
        if set_aside:
            tags = fixed_tag_scans(settings, site, frame, int(set_aside.day.min()))
            return cls(healings, set_aside, tags, is_required=True)
        sample = sampled_scans(settings, site) if healings else None
        tags = fixed_tag_scans(settings, site, frame)
        return cls(
            healings,
            sample and _since(healings.changes, _of_latest_days(sample)),
            tags and _since(healings.changes, tags),
        )


NO_EVIDENCE = SiteEvidence()


def _of_latest_days(sample: RecentScans) -> RecentScans:
    return sample.take(np.flatnonzero(sample.day >= np.sort(sample.day)[-ENOUGH_SCANS:][0]))


def _since(changes: NetChanges, scans: Scans) -> Scans | None:
    later = np.flatnonzero(changes.lead(scans.readings, scans.access_points) >= 0)
    return scans.take(later) if len(later) else None
