"""How a retraining ends. The API reads this too, so it needs no torch."""

from enum import StrEnum
from typing import Self

from pydantic import BaseModel, Field

from stream_app.errors import WayfixError
from trainer.healing.changes import AccessPointChanges


class Outcome(StrEnum):
    """In the order in which they speak for a run over several sites."""

    FAILED = "failed"
    REFUSED = "refused"
    PROMOTED = "promoted"
    NOTHING_NEW = "nothing_new"

    @property
    def exit_code(self) -> int:
        """2 is left for a wrong option."""
        return {"promoted": 0, "failed": 1, "refused": 3, "nothing_new": 4}[self]


class RetrainingOutcome(BaseModel):
    """What even a retraining that fails has to say."""

    outcome: Outcome
    site: str
    detail: str
    dry_run: bool = False
    held_back: list[str] = Field(default_factory=list)
    healed: AccessPointChanges | None = None
    """What its candidate was healed of, whether or not that went live."""

    @classmethod
    def of_failure(cls, site: str, error: Exception, *, dry_run: bool = False) -> Self:
        detail = str(error) if isinstance(error, WayfixError | OSError) else repr(error)
        return cls(outcome=Outcome.FAILED, site=site, detail=detail, dry_run=dry_run)
