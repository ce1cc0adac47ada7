"""What a retraining was given, in brief, so that the next can tell whether anything is new.

It is kept with the labels, apart from the live version, or the next run would undo a rollback.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple, Self

from stream_app.engine.arrays import Hashes
from stream_app.registry.site_plan import SitePlan
from trainer.labels.imports import Import
from trainer.labels.screening import digest_of
from trainer.labels.store import LabelStore
from trainer.surveys.overlap import NO_IDS


class RunDigests(NamedTuple):
    """Each covers the plan too."""

    of_all: str = ""
    of_trusted: str = ""
    """The labels that were not held back."""

    @classmethod
    def of(cls, imports: Sequence[Import], plan: SitePlan, held_back: Hashes = NO_IDS) -> Self:
        planned = _digest_of_plan(plan)
        return cls(digest_of(imports) + planned, digest_of(imports, held_back) + planned)

    @classmethod
    def of_last_run(cls, store: LabelStore) -> Self:
        of_all, _, of_trusted = store.last_run().partition(" ")
        return cls(of_all, of_trusted)


def _digest_of_plan(plan: SitePlan) -> str:
    """Of the parts that training uses. Empty if there are none."""
    used: list[object] = [*(zone for zone in plan.zones if zone.outline), *(plan.on_earth or ())]
    if plan.anchors is not None:
        used.append(sorted(map(repr, plan.anchors)))
    return hashlib.sha256(repr(used).encode()).hexdigest() if used else ""
