"""The healings that have been tried, so that a nightly run does not repeat one that was unwanted.

They are kept with the labels, as the run digests are, since they must outlast a rollback.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError

from stream_app.engine.arrays import Ints
from trainer.atomic import replace_file
from trainer.healing.changes import AccessPointChanges
from trainer.labels.store import LabelStore

FILE = "healing-attempts.json"
MOST_KEPT = 20
"""Far more than anyone rolls back by."""
ANOTHER_CHANGE = 0.2
"""Changes are others if over this share of their access points were in no earlier attempt.
A few come and go at the edge of belief from one night's sample to the next."""
MORE_SCANS = 2.0
"""Evidence has grown if there are this many times the scans, or if most are from later days."""


class HealingAttempt(BaseModel):
    live: str
    candidate: str
    is_refused: bool
    changes: AccessPointChanges
    scans: int
    last_day: int

    def has_less_evidence_than(self, days: Ints) -> bool:
        """`days` has one for each scan."""
        return len(days) >= MORE_SCANS * self.scans or bool(np.median(days) > self.last_day)


class HealingAttempts:
    _FORM = TypeAdapter(list[HealingAttempt])

    def __init__(self, store: LabelStore) -> None:
        self._path = store.folder / FILE

    def all(self) -> list[HealingAttempt]:
        """The oldest first. If they are lost, the worst is that one is tried again."""
        with suppress(FileNotFoundError, ValidationError):
            return self._FORM.validate_json(self._path.read_bytes())
        return []

    def add(self, attempt: HealingAttempt) -> None:
        replace_file(self._path, self._FORM.dump_json([*self.all(), attempt][-MOST_KEPT:]))


def is_repeat(changes: AccessPointChanges, attempts: Sequence[HealingAttempt]) -> bool:
    names, tried = _names(changes), {name for one in attempts for name in _names(one.changes)}
    return len(names - tried) <= ANOTHER_CHANGE * len(names)


def _names(changes: AccessPointChanges) -> set[str]:
    kinds = changes.gone, changes.new, changes.moved, changes.replaced, changes.replaced.values()
    return {name for kind in kinds for name in kind}
