"""A retraining needs the labels that the live version learned from, or it would forget them."""

from collections.abc import Sequence

import numpy as np

from stream_app.engine.model.files import Model
from stream_app.errors import InputError
from trainer.labels.imports import Import
from trainer.labels.store import LabelStore
from trainer.surveys.overlap import NO_IDS, seen_ids

CURE = "add its survey with `wayfix labels add` or `replay --labels`"


class NoLabelsError(InputError):
    pass


def require_labels(store: LabelStore, live: Model, imports: Sequence[Import]) -> bool:
    """Whether some that the live version learned from have been removed on purpose."""
    seen = seen_ids(live.survey_arrays())
    absent = np.setdiff1d(seen, np.concatenate([NO_IDS, *(one.survey.ids for one in imports)]))
    if missing := len(np.setdiff1d(absent, store.removed_ids())):
        raise (InputError if imports else NoLabelsError)(
            f"{missing:,} of the {len(seen):,} scans that version {live.version} learned from"
            f" are not in {store.folder}, and were not removed on purpose: {CURE}."
        )
    if live.manifest.is_surveyed and not imports:
        raise NoLabelsError(f"Site {store.site!r} has no labels: {CURE}.")
    return len(absent) > 0
