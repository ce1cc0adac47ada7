"""Recorders that are killed at random, beside an undisturbed one that reads the same topic."""

import asyncio
import json
import logging
import os
import random
import signal
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple

import typer
from pydantic import SecretStr
from sqlalchemy import select

from benchmarks.common import hardware, print_table
from benchmarks.faults.servers import signal_to
from benchmarks.postgresql import PostgreSql
from schemas.times import now_ms, rfc3339
from stream_app.errors import NoDatabaseError
from stream_app.kafka.backlog import Backlog
from stream_app.kafka.clients import Sender
from stream_app.kafka.topics import create_topics
from stream_app.recorder.app import Recorder
from stream_app.recorder.store import tables
from stream_app.recorder.store.database import Database
from stream_app.records import Message
from stream_app.settings import Settings
from wayfix.stack import Stack
from wayfix.stack.child import WAYFIX, Child

DEVICES = 300
TICK_S = 0.5
SILENT_AFTER_S = 3
"""Short, so that silences begin and end while recorders die."""
PATIENCE_S = 120


class RecorderRun(NamedTuple):
    positions: int
    kills: int
    stays: int
    events: int
    other_stays: int
    """In one database and not in the other."""
    other_events: int
    """Those that Kafka has, against the undisturbed recorder's. All their fields count."""
    repeated_events: int


def _ticks(rng: random.Random) -> Iterator[list[Message]]:
    """Devices that change zones, lose their fix and pause, with late and repeated positions."""
    zones, paused_until, sent = [rng.randrange(6) for _ in range(DEVICES)], [0] * DEVICES, []
    while True:
        earlier, sent, time_ms = sent, [], now_ms()
        for device in range(DEVICES):
            if rng.random() < 0.02:  # noqa: PLR2004
                paused_until[device] = time_ms + rng.randrange(2000 * SILENT_AFTER_S)
            if rng.random() < 0.15:  # noqa: PLR2004
                zones[device] = rng.randrange(6)
            if time_ms > paused_until[device]:
                scan_ms = time_ms - rng.choices([0, 5000], [30, 1])[0]
                position = {
                    "device_id": f"tag-{device}",
                    "site": "default",
                    "time": rfc3339(scan_ms),
                    "status": rng.choices(["located", "no_fix"], [10, 1])[0],
                    "x": 10 * zones[device] + rng.random(),
                } | ({"zone": f"Room {zones[device]}"} if zones[device] > 1 else {})
                sent.append((position["device_id"].encode(), json.dumps(position).encode()))
        yield [*earlier * (rng.random() < 0.1), *sent]  # noqa: PLR2004


async def _feed(settings: Settings, rng: random.Random, until: asyncio.Future) -> int:
    count = 0
    async with Sender.connected(settings) as sender:
        for messages in _ticks(rng):
            if until.done():
                break
            await asyncio.gather(sender.send(settings.positions, messages), asyncio.sleep(TICK_S))
            count += len(messages)
    return count


def _stored(database: Database) -> tuple[set, set, bool]:
    """Its stays, its events, and whether every device has gone silent and all has been sent."""
    with suppress(NoDatabaseError), database.reading() as connection:
        silent = connection.scalars(select(tables.devices.c.is_silent)).all()
        events = set(connection.scalars(select(tables.events.c.event)))
        to_kafka = select(tables.deliveries.c.last_event).filter_by(output="kafka")
        is_done = silent and all(silent) and connection.scalar(to_kafka) in {None, len(events)}
        return set(map(tuple, connection.execute(select(tables.stays)))), events, bool(is_done)
    return set(), set(), False


async def _kill(
    recorders: list[Child], start: Callable[[int], Child], kills: int, rng: random.Random
) -> None:
    """Each time, once one is recording, so that a kill has work to interrupt."""
    for _ in range(kills):
        number = rng.randrange(len(recorders))
        await asyncio.to_thread(recorders[number].wait_for_log, "Recording partitions")
        await asyncio.sleep(rng.uniform(0, 2))
        signal_to(recorders[number], signal.SIGKILL)
        await asyncio.to_thread(recorders[number].stop)
        recorders[number] = start(number)


async def run(stack: Stack, url: str, folder: Path, kills: int, seed: int) -> RecorderRun:
    own = {"topic_prefix": f"kills-{uuid.uuid4().hex[:8]}", "silent_after_s": SILENT_AFTER_S}
    settings = stack.settings().model_copy(update=own | {"database": SecretStr(url)})
    apart = settings.model_copy(update={"database": SecretStr(f"sqlite:///{folder}/apart.sqlite")})
    environment = os.environ | stack.environment() | {"WAYFIX_DATABASE": url}
    environment |= {f"WAYFIX_{name.upper()}": str(value) for name, value in own.items()}
    await create_topics(settings)

    def start(number: int) -> Child:
        return Child(f"Recorder-{number}", [*WAYFIX, "recorder"], folder, environment)

    databases, recorders = [Database(settings), Database(apart)], [start(0), start(1)]
    undisturbed = asyncio.create_task(Recorder(apart, is_private=True).run())
    try:
        killing = asyncio.create_task(_kill(recorders, start, kills, random.Random(seed)))  # noqa: S311
        positions = await _feed(settings, random.Random(seed), killing)  # noqa: S311
        await killing
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            await asyncio.sleep(1)
            found = [await asyncio.to_thread(_stored, one) for one in databases]
            if all(is_done for *_, is_done in found):
                break
    finally:
        undisturbed.cancel()
        await asyncio.wait([undisturbed])
        for recorder in recorders:
            await asyncio.to_thread(recorder.stop)
    (stays, _, _), (true_stays, true_events, _) = found
    async with Backlog.of(settings, settings.events, None) as backlog:
        sent = [one.value.decode() async for part in backlog.batches() for one in part]
    differences = len(stays ^ true_stays), len({*sent} ^ true_events), len(sent) - len({*sent})
    return RecorderRun(positions, kills, len(true_stays), len(true_events), *differences)


async def on_both_databases(
    stack: Stack, postgresql: PostgreSql, kills: int, seed: int
) -> dict[str, RecorderRun]:
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        runs = await asyncio.gather(
            run(stack, f"sqlite:///{one}/killed.sqlite", Path(one), kills, seed),
            run(stack, postgresql.new_database(), Path(other), kills, seed),
        )
    return dict(zip(["SQLite", "PostgreSQL"], runs, strict=True))


def main(kills: Annotated[int, typer.Option(min=1)] = 30, seed: int = 0) -> None:
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    with Stack.running() as stack, PostgreSql.running() as postgresql:
        runs = asyncio.run(on_both_databases(stack, postgresql, kills, seed))
    print(hardware())
    rows = [[name, *map("{:,}".format, one)] for name, one in runs.items()]
    print_table("Two recorders, killed at random", ["Database", *RecorderRun._fields], rows)
    if any(one.other_stays or one.other_events for one in runs.values()):
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
