"""The gate: all that a candidate must pass to replace the live version, however it was made."""

import numpy as np
from pydantic import BaseModel, Field

from stream_app.engine.engine import Engine
from stream_app.errors import InputError
from stream_app.registry import Refusal, Registry
from trainer.labels.screening import ScreenedLabels
from trainer.releases.compatibility import incompatibilities, other_system
from trainer.releases.regressions import PairedPredictions, forgetting
from trainer.surveys.overlap import is_among, seen_ids
from trainer.surveys.survey import Survey


class Verdict(BaseModel):
    scans: int = 0
    groups: int = 0
    left_out: int = 0
    """Scans whose labels are far from both versions' answers."""
    live_error_m: float | None = None
    candidate_error_m: float | None = None
    objections: list[str] = Field(default_factory=list)
    forgetting: list[str] = Field(default_factory=list, exclude=True)
    """Those of the objections that the new labels are to blame for."""

    def refusal(self, version: str) -> str:
        objections = "; ".join(self.objections)
        return f"Version {version} is refused: {objections} (`promote --force` overrides the gate)."

    def summary(self) -> str:
        if not self.scans:
            return (
                "it has the live version's access points, floors, zones and coordinates, but"
                " there were no scans to gate on"
            )
        return (
            f"on {self.scans:,} scans in {self.groups:,} groups that neither learned from, its"
            f" mean error is {self.candidate_error_m:.2f} m against {self.live_error_m:.2f} m"
        ) + f", leaving out {self.left_out:,} labelled far from both answers" * bool(self.left_out)


def pass_gate(
    registry: Registry,
    site: str,
    candidate: Engine,
    live: Engine,
    screened: ScreenedLabels,
    *,
    gate_on: Survey | None = None,
    dry_run: bool = False,
) -> Verdict:
    """A refusal is recorded, and stands until a person accepts labels or forces the version."""
    if not screened.accepted and (earlier := standing_refusal(registry, site, candidate.version)):
        return earlier
    verdict = check_candidate(candidate, live, screened, gate_on)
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
    candidate: Engine, live: Engine, screened: ScreenedLabels, gate_on: Survey | None = None
) -> Verdict:
    """`gate_on` takes the place of the stored labels that neither has learned from."""
    if objection := other_system(candidate, live):
        return Verdict(objections=[objection])
    verdict = Verdict(objections=[*incompatibilities(candidate, live, screened.renamed_zones)])

    unseen = _unseen_part(gate_on, candidate, live) if gate_on else screened.unseen_by(candidate)
    if unseen and (paired := PairedPredictions.of(candidate, live, unseen)).compared.any():
        compared = paired.compared
        verdict.scans, verdict.left_out = int(compared.sum()), paired.left_out
        verdict.groups = len(np.unique(paired.group[compared]))
        verdict.live_error_m = round(float(paired.old.error_m[compared].mean()), 3)
        verdict.candidate_error_m = round(float(paired.new.error_m[compared].mean()), 3)
        verdict.objections += paired.regressions()
    elif gate_on and not verdict.objections:
        raise InputError(
            "Neither version puts a scan to gate on near its label: are they of this site, and in"
            " its coordinates?"
        )

    learned = seen_ids(candidate.survey_arrays)
    verdict.objections += [
        f"it has learned from held-back labels (import {one.import_name}, where {one.why})"
        for one in screened.held_back
        if not one.is_outlier and np.isin(one.ids, learned).any()
    ][:1]
    if not screened.is_accepted_for(candidate) and (older := screened.older_seen_by(candidate)):
        verdict.forgetting = forgetting(candidate, live, older)
        verdict.objections += verdict.forgetting
    return verdict


def _unseen_part(scans: Survey, candidate: Engine, live: Engine) -> Survey:
    is_seen = is_among(scans, candidate.survey_arrays) | is_among(scans, live.survey_arrays)
    if is_seen.all():
        raise InputError("One of the two versions has learned from the scans to gate on.")
    return scans.take(np.flatnonzero(~is_seen)).in_frame(live.manifest.frame)
