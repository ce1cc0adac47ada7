"""The gate: all that a candidate must pass to replace the live version, however it was made."""

import numpy as np
from pydantic import BaseModel, Field

from stream_app.engine.engine import Engine
from stream_app.errors import InputError
from stream_app.registry import Refusal, Registry
from trainer.labels.screening import ScreenedLabels
from trainer.releases.compatibility import incompatibilities, incompatibilities_with_unsurveyed
from trainer.releases.regressions import PairedPredictions, forgetting
from trainer.releases.systems import other_system
from trainer.releases.zone_regressions import PairedZones, forgotten_zones
from trainer.surveys.kinds import without_coordinates
from trainer.surveys.overlap import is_among, seen_ids
from trainer.surveys.survey import Survey


class Verdict(BaseModel):
    scans: int = 0
    groups: int = 0
    left_out: int = 0
    """Scans whose labels are far from both versions' answers."""
    live_error_m: float | None = None
    candidate_error_m: float | None = None
    live_zone_accuracy: float | None = None
    """In place of the errors, where the live version has zones alone, as is the next."""
    candidate_zone_accuracy: float | None = None
    objections: list[str] = Field(default_factory=list)
    forgetting: list[str] = Field(default_factory=list, exclude=True)
    """Those of the objections that the new labels are to blame for."""

    def refusal(self, version: str) -> str:
        objections = "; ".join(self.objections)
        return f"Version {version} is refused: {objections} (`promote --force` overrides the gate)."

    def summary(self) -> str:
        if not self.scans:
            return "it can serve the site, but there were no scans to gate on"
        found = (
            f"its mean error is {self.candidate_error_m:.2f} m against {self.live_error_m:.2f} m"
            if self.live_zone_accuracy is None
            else f"{self.candidate_zone_accuracy:.1%} of its zones are right against"
            f" {self.live_zone_accuracy:.1%}"
        )
        return (
            f"on {self.scans:,} scans in {self.groups:,} groups that neither learned from, {found}"
        ) + f", leaving out {self.left_out:,} labelled far from both answers" * bool(self.left_out)


def pass_gate(  # noqa: PLR0913
    registry: Registry,
    site: str,
    candidate: Engine,
    live: Engine,
    screened: ScreenedLabels,
    *,
    gate_on: Survey | None = None,
    is_replanned: bool = False,
    dry_run: bool = False,
) -> Verdict:
    """A refusal is recorded, and stands until a person accepts labels or forces the version."""
    if not screened.accepted and (earlier := standing_refusal(registry, site, candidate.version)):
        return earlier
    verdict = check_candidate(candidate, live, screened, gate_on, is_replanned=is_replanned)
    if verdict.objections and not dry_run:
        refusal = Refusal(live=live.version, why="; ".join(verdict.objections))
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
        incompatibilities(candidate, live, renamed)
        if live.manifest.is_surveyed
        else incompatibilities_with_unsurveyed(candidate, live, renamed, is_replanned=is_replanned)
    )
    verdict = Verdict(objections=[*unfit])

    # The scans that bring a site its coordinates are the only ones that the candidate learns from.
    is_same_kind = candidate.manifest.has_coordinates == has_coordinates
    stored = screened.unseen_by(candidate) if is_same_kind and not gate_on else None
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

    learned = seen_ids(candidate.survey_arrays)
    verdict.objections += [
        f"it has learned from held-back labels (import {one.import_name}, where {one.why})"
        for one in screened.held_back
        if not one.is_outlier and np.isin(one.ids, learned).any()
    ][:1]
    older = screened.older_seen_by(candidate)
    if older and is_same_kind and not screened.is_accepted_for(candidate):
        verdict.forgetting = (
            forgetting(candidate, live, older)
            if has_coordinates
            else forgotten_zones(candidate, live, older, renamed)
        )
        verdict.objections += verdict.forgetting
    return verdict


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
