"""The labels that the survey page records. Each walk is an import, which it can still change."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

import numpy as np

from stream_app.engine.arrays import Mask
from stream_app.engine.model.manifest import Cell
from stream_app.registry.site_plan import Edges
from trainer.labels.imports import Import
from trainer.labels.store import LabelStore
from trainer.surveys.survey import Survey

SOURCE = "survey page"
NAME_PREFIX = "walk-"
ONE_SURVEY_WITHIN = timedelta(days=1)
"""Walks this close in time saw the same access points."""


def walk_of(import_: Import) -> str | None:
    return import_.name.removeprefix(NAME_PREFIX) if import_.source == SOURCE else None


def walks_on(store: LabelStore, cell: Cell) -> Iterator[tuple[Import, Mask]]:
    """Those with points on that floor, and which of their scans those are."""
    for import_ in filter(walk_of, store.imports()):
        survey = import_.survey
        if (is_here := survey.is_placed & (survey.cell_among([cell]) == 0)).any():
            yield import_, is_here


def move_walks(store: LabelStore, cell: Cell, old: Edges, new: Edges) -> None:
    """Keeps a floor's labels where they were tapped on its image, whose edges have changed."""
    (old_low, old_high), (new_low, new_high) = np.reshape([old, new], (2, 2, 2))
    scale = (new_high - new_low) / (old_high - old_low)
    for import_, is_here in walks_on(store, cell):
        survey = import_.survey
        xy = np.where(is_here[:, None], new_low + (survey.xy - old_low) * scale, survey.xy)
        store.put(import_.name, SOURCE, survey.moved_to(xy), import_)


def as_surveys(imports: Sequence[Import]) -> Iterator[Survey]:
    """A day's walks are one survey, or what each heard alone would be taken for a change."""
    together: list[Import] = []
    for import_ in imports:
        if together and not (
            walk_of(import_)
            and walk_of(together[0])
            and import_.added_at - together[0].added_at < ONE_SURVEY_WITHIN
        ):
            yield Survey.joined([one.survey for one in together])
            together = []
        together.append(import_)
    if together:
        yield Survey.joined([one.survey for one in together])
