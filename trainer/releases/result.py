"""What a retraining gives."""

from typing import Self

from pydantic import BaseModel, Field

from stream_app.errors import WayfixError
from trainer.releases.gate import Verdict
from trainer.releases.outcome import Outcome
from trainer.scoring.assessment import Assessment


class RetrainingResult(BaseModel):
    outcome: Outcome
    site: str
    detail: str
    dry_run: bool = False
    live: str | None = None
    """Before this run."""
    candidate: str | None = None
    new_scans: int = 0
    held_back: list[str] = Field(default_factory=list)
    gate: Verdict | None = None
    assessment: Assessment | None = None
    """Of the version that is live after this run."""

    @classmethod
    def of_failure(cls, site: str, error: Exception, *, dry_run: bool) -> Self:
        detail = str(error) if isinstance(error, WayfixError | OSError) else repr(error)
        return cls(outcome=Outcome.FAILED, site=site, detail=detail, dry_run=dry_run)
