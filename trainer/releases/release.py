"""The end of a retraining: gating its model, publishing it, and making it live."""

from dataclasses import dataclass
from typing import NamedTuple

from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.registry import Registry
from stream_app.registry.site_plan import SitePlan
from stream_app.settings import Settings
from trainer.labels.screening import ScreenedLabels
from trainer.releases.gate import Verdict, pass_gate, standing_refusal
from trainer.releases.outcome import Outcome
from trainer.releases.result import RetrainingResult
from trainer.scoring.assessment import Assessment
from trainer.scoring.report import report_files
from trainer.scoring.report.plans import DrawnPlans


class LiveSite(NamedTuple):
    """The live version, and the site's labels as it sorts them."""

    engine: Engine
    screened: ScreenedLabels
    is_replanned: bool
    """Whether the site's plan has other anchors than that version."""


@dataclass(frozen=True)
class Release:
    settings: Settings
    site: str
    plan: SitePlan
    dry_run: bool

    def of(self, model: Model, live: LiveSite | None) -> RetrainingResult:
        site, version, registry = self.site, model.version, Registry(self.settings)
        candidate, replaced = Engine(model, self.settings.device), live and live.engine.version
        # Gated before it is published, so that no crash leaves a refused version unmarked.
        verdict = self._verdict(registry, candidate, live)
        unseen = live.screened.unseen_by(candidate) if live and verdict.scans else None
        if not self.dry_run:
            drawn = DrawnPlans.of(self.settings, site)
            report = report_files(model, candidate, unseen, drawn) if unseen else None
            registry.publish(site, model, report)
        result = RetrainingResult(
            outcome=Outcome.REFUSED,
            site=site,
            detail=verdict.refusal(version),
            candidate=version,
            gate=verdict if live else None,
        )
        if verdict.objections:
            return result
        result.assessment = Assessment.of(model, unseen, engine=candidate, plan=self.plan)
        source = "labels" if model.manifest.is_surveyed else "anchors"
        why = f"retrained; {verdict.summary()}" if live else f"trained from the site's {source}"
        if not self.dry_run:
            registry.activate(site, version, replaced, why)
        how = f": {verdict.summary()}" if live else ", as the site's first"
        result.outcome = Outcome.PROMOTED
        result.detail = f"Version {version} {'would go' if self.dry_run else 'is'} live{how}."
        return result

    def _verdict(self, registry: Registry, candidate: Engine, live: LiveSite | None) -> Verdict:
        if live is None:
            return standing_refusal(registry, self.site, candidate.version) or Verdict()
        engine, screened, is_replanned = live
        return pass_gate(
            registry,
            self.site,
            candidate,
            engine,
            screened,
            is_replanned=is_replanned,
            dry_run=self.dry_run,
        )
