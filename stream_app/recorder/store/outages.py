"""The record of times when Wayfix was not working, and what is not working now."""

from collections.abc import Collection
from enum import StrEnum

from pydantic import BaseModel, ConfigDict
from sqlalchemy import func, select

from schemas.times import Timestamp, datetime_of, now_ms
from stream_app.recorder.history.silence import EVERY_SITE, Outage, Outages
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.tables import outages, partitions, summary

UNWATCHED_AFTER_MS = 15_000
"""Longer than a check takes when its servers time out, and than a rebalance."""


class OutageCause(StrEnum):
    KAFKA = "kafka"
    REDIS = "redis"
    WORKER = "worker"
    API = "api"
    RECORDER = "recorder"


DETAILS = {
    OutageCause.KAFKA: "Kafka is out of reach, so no new positions arrive.",
    OutageCause.REDIS: "Redis is out of reach, so silent devices are not noticed.",
    OutageCause.WORKER: "No worker is keeping up with this site's scans.",
    OutageCause.API: "No API is taking scans in, or it has lost its MQTT broker.",
    OutageCause.RECORDER: "The recorder has stopped or is behind, so newer positions are missing.",
}


class Interruption(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    cause: OutageCause
    since: Timestamp | None
    """Null if it has never worked."""
    detail: str

    @classmethod
    def of(cls, cause: OutageCause, since_ms: int | None) -> "Interruption":
        since = datetime_of(since_ms) if since_ms else None
        return cls(cause=cause, since=since, detail=DETAILS[cause])


def note_check(
    database: Database,
    checked_ms: int,
    found: Collection[tuple[OutageCause, Outage]],
    api_seen_ms: int | None,
) -> Outages:
    """An outage that follows on from one with the same cause lengthens it. Returns them all."""
    with database.writing() as connection:
        # It also makes recorders take turns.
        connection.execute(summary.update().values(checked_ms=checked_ms, api_seen_ms=api_seen_ms))
        for cause, outage in found:
            goes_on = outages.update().where(
                outages.c.cause == cause,
                outages.c.site == outage.site,
                outages.c.until_ms >= outage.since_ms,
            )
            if not connection.execute(goes_on.values(until_ms=outage.until_ms)).rowcount:
                connection.execute(outages.insert().values(cause=cause, **outage._asdict()))
        stored = connection.execute(select(*outages.c[Outage._fields]))
        return Outages(Outage(*row) for row in stored)


def interruptions(database: Database, site: str) -> list[Interruption]:
    """What makes the site's answers stale now. It is empty if all is well."""
    stale_ms = now_ms() - UNWATCHED_AFTER_MS
    current = select(outages.c.cause, outages.c.since_ms).where(
        outages.c.site.in_([site, EVERY_SITE]),
        outages.c.cause != OutageCause.RECORDER,
        outages.c.until_ms >= select(summary.c.checked_ms).scalar_subquery(),
        outages.c.until_ms > stale_ms,
    )
    complete = select(func.min(func.coalesce(partitions.c.complete_ms, 0)))
    with database.reading() as connection:
        since_ms = {OutageCause(cause): since for cause, since in connection.execute(current)}
        complete_ms = connection.scalar(complete) or 0
    if OutageCause.KAFKA in since_ms:  # The rest follow from it.
        return [Interruption.of(OutageCause.KAFKA, since_ms[OutageCause.KAFKA])]
    if complete_ms < stale_ms:
        since_ms[OutageCause.RECORDER] = complete_ms
    return [Interruption.of(cause, since) for cause, since in since_ms.items()]
