"""Healing for a retraining: from the site's sample, and only if that is worth a new version."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stream_app.engine.drift.quorum import FEWEST_DAYS
from stream_app.engine.model.files import Model
from stream_app.registry import Registry
from stream_app.settings import Settings
from trainer.healing.recent import RecentScans
from trainer.healing.record import Healing
from trainer.healing.steps import heal
from trainer.labels.store import LabelStore
from trainer.releases.gate.agreement import FEWEST_SCANS
from trainer.releases.recent_scans import sampled_scans
from trainer.releases.retraining.healing_attempts import HealingAttempt, HealingAttempts, is_repeat
from trainer.releases.retraining.outcome import Outcome
from trainer.releases.retraining.release import Proposal
from trainer.releases.retraining.result import RetrainingResult
from trainer.releases.retraining.training_sets import TrainingSet
from trainer.surveys.survey import hashes_of

ONE_SET_ASIDE_IN = 5
"""Of the recent scans, for the gate. The rest are healing's, which gains more from each."""
TOO_FEW = "There are too few recent scans yet to both heal from and gate on."
TRY_ANYWAY = "`wayfix retrain --heal` tries again now"


@dataclass(frozen=True)
class SiteHealing:
    settings: Settings
    store: LabelStore
    live: Model
    is_wanted: bool | None
    """If true, even for changes that were refused or rolled back."""
    dry_run: bool

    @cached_property
    def sample(self) -> RecentScans | None:
        return sampled_scans(self.settings, self.store.site) if self._heals else None

    @property
    def _heals(self) -> bool:
        """An unsurveyed site has no survey to heal."""
        return self.is_wanted is not False and self.live.manifest.is_surveyed

    @property
    def why_no_sample(self) -> str:
        return "Workers have kept no recent scans to heal from." * self._heals

    def proposal(self, labels: TrainingSet) -> Proposal | str:
        """Or a sentence that says why there is none."""
        if not (labels.surveys and (sample := self.sample)):
            return self.why_no_sample
        if not (len(labels.surveys[0].readings.dbm) and len(sample.readings.dbm)):
            return ""  # Healing changes only signals, and this site goes by ranges.
        # By its readings, so that a repeated scan is never on both sides.
        hashes = sample.readings.hashes(hashes_of(sample.access_points.names))
        is_aside = hashes % ONE_SET_ASIDE_IN == 0
        if is_aside.all():
            return TOO_FEW
        used = sample.take(np.flatnonzero(~is_aside))
        healed = heal(labels.surveys[0], used, self.live.manifest.frame, labels.facts.denied)
        if not healed.changes:
            return healed.detail
        # Healing has gone by the latest days, even if a few of their scans seem to be older.
        is_later = sample.day >= min(healed.since_day, np.unique(sample.day)[-FEWEST_DAYS:][0])
        if (is_aside & is_later).sum() < FEWEST_SCANS:
            return TOO_FEW
        proposal = Proposal(healed, sample.take(np.flatnonzero(is_aside & is_later)))
        return (not self.is_wanted and self._why_unwanted(proposal)) or proposal

    def note(self, proposal: Proposal, result: RetrainingResult) -> None:
        if self.dry_run:
            return
        attempt = HealingAttempt(
            live=self.live.version,
            candidate=result.candidate,
            is_refused=result.outcome is Outcome.REFUSED,
            changes=proposal.healed.changes,
            scans=len(proposal.for_gate),
            last_day=proposal.for_gate.day.max(),
        )
        HealingAttempts(self.store).add(attempt)

    def _why_unwanted(self, proposal: Proposal) -> str | None:
        changes, attempts = proposal.healed.changes, HealingAttempts(self.store).all()
        history = Registry(self.settings).history(self.store.site)
        kept = Healing.of(self.live).rounds
        left = {one.replaced for one in history if one.action == "rollback"}
        undone = [one for one in attempts if one.candidate in left and one.changes not in kept]
        if is_repeat(changes, undone):
            return (
                f"Version {undone[-1].candidate} was healed of the same changes ({changes}), and"
                f" was rolled back. Healing waits for other changes: {TRY_ANYWAY}."
            )
        refused = [
            one
            for one in attempts
            if one.is_refused
            and one.live == self.live.version
            and not one.has_less_evidence_than(proposal.for_gate.day)
        ]
        if is_repeat(changes, refused):
            return (
                f"Version {refused[-1].candidate} was healed of the same changes ({changes}), and"
                f" was refused. Healing waits for more recent scans: {TRY_ANYWAY}."
            )
        return None
