"""The end of a retraining: gating its model, publishing it, and making it live."""

from dataclasses import dataclass
from typing import NamedTuple

from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.registry import Registry
from stream_app.registry.site_plan import SitePlan
from stream_app.settings import Settings
from trainer.healing.recent import RecentScans
from trainer.healing.record import HealedSurvey
from trainer.releases.gate.checks import labels_to_gate_on, pass_gate, standing_refusal
from trainer.releases.gate.evidence import SiteEvidence
from trainer.releases.gate.verdict import Verdict
from trainer.releases.live_site import LiveSite
from trainer.releases.retraining.outcome import Outcome
from trainer.releases.retraining.result import RetrainingResult
from trainer.scoring.assessment import Assessment
from trainer.surveys.survey import Survey


class Proposal(NamedTuple):
    """A healing that has yet to be trained on."""

    healed: HealedSurvey
    for_gate: RecentScans
    """Scans since the change that it did not use."""


@dataclass(frozen=True)
class Release:
    settings: Settings
    site: str
    plan: SitePlan
    dry_run: bool

    def of(
        self, model: Model, live: LiveSite | None, proposal: Proposal | None = None
    ) -> RetrainingResult:
        site, version, registry = self.site, model.version, Registry(self.settings)
        candidate, replaced = Engine(model, self.settings.device), live and live.engine.version
        changes = proposal.healed.changes if proposal else None
        name = version + f", healed ({changes})," * bool(changes)
        # Gated before it is published, so that no crash leaves a refused version unmarked.
        verdict, unseen = self._verdict(model, candidate, live, proposal)
        if not self.dry_run:
            registry.publish(
                site, model, self._report(model, candidate, unseen) if unseen else None
            )
        result = RetrainingResult(
            outcome=Outcome.REFUSED,
            site=site,
            detail=verdict.refusal(name),
            candidate=version,
            healed=changes,
            gate=verdict if live else None,
        )
        if verdict.objections:
            return result
        result.assessment = Assessment.of(model, unseen, engine=candidate, plan=self.plan)
        source = "labels" if model.manifest.is_surveyed else "anchors"
        made = f"healed ({changes})" if changes else "retrained"
        why = f"{made}; {verdict.summary()}" if live else f"trained from the site's {source}"
        if not self.dry_run:
            registry.activate(site, version, replaced, why)
        how = f": {verdict.summary()}" if live else ", as the site's first"
        result.outcome = Outcome.PROMOTED
        result.detail = f"Version {name} {'would go' if self.dry_run else 'is'} live{how}."
        return result

    def _report(self, model: Model, candidate: Engine, unseen: Survey) -> dict[str, bytes]:
        # Matplotlib is slow to import, and most runs write no report.
        from trainer.scoring.report import report_files  # noqa: PLC0415
        from trainer.scoring.report.plans import DrawnPlans  # noqa: PLC0415

        return report_files(model, candidate, unseen, DrawnPlans.of(self.settings, self.site))

    def _verdict(
        self, model: Model, candidate: Engine, live: LiveSite | None, proposal: Proposal | None
    ) -> tuple[Verdict, Survey | None]:
        """With the labelled scans that it went by."""
        registry, site = Registry(self.settings), self.site
        if live is None:
            return standing_refusal(registry, site, candidate.version) or Verdict(), None
        set_aside = proposal.for_gate if proposal else None
        evidence = SiteEvidence.of(self.settings, site, model, live, set_aside)
        verdict = pass_gate(registry, site, candidate, live, evidence, dry_run=self.dry_run)
        unseen = labels_to_gate_on(candidate, live.screened, evidence) if verdict.scans else None
        return verdict, unseen
