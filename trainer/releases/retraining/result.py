"""What a retraining gives."""

from typing import Self

from trainer.releases.gate.verdict import Verdict
from trainer.releases.retraining.outcome import Outcome, RetrainingOutcome
from trainer.scoring.assessment import Assessment


class RetrainingResult(RetrainingOutcome):
    live: str | None = None
    """Before this run."""
    candidate: str | None = None
    new_scans: int = 0
    gate: Verdict | None = None
    assessment: Assessment | None = None
    """Of the version that is live after this run."""

    @classmethod
    def of_nothing_new(cls, site: str, detail: str) -> Self:
        return cls(outcome=Outcome.NOTHING_NEW, site=site, detail=detail)

    def with_remark(self, sentence: str) -> Self:
        return self.model_copy(update={"detail": f"{self.detail} {sentence}".strip()})

    def assessment_of(self, version: str) -> Assessment | None:
        assessed = self.candidate if self.outcome is Outcome.PROMOTED else self.live
        return self.assessment if assessed == version else None
