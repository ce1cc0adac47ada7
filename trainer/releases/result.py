"""What a retraining gives."""

from trainer.releases.gate import Verdict
from trainer.releases.outcome import Outcome, RetrainingOutcome
from trainer.scoring.assessment import Assessment


class RetrainingResult(RetrainingOutcome):
    live: str | None = None
    """Before this run."""
    candidate: str | None = None
    new_scans: int = 0
    gate: Verdict | None = None
    assessment: Assessment | None = None
    """Of the version that is live after this run."""

    def assessment_of(self, version: str) -> Assessment | None:
        assessed = self.candidate if self.outcome is Outcome.PROMOTED else self.live
        return self.assessment if assessed == version else None
