"""The workers of `wayfix up`: how many there may be, their ports, and partitions for them all."""

import asyncio
import logging
import math
import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from stream_app.errors import InputError
from stream_app.kafka.backlog import Backlog
from stream_app.kafka.topics import grow_topic, require_topics
from stream_app.ports import free_port
from stream_app.registry import Registry
from stream_app.settings import Settings

log = logging.getLogger(__name__)

MOST_PER_CORE = 2
"""A worker keeps one core busy, and takes about a gigabyte whether or not it has one."""
LAST_PORT = 65535
MOST_UNEVEN = 1.25
"""The busiest worker's partitions over the average. Less is not worth moving devices for."""
STALLED_AFTER_S = 60
"""With no scan answered. It is longer than a worker's start and its wait for a site's model."""
POLL_S = 0.5
"""Between looks at Kafka."""


def worker_ports(count: int, settings: Settings) -> list[int]:
    """For metrics and health. A port that is set is the first of a run, and 0 is any."""
    cores, first = os.cpu_count() or 1, settings.http_port
    if not 1 <= count <= MOST_PER_CORE * cores:
        raise InputError(
            f"Cannot run {count:,} workers: each needs a core, so give --workers a number from 1"
            f" to {cores}."
        )
    if count > cores:
        log.warning("This machine has %d cores, so %d workers are no quicker.", cores, count)
    if not first:
        return [0] * count
    if first + count - 1 > LAST_PORT:
        raise InputError(f"WAYFIX_HTTP_PORT is too high to be the first of {count} workers' ports.")
    return [free_port(first + at, "a worker", settings.http_host) for at in range(count)]


def partitions_for(workers: int, present: int) -> int:
    even = math.ceil(present / workers) * workers
    return even if present < workers or even > MOST_UNEVEN * present else present


def add_partitions(
    settings: Settings, workers: int, serving: Callable[[], AbstractContextManager[object]]
) -> None:
    """Gives the scans topic enough, before anything writes to it. `serving` runs the workers.

    Devices then move to other partitions, where their new scans could overtake those that wait in
    the old ones. So those are answered first.
    """
    topic = settings.scans
    present = asyncio.run(_partitions(settings))
    if (wanted := partitions_for(workers, present)) == present:
        return
    if (waiting := asyncio.run(_waiting(settings))) and Registry(settings).wanted():
        log.info("Answering the %d scans that wait, before %s gets partitions.", waiting, topic)
        with serving():
            waiting = asyncio.run(_left_unanswered(settings))
    if waiting:
        log.warning(
            "%s keeps its %d partitions until a start at which no scans wait, so that each"
            " device's stay in order. Till then, %d workers share them unevenly.",
            *(topic, present, workers),
        )
    else:
        asyncio.run(grow_topic(settings, topic, wanted))
        log.info("%s now has %d partitions, for %d workers.", topic, wanted, workers)


async def _partitions(settings: Settings) -> int:
    return (await require_topics(settings, settings.scans))[settings.scans]


async def _waiting(settings: Settings) -> int:
    async with Backlog.of(settings, settings.scans, settings.consumer_group) as backlog:
        return await backlog.size()


async def _left_unanswered(settings: Settings) -> int:
    """Waits for as long as their number falls."""
    fewest, fell_at = math.inf, 0.0
    while waiting := await _waiting(settings):
        if waiting < fewest:
            fewest, fell_at = waiting, time.monotonic()
        elif time.monotonic() > fell_at + STALLED_AFTER_S:
            break
        await asyncio.sleep(POLL_S)
    return waiting
