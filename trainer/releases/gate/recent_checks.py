"""Comparing versions that are healed differently on recent scans, which have no labels.

What the unchanged access points say of a scan stands in for its label.
"""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from stream_app.engine.arrays import Doubles
from stream_app.engine.engine import Engine
from stream_app.engine.fixes import Fixes
from stream_app.engine.model.manifest import Manifest
from trainer.healing.recent import RecentScans
from trainer.healing.weights import equal_weights
from trainer.releases.gate.agreement import FEWEST_SCANS, PairedLocations
from trainer.releases.gate.evidence import SiteEvidence
from trainer.releases.gate.locations import ScanLocations
from trainer.releases.gate.verdict import RecentVerdict
from trainer.surveys.survey import Survey

MOST_LOST = 0.05
"""Of the share of scans that are located, and of the share of readings that are known."""
LEAST_KNOWN_SHARE = 0.75
"""Of a scan's readings. With fewer, the live version is drawn away from the missing ones."""
FEWEST_OF_EACH = 4
"""Of a scan's changed and unchanged readings. With fewer, two matches disagree by chance."""
LEAST_SHARE_OF_EACH = 0.2
"""Of its readings, for the same reason: a few of a hundred are likely to be faint."""
MOST_SHIFT_IN_RADII = 0.35
"""Of the candidate's answers. A right healing seldom gives half of this."""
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

    heard, moved = recent.readings_for(live.access_points), healings.changes.moved
    # Matching goes by signals, so it is held to the radius that those give.
    by_signals = live.locate(heard.with_ranges(None)) if heard.ranges else old
    paired = partial(
        PairedLocations,
        device=recent.device,
        radius_m=by_signals.inside_radius_m,
        live=manifest,
        renamed=renamed,
    )
    known = heard.known()
    is_unmoved = known.without(live.access_points.columns(moved)).counts == known.counts
    is_known = old.known >= LEAST_KNOWN_SHARE * old.heard
    reference = ScanLocations.of(live, old, manifest).only(is_known & is_unmoved)
    if older:
        # A candidate that was healed afresh has arrivals that the live version knows too.
        changed = moved | healings.changes.arrived.difference(live.access_points.names)
        healed = healings.of_candidate.applied_to(older)
        by_changed, by_unchanged = _matched(recent, healed, changed, manifest)
        alone = paired(by_changed, by_unchanged)
        verdict.changed_alone = alone.agreement()
        found = alone.objections(MOST_SHIFT_ALONE_IN_RADII)
        objections += map("the changed access points alone put {}".format, found)
        reference = reference.or_else(by_unchanged)
    whole = paired(ScanLocations.of(candidate, new, manifest), reference)
    verdict.whole = whole.agreement()
    found = whole.objections(MOST_SHIFT_IN_RADII)
    objections += map("going by the unchanged access points, it puts {}".format, found)
    if evidence.is_required and not verdict.whole:
        objections.append("too few recent scans hear enough unchanged access points to judge it by")
    return verdict, objections


def _matched(
    recent: RecentScans, healed: Survey, changed: set[str], live: Manifest
) -> tuple[ScanLocations, ScanLocations]:
    """By the changed access points, where there are enough of each kind, and by the others."""
    scans = recent.readings_for(healed.access_points).known()
    is_changed = np.array([name in changed for name in healed.access_points.names])
    counts = scans.keep(is_changed[scans.columns]).counts
    fewest = np.maximum(FEWEST_OF_EACH, LEAST_SHARE_OF_EACH * scans.counts)
    is_enough = np.minimum(counts, scans.counts - counts) >= fewest
    return (
        ScanLocations.by_matching(scans, healed, is_changed, live).only(is_enough),
        ScanLocations.by_matching(scans, healed, ~is_changed, live),
    )


def _losses(verdict: RecentVerdict, new: Fixes, old: Fixes, weights: Doubles) -> Iterator[str]:
    now, before = verdict.candidate_located, verdict.live_located
    if now < before - MOST_LOST:
        yield f"it locates {now:.0%} of recent scans against {before:.0%}"
    now, before = (np.average(one.known / one.heard.clip(1), weights=weights) for one in (new, old))
    if now < before - MOST_LOST:
        yield f"it knows {now:.0%} of recent readings against {before:.0%}"
