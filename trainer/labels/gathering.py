"""Taking a site's labelled scans off the labels topic."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

import numpy as np
from pydantic_core import from_json

from schemas import Invalid, InvalidReason, LabelledScan, Skipped
from schemas.forms.find3 import site_among
from stream_app.kafka.backlog import Backlog
from stream_app.kafka.clients import Sender
from stream_app.kafka.records import dead_letter, from_kafka
from stream_app.records import DecodedRecord, DecodedSighting, Message, Record, decode_record
from stream_app.registry import Registry
from stream_app.settings import Settings
from stream_app.sightings import merge_file
from trainer.surveys.survey import Survey


def group_of(settings: Settings, site: str) -> str:
    """Each site reads the whole topic under a group of its own, so sites can be trained apart."""
    return f"{settings.topic_prefix}.trainer.{hashlib.sha256(site.encode()).hexdigest()[:8]}"


def labels_by_site(
    record: Record, default_site: str, sites: Collection[str]
) -> Iterator[tuple[str, DecodedRecord | DecodedSighting | Invalid | Skipped]]:
    """Each with the site that is to gather it, whether as a label or as a dead letter."""
    for label in decode_record(record, default_site, LabelledScan):
        if isinstance(label, DecodedSighting):
            yield site_among(label, sites) or label.site, label
        elif not isinstance(label, DecodedRecord):
            yield _named_site(record) or default_site, label
        elif isinstance(label.scan, LabelledScan) and label.scan.label.is_in_degrees:
            # Labels on the topic are in their site's coordinates, which these may not be.
            detail = "a geosubmit report is in degrees: add its file with `wayfix labels add`"
            yield label.site, Invalid(reason=InvalidReason.SCHEMA, detail=detail)
        else:
            yield site_among(label.scan, sites) or label.site, label


async def gather(
    settings: Settings, site: str, keep: Callable[[Survey], object], *, commit: bool
) -> int:
    """Hands what is new to `keep`, and only then commits. Returns the number of invalid labels."""
    parts, invalid, sites = [], 0, {site, *Registry(settings).sites()}
    sightings: list[DecodedSighting] = []
    sender: Sender | None = None
    async with AsyncExitStack() as cleanup:
        group = group_of(settings, site)
        backlog = await cleanup.enter_async_context(Backlog.of(settings, settings.labels, group))
        async for records in backlog.batches():
            labels, letters = _labels_of(site, sites, map(from_kafka, records), settings)
            parts += _surveys_of(one for one in labels if isinstance(one, DecodedRecord))
            sightings += [one for one in labels if isinstance(one, DecodedSighting)]
            invalid += len(letters)
            if commit and letters:  # At once, since a flood of them would not fit in memory.
                sender = sender or await cleanup.enter_async_context(Sender.connected(settings))
                await sender.send(settings.dead_letters, letters)
        parts += _surveys_of(merge_file(sightings, settings.sighting_window_s))
        if parts:
            keep(_latest_of_each(Survey.joined(parts)))
        if commit:
            await backlog.commit()
    return invalid


def _latest_of_each(survey: Survey) -> Survey:
    """A label that is sent again with a zone corrects the one before it."""
    # Partitions interleave by chance, which must not decide what model is trained.
    order = np.lexsort([survey.time_s, survey.zone != "", survey.ids])
    latest = order[np.append(np.diff(survey.ids[order]) != 0, True)]
    return survey.take(latest[survey.time_s[latest].argsort(kind="stable")])


def _labels_of(
    site: str, sites: Collection[str], records: Iterable[Record], settings: Settings
) -> tuple[list[DecodedRecord | DecodedSighting], list[Message]]:
    """The site's labels, and dead letters for its invalid ones."""
    labels, letters = [], []
    for record in records:
        found = labels_by_site(record, settings.default_site, sites)
        own = [label for its_site, label in found if its_site == site]
        labels += [label for label in own if isinstance(label, DecodedRecord | DecodedSighting)]
        if invalid := [label for label in own if isinstance(label, Invalid)]:
            letters.append(dead_letter(settings.labels, record, invalid[0]))
    return labels, letters


def _surveys_of(labels: Iterable[DecodedRecord]) -> list[Survey]:
    """One, or none if there are no labels."""
    timed = [(one.scan, one.time_ms) for one in labels if isinstance(one.scan, LabelledScan)]
    if not timed:
        return []
    scans, times_ms = zip(*timed, strict=True)
    return [replace(Survey.of(scans), time_s=np.array(times_ms, np.float64) / 1000)]


def _named_site(record: Record) -> str | None:
    with suppress(ValueError, AttributeError):
        if isinstance(site := from_json(record.value or b"").get("site"), str) and site:
            return site
    return record.site
