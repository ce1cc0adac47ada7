"""How a retraining ends."""

from enum import StrEnum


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
