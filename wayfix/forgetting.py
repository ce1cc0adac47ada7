"""Erasing a device from every store that Wayfix controls, and saying what that leaves."""

import asyncio
from contextlib import suppress
from itertools import groupby

from pydantic import BaseModel, ConfigDict

from schemas.times import Timestamp, datetime_of, now_ms
from stream_app.errors import NoDatabaseError, ServerError
from stream_app.kafka.topics import longest_kept_ms
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.erasure import ErasedRows, erase_device
from stream_app.recorder.store.queries import Whereabouts
from stream_app.registry.forgotten import ForgottenDevices
from stream_app.registry.plans import SitePlans
from stream_app.registry.sample import SiteSamples
from stream_app.settings import Settings
from stream_app.text import local_time, printable, some_of
from wayfix.answers import id_as_recorded

BY_ITS_RECORDER = "A recorder erases it from its own within seconds, or when it next starts."


class Remainder(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    where: str
    until: Timestamp | None = None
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
    sampled_scans: int
    """Those dropped from the samples for healing: its own, and the rest of its group's."""
    fixed_at: list[str]
    """The sites at which it was a fixed tag, and no longer is."""
    remains: list[Remainder]

    def describe(self) -> str:
        counts = f"Stays: {self.stays:,}. Events: {self.events:,}."
        lines = [
            f"Erased {self.device_id} at {some_of(self.sites)}. {counts}"
            if self.sites
            else f"Nothing of {self.device_id} was found here. Check its id, and its case."
        ]
        if self.labels:
            lines.append(f"Labelled scans that stay in the survey without its id: {self.labels:,}.")
        if self.sampled_scans:
            lines.append(
                "Scans dropped from the samples for healing, which cannot tell it from the rest of"
                f" its group: {self.sampled_scans:,}."
            )
        if self.fixed_at:
            lines.append(f"It is no longer a fixed tag at {some_of(self.fixed_at)}.")
        lines.append("If it sends more scans, those are recorded. Its earlier ones may remain in:")
        for detail, places in groupby(self.remains, lambda one: one.detail):
            for one in places:
                until = f", until {local_time(one.until)} at the latest" if one.until else ""
                lines.append(f"- {one.where}{until}")
            lines.append(f"  {detail}")
        return "\n".join(map(printable, lines))


async def forget(settings: Settings, database: Database, device_id: str) -> Forgetting:
    """Doing it again is safe, and finishes what a failure left."""
    remains = []
    try:
        device_id = await database.read(id_as_recorded, Whereabouts(database), device_id)
        erased = await database.write(erase_device, database, device_id)
    except NoDatabaseError:
        erased = ErasedRows([], 0, 0, now_ms())
        detail = f"There is none at {database.address}. {BY_ITS_RECORDER}"
        remains.append(Remainder(where="the recorder's database", detail=detail))
    await asyncio.to_thread(ForgottenDevices(settings).add, device_id, erased.until_ms)
    sampled_scans = await asyncio.to_thread(SiteSamples(settings).forget, device_id)
    labels = await asyncio.to_thread(_unname_labels, settings, device_id)
    fixed_at = await asyncio.to_thread(SitePlans(settings).forget_fixed_tag, device_id)
    remains += await _in_kafka(settings)
    copies = "backups, your own files, and programs that had its events"
    remains.append(Remainder(where=copies, detail="Wayfix cannot reach those."))
    return Forgetting(
        device_id=device_id,
        sites=sorted({*erased.sites, *fixed_at}),
        stays=erased.stays,
        events=erased.events,
        labels=labels,
        sampled_scans=sampled_scans,
        fixed_at=fixed_at,
        remains=remains,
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
    for_labels = "Labels wait there for `wayfix retrain`, so forget it again after the next."
    for_others = "Kafka cannot delete single records. Recorders now pass these over."
    return [
        Remainder(
            where=f"Kafka's topic {topic}",
            until=None if ms is None else datetime_of(now_ms() + ms),
            detail=for_labels if topic == settings.labels else for_others,
        )
        for topic, ms in kept_ms.items()
    ]
