"""What a retraining starts from: the stored labels, with those that were waiting on their topic."""

import asyncio
import logging
from datetime import UTC, datetime
from typing import NamedTuple

from stream_app.kafka.topics import stop_labels_expiring
from stream_app.settings import Settings
from trainer.labels.corrections import Correction, chained
from trainer.labels.gathering import gather
from trainer.labels.imports import Import
from trainer.labels.store import LabelStore
from trainer.labels.trimming import trim_labels
from trainer.surveys.survey import Survey

log = logging.getLogger(__name__)

CORRECTED_BY_THE_TOPIC = ("zone",)
"""A record's time and key stand in for those that its scan lacks, so they correct nothing."""


class StoredLabels(NamedTuple):
    imports: list[Import]
    rezoned: dict[str, str] | None
    """As `LabelStore.rezoned`."""


def stored(store: LabelStore) -> StoredLabels:
    return StoredLabels(store.imports(), store.rezoned())


def gathered(store: LabelStore, settings: Settings) -> StoredLabels:
    def keep(survey: Survey) -> None:
        store.correct(survey, CORRECTED_BY_THE_TOPIC)
        store.add(survey, settings.labels, even_if_removed=False)

    if invalid := asyncio.run(gather(settings, store.site, keep, commit=True)):
        log.warning("%d labels are invalid: see `wayfix dead-letters list`.", invalid)
    asyncio.run(stop_labels_expiring(settings))
    asyncio.run(trim_labels(settings))
    return stored(store)


def as_if_gathered(store: LabelStore, settings: Settings) -> StoredLabels:
    """For a dry run, which writes nothing to the disk or to Kafka."""
    waiting: list[Survey] = []
    if invalid := asyncio.run(gather(settings, store.site, waiting.append, commit=False)):
        log.warning("%d labels are invalid.", invalid)
    imports, rezoned = stored(store)
    for survey in waiting:
        correction = Correction.of(imports, survey, CORRECTED_BY_THE_TOPIC)
        imports = [*{one.name: one for one in imports + correction.imports}.values()]
        if correction.changes_zones:
            rezoned = chained(rezoned, correction.renamed_zones)
        if fresh := store.fresh_part(survey, even_if_removed=False):
            imports.append(Import("not yet stored", settings.labels, datetime.now(UTC), fresh))
    return StoredLabels(imports, rezoned)
