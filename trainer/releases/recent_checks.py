"""Comparing versions that are healed differently on recent scans, which have no labels.

What the unchanged access points say of a scan stands in for its label.
"""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from stream_app.engine.arrays import Doubles
from stream_app.engine.engine import Engine
from stream_app.engine.fixes import Fixes
from trainer.releases.agreement import FEWEST_SCANS, PairedPlacings, equal_weights
from trainer.releases.evidence import SiteEvidence
from trainer.releases.placings import Placings
from trainer.releases.verdict import RecentVerdict
from trainer.surveys.survey import Survey

MOST_LOST = 0.05
"""Of the share of scans that are located, and of the share of readings that are known."""
LEAST_KNOWN_SHARE = 0.75
"""Of a scan's readings. With fewer, the live version is drawn away from the missing ones."""
MOST_SHIFT_IN_RADII = 0.35
"""Of the candidate's answers. A right healing of a third of a site's readings gives under 0.15."""
MOST_SHIFT_ALONE_IN_RADII = 1.5
"""By the changed access points alone, which may be few, and all at one end of the site."""


def compare_on_recent(
    candidate: Engine,
    live: Engine,
    evidence: SiteEvidence,
    older: Survey | None,
    renamed: Mapping[str, str],
) -> tuple[RecentVerdict | None, list[str]]:
    """With any objections. `older` has the labels that both have learned, as they are stored."""
    if not (recent := evidence.recent) or len(recent) < FEWEST_SCANS:
        return None, []
    new, old = (
        one.locate(recent.readings_for(one.access_points), with_posterior=True)
        for one in (candidate, live)
    )
    weights, manifest, healings = equal_weights(recent.device), live.manifest, evidence.healings
    verdict = RecentVerdict(
        scans=len(recent),
        devices=len(np.unique(recent.device)),
        candidate_located=round(np.average(new.located, weights=weights), 4),
        live_located=round(np.average(old.located, weights=weights), 4),
    )
    objections = [*_losses(verdict, new, old, weights)]
    if not healings.rounds:
        return verdict, objections

    paired = partial(
        PairedPlacings,
        device=recent.device,
        radius_m=old.inside_radius_m,
        live=manifest,
        renamed=renamed,
    )
    moved = healings.changes.moved
    unmoved = recent.readings_for(live.access_points).without(live.access_points.columns(moved))
    is_known = unmoved.known().counts >= LEAST_KNOWN_SHARE * recent.readings.counts
    reference = Placings.of(live, old, manifest)._replace(is_given=old.located & is_known)
    if older:
        healed = healings.of_candidate.applied_to(older)
        scans, names = recent.readings_for(healed.access_points), healed.access_points.names
        # A candidate that was healed afresh has arrivals that the live version knows too.
        changed = moved | healings.changes.arrived.difference(live.access_points.names)
        is_changed = np.array([name in changed for name in names])
        by_changed, by_unchanged = (
            Placings.by_matching(scans, healed, is_used, manifest)
            for is_used in (is_changed, ~is_changed)
        )
        alone = paired(by_changed, by_unchanged)
        verdict.changed_alone = alone.agreement()
        found = alone.objections(MOST_SHIFT_ALONE_IN_RADII)
        objections += map("the changed access points alone put {}".format, found)
        reference = reference.or_else(by_unchanged)
    whole = paired(Placings.of(candidate, new, manifest), reference)
    verdict.whole = whole.agreement()
    found = whole.objections(MOST_SHIFT_IN_RADII)
    objections += map("going by the unchanged access points, it puts {}".format, found)
    if evidence.is_required and not verdict.whole:
        objections.append("too few recent scans hear enough unchanged access points to judge it by")
    return verdict, objections


def _losses(verdict: RecentVerdict, new: Fixes, old: Fixes, weights: Doubles) -> Iterator[str]:
    now, before = verdict.candidate_located, verdict.live_located
    if now < before - MOST_LOST:
        yield f"it locates {now:.0%} of recent scans against {before:.0%}"
    now, before = (np.average(one.known / one.heard.clip(1), weights=weights) for one in (new, old))
    if now < before - MOST_LOST:
        yield f"it knows {now:.0%} of recent readings against {before:.0%}"
