"""Making a candidate to follow the live version: from new labels, by healing, or both."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

from stream_app.engine.arrays import Hashes
from stream_app.engine.model.files import Model
from stream_app.registry.site_plan import SitePlan
from trainer.healing.record import Healing
from trainer.labels.screening import joined, without
from trainer.releases.live_site import LiveSite
from trainer.releases.retraining.gate_scans import set_aside
from trainer.releases.retraining.outcome import Outcome
from trainer.releases.retraining.release import Proposal, Release
from trainer.releases.retraining.result import RetrainingResult
from trainer.releases.retraining.site_facts import next_facts
from trainer.releases.retraining.site_healing import SiteHealing
from trainer.releases.retraining.training_sets import TrainingSet
from trainer.surveys.facts import SiteFacts
from trainer.surveys.overlap import NO_IDS

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Improvement:
    live: LiveSite
    healing: SiteHealing
    train: Callable[[TrainingSet], Model]
    release: Release

    def by_labels(self, facts: SiteFacts, *, must_train: bool, afresh: bool) -> RetrainingResult:
        """`afresh` drops what the live version has been healed of."""
        if (kept := self.live.healing) and afresh:
            kept, must_train = Healing(), True
        live, screened = self.live, self.live.screened
        newer = joined(screened.newer)
        for_gate = set_aside(newer, live.engine) if newer else None
        if for_gate is None and not must_train:
            result = RetrainingResult.of_nothing_new(
                self.release.site,
                f"The {len(newer)} new scans are from too few spots to learn and gate on."
                if newer
                else "The live version has learned from every label and anchor.",
            )
        else:
            imports = without(
                [*screened.older, *screened.newer], NO_IDS if for_gate is None else for_gate
            )
            result = self._of_labels(TrainingSet.following(live, imports, facts, kept))
        result.new_scans = len(newer) if newer else 0
        return result

    def by_healing(self, otherwise: RetrainingResult, held_back: Hashes) -> RetrainingResult:
        """From the live version's own labels and plan, since others were refused or rolled back."""
        model, screened = self.live.model, self.live.screened
        if not self.healing.sample:
            return otherwise.with_remark(self.healing.why_no_sample)
        if not screened.older:
            return otherwise
        trusted = replace(screened, newer=without(screened.newer, held_back))
        live = self.live._replace(screened=trusted, is_replanned=False)
        facts = next_facts(SitePlan(), model, ())
        labels = TrainingSet.following(live, screened.older, facts, live.healing)
        if isinstance(proposal := self.healing.proposal(labels), str):
            return otherwise.with_remark(proposal)
        result = self._healed(labels, proposal, live)
        self.healing.note(proposal, result)
        return result

    def _of_labels(self, labels: TrainingSet) -> RetrainingResult:
        """Healed too, unless the gate refuses that: good labels must not wait on a bad healing."""
        if isinstance(proposal := self.healing.proposal(labels), Proposal):
            result = self._healed(labels, proposal, self.live)
            if result.outcome is Outcome.PROMOTED:
                self.healing.note(proposal, result)
                return result
            log.warning("%s Trying again without this healing.", result.detail)
        return self.release.of(self.train(labels), self.live)

    def _healed(self, labels: TrainingSet, proposal: Proposal, live: LiveSite) -> RetrainingResult:
        log.info("Healing from recent scans (%s).", proposal.healed.changes)
        return self.release.of(self.train(labels.after(proposal.healed)), live, proposal)
