"""The order of the gate's checks."""

from dataclasses import replace

import numpy as np

from stream_app.engine.engine import Engine
from stream_app.errors import InputError
from stream_app.registry import Refusal, Registry
from trainer.labels.screening import ScreenedLabels
from trainer.releases.gate.compatibility import incompatibilities, incompatibilities_with_unsurveyed
from trainer.releases.gate.evidence import NO_EVIDENCE, SiteEvidence
from trainer.releases.gate.older_survey import forgetting, forgotten_zones
from trainer.releases.gate.recent_checks import compare_on_recent
from trainer.releases.gate.regressions import PairedPredictions
from trainer.releases.gate.systems import other_system
from trainer.releases.gate.tag_checks import compare_at_tags
from trainer.releases.gate.verdict import Verdict
from trainer.releases.gate.zone_regressions import PairedZones
from trainer.releases.live_site import LiveSite
from trainer.surveys.kinds import without_coordinates
from trainer.surveys.overlap import is_among, seen_ids
from trainer.surveys.survey import Survey


def pass_gate(
    registry: Registry,
    site: str,
    candidate: Engine,
    live: LiveSite,
    evidence: SiteEvidence,
    *,
    gate_on: Survey | None = None,
    dry_run: bool = False,
) -> Verdict:
    """A refusal is recorded, and stands until a person accepts labels or forces the version."""
    screened = live.screened
    if not screened.accepted and (earlier := standing_refusal(registry, site, candidate.version)):
        return earlier
    verdict = check_candidate(
        candidate, live.engine, screened, gate_on, evidence, is_replanned=live.is_replanned
    )
    if verdict.objections and not dry_run:
        refusal = Refusal(live=live.engine.version, why="; ".join(verdict.objections))
        registry.refuse(site, candidate.version, refusal)
    return verdict


def standing_refusal(registry: Registry, site: str, version: str) -> Verdict | None:
    if refusal := registry.refusals(site).get(version):
        found = f"on {refusal.at:%Y-%m-%d} the gate found, against {refusal.live}, that"
        return Verdict(objections=[f"{found} {refusal.why}"])
    return None


def check_candidate(
    candidate: Engine,
    live: Engine,
    screened: ScreenedLabels,
    gate_on: Survey | None = None,
    evidence: SiteEvidence = NO_EVIDENCE,
    *,
    is_replanned: bool = False,
) -> Verdict:
    """`gate_on` takes the place of the stored labels that neither has learned from.

    `is_replanned` says that the candidate's anchors were changed on purpose, on the site's plan.
    """
    if objection := other_system(candidate.manifest, live.manifest):
        return Verdict(objections=[objection])
    if live.manifest.is_surveyed and not candidate.manifest.is_surveyed:
        return Verdict(objections=["it is unsurveyed, and the live version is surveyed"])
    has_coordinates, renamed = live.manifest.has_coordinates, screened.renamed_zones
    unfit = (
        incompatibilities(candidate, live, renamed, evidence.healings)
        if live.manifest.is_surveyed
        else incompatibilities_with_unsurveyed(candidate, live, renamed, is_replanned=is_replanned)
    )
    verdict = Verdict(objections=[*unfit])

    # The scans that bring a site its coordinates are the only ones that the candidate learns from.
    is_same_kind = candidate.manifest.has_coordinates == has_coordinates
    stored = (
        labels_to_gate_on(candidate, screened, evidence) if is_same_kind and not gate_on else None
    )
    if unseen := _unseen_part(gate_on, candidate, live) if gate_on else stored:
        if has_coordinates:
            _compare_errors(verdict, PairedPredictions.of(candidate, live, unseen))
        else:
            _compare_zones(verdict, PairedZones.of(candidate, live, unseen, renamed))
    if gate_on and not (verdict.scans or verdict.objections):
        raise InputError(
            "Neither version puts a scan to gate on near its label: are they of this site, and in"
            " its coordinates?"
            if has_coordinates
            else "No scan to gate on is from a zone of the live version: are they of this site?"
        )
    older = screened.older_seen_by(candidate)
    verdict.recent, objections = compare_on_recent(candidate, live, evidence, older, renamed)
    verdict.objections += objections
    if evidence.fixed_tags:
        verdict.fixed_tags, objections = compare_at_tags(
            candidate, live, evidence.fixed_tags, renamed
        )
        verdict.objections += objections

    learned = seen_ids(candidate.survey_arrays)
    verdict.objections += [
        f"it has learned from held-back labels (import {one.import_name}, where {one.why})"
        for one in screened.held_back
        if not one.is_outlier and np.isin(one.ids, learned).any()
    ][:1]
    if older and is_same_kind and not screened.is_accepted_for(candidate):
        verdict.forgetting = (
            forgetting(candidate, live, older, evidence.healings)
            if has_coordinates
            else forgotten_zones(candidate, live, older, evidence.healings, renamed)
        )
        verdict.objections += verdict.forgetting
    return verdict


def labels_to_gate_on(
    candidate: Engine, screened: ScreenedLabels, evidence: SiteEvidence
) -> Survey | None:
    """Labels from before what the candidate was healed of would only favour the live version."""
    changes = evidence.healings.changes
    later = [one for one in screened.newer if changes.are_shown_by(one.survey)]
    unseen = replace(screened, newer=later).unseen_by(candidate)
    # Nothing tells whether they were taken before an access point moved.
    return unseen.without(changes.moved) if unseen and changes.moved else unseen


def _compare_errors(verdict: Verdict, paired: PairedPredictions) -> None:
    if (compared := paired.compared).any():
        verdict.scans, verdict.left_out = int(compared.sum()), paired.left_out
        verdict.groups = len(np.unique(paired.group[compared]))
        verdict.live_error_m = round(float(paired.old.error_m[compared].mean()), 3)
        verdict.candidate_error_m = round(float(paired.new.error_m[compared].mean()), 3)
        verdict.objections += paired.regressions()


def _compare_zones(verdict: Verdict, paired: PairedZones) -> None:
    if (compared := paired.compared).any():
        verdict.scans, verdict.groups = int(compared.sum()), len(np.unique(paired.group[compared]))
        verdict.candidate_zone_accuracy, verdict.live_zone_accuracy = (
            round(float(right[compared].mean()), 4) for right in paired.right
        )
        verdict.objections += paired.regressions()


def _unseen_part(scans: Survey, candidate: Engine, live: Engine) -> Survey:
    is_seen = is_among(scans, candidate.survey_arrays) | is_among(scans, live.survey_arrays)
    if is_seen.all():
        raise InputError("One of the two versions has learned from the scans to gate on.")
    if not live.manifest.has_coordinates:
        return without_coordinates(scans.take(np.flatnonzero(~is_seen)))
    if not scans.is_placed.all():
        raise InputError("The live version has coordinates, so the scans to gate on need them too.")
    return scans.take(np.flatnonzero(~is_seen)).in_frame(live.manifest.frame)
