"""Locating and tracking a batch's scans, each with its own site's model and tracks."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from schemas import Invalid, InvalidReason
from stream_app.engine.inputs.queries import QueryBatch
from stream_app.engine.positions import PositionStruct, positions_of
from stream_app.engine.tracking import Observations
from stream_app.records import DecodedRecord
from stream_app.service.observer import Observer
from stream_app.service.sites import ServedSite

log = logging.getLogger(__name__)

Answer = PositionStruct | Invalid
Stages = Iterator[None]
"""A site's work, which pauses after each stage."""


def answer_by_site(
    queries: Sequence[DecodedRecord],
    sites: Mapping[str, ServedSite],
    observer: Observer | None = None,
) -> list[Answer]:
    by_site = defaultdict(list)
    for query in queries:
        by_site[query.site].append(query)
    answers: dict[str, list[Answer]] = {name: [] for name in by_site}
    work = (_answer(by_site[name], sites.get(name), observer, answers[name]) for name in by_site)
    # All sites do a stage before any does the next, so that its code stays in the CPU's cache.
    for _stage in zip_longest(*work):
        pass
    if len(answers) == 1:
        return answers[queries[0].site]
    remaining = {name: iter(own) for name, own in answers.items()}
    return [next(remaining[query.site]) for query in queries]


def _answer(
    queries: list[DecodedRecord],
    site: ServedSite | None,
    observer: Observer | None,
    answers: list[Answer],
) -> Stages:
    """A batch that raises is bisected, until it fits in memory or the scan at fault is alone."""
    if site is None:
        detail = f"there is no model for site {queries[0].site!r}"
        answers += [Invalid(reason=InvalidReason.UNKNOWN_SITE, detail=detail)] * len(queries)
        return
    try:
        yield from _locate_and_track(queries, site, observer, answers)
    except Exception as error:
        log.debug("Version %s failed on a batch.", site.engine.version, exc_info=True)
        detail = f"version {site.engine.version} raised {type(error).__name__}"
    else:
        return
    # Outside the handler, whose traceback would hold on to the memory that ran out.
    if (half := len(queries) // 2) > 0:
        yield from _answer(queries[:half], site, observer, answers)
        yield from _answer(queries[half:], site, observer, answers)
    else:
        site.engine.check()  # A fault of the worker's own stops it, before it blames every scan.
        answers.append(Invalid(reason=InvalidReason.INFERENCE, detail=detail))


def _locate_and_track(
    queries: list[DecodedRecord], site: ServedSite, observer: Observer | None, answers: list[Answer]
) -> Stages:
    engine, tracker = site.engine, site.tracker
    batch = QueryBatch.of(queries, engine.access_points)
    yield
    # Locate: each scan gets an answer of its own.
    single = engine.locate(batch.readings, with_posterior=bool(tracker or engine.zones))
    yield
    # Track: each answer is filtered with its device's earlier ones.
    tracked = None
    if tracker:
        partitions = [query.record.partition for query in queries]
        tracked = tracker.track(single, Observations.of(batch, partitions))
    yield
    positions = positions_of(engine, batch, single, tracked)
    yield
    if observer:
        observer.observe(site, batch, single)
    answers += positions
