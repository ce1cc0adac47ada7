"""Erasing a device from every store that Wayfix controls, and saying what that leaves."""

import asyncio
from contextlib import suppress
from datetime import datetime

from pydantic import BaseModel, ConfigDict

from schemas.times import datetime_of, now_ms
from stream_app.errors import NoDatabaseError, ServerError
from stream_app.kafka.topics import longest_kept_ms
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.erasure import ErasedRows, erase_device
from stream_app.registry.forgotten import ForgottenDevices
from stream_app.settings import Settings

BY_ITS_RECORDER = "A recorder erases it from its own within seconds, or when it next starts."


class Remainder(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    where: str
    until: datetime | None = None
    """At the latest. Null if there is no such time, or it is not known."""
    detail: str


class Forgetting(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    device_id: str
    sites: list[str]
    """Those at which it was known."""
    stays: int
    events: int
    labels: int
    """Labelled scans that no longer name it. They stay in the survey."""
    remains: list[Remainder]


async def forget(settings: Settings, database: Database, device_id: str) -> Forgetting:
    """Doing it again is safe, and finishes what a failure left."""
    remains = []
    try:
        erased = await database.write(erase_device, database, device_id)
    except NoDatabaseError:
        erased = ErasedRows([], 0, 0, now_ms())
        detail = f"There is none at {database.address}. {BY_ITS_RECORDER}"
        remains.append(Remainder(where="the recorder's database", detail=detail))
    await asyncio.to_thread(ForgottenDevices(settings).add, device_id, erased.until_ms)
    labels = await asyncio.to_thread(_unname_labels, settings, device_id)
    remains += await _in_kafka(settings)
    copies = "Backups, survey files and the programs that Wayfix has told keep what they have."
    return Forgetting(
        device_id=device_id,
        sites=erased.sites,
        stays=erased.stays,
        events=erased.events,
        labels=labels,
        remains=[*remains, Remainder(where="copies", detail=copies)],
    )


def _unname_labels(settings: Settings, device_id: str) -> int:
    if not settings.labels_dir.exists():
        return 0
    from trainer.labels.store import LabelStore  # noqa: PLC0415 - An API seldom needs Arrow.

    count = 0
    for store in LabelStore.every(settings.labels_dir):
        with store.locked():
            count += store.unname(device_id)
    return count


async def _in_kafka(settings: Settings) -> list[Remainder]:
    kept_ms: dict[str, int | None] = dict.fromkeys(settings.topics)
    with suppress(ServerError):
        kept_ms = await longest_kept_ms(settings)
    details = {
        settings.positions: "Kafka cannot delete single records. Recorders now pass them over.",
        settings.labels: "They wait for `wayfix retrain`. Forget it again after that.",
    }
    return [
        Remainder(
            where=f"Kafka's topic {topic}",
            until=None if ms is None else datetime_of(now_ms() + ms),
            detail=details.get(topic, "Kafka cannot delete single records."),
        )
        for topic, ms in kept_ms.items()
    ]
