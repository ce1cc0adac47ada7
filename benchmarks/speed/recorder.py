"""A recorder's rate beside a worker's, and the time that a question takes as history grows."""

import asyncio
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import psutil
import uvloop
from pydantic import SecretStr
from sqlalchemy import BigInteger, cast, func, literal, select

from benchmarks.common import print_table
from benchmarks.postgresql import PostgreSql
from benchmarks.speed.sites import DEVICES, Site
from benchmarks.speed.stream import BACKLOG_S, PATIENCE_S, beside, running
from schemas.times import now_ms, rfc3339
from stream_app.kafka.clients import Sender
from stream_app.kafka.following import Progress
from stream_app.kafka.topics import create_topics
from stream_app.ports import LOOPBACK, free_port
from stream_app.recorder.history.reports import read_report
from stream_app.recorder.history.silence import Outages
from stream_app.recorder.store import tables
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.recording import Recording
from stream_app.settings import Settings
from wayfix.stack import Stack
from wayfix.stack.child import WAYFIX, Child

STAY_SCANS = 30
"""A device that scans every 2 s then changes room each minute."""
STAYS_EACH = 100
STAY_MS = 6 * 3600_000
QUESTIONS = 1000
POSITION = {
    "schema_version": 1,
    "site": "default",
    "scan_id": "wayfix.scans:11:123456789",
    "status": "located",
    "building": "A",
    "floor": 1,
    "x": 19.137,
    "y": 18.428,
    "accuracy_m": 4.02,
    "floor_confidence": 0.997,
    "model": "731e26f0e98f",
    "zone_confidence": 0.95,
}
POSITION["single"] = {name: POSITION[name] for name in [*POSITION][4:10]}


def position(device: int, time_ms: int, room: int, site: str = "default") -> bytes:
    own = {"device_id": f"device-{device}", "time": rfc3339(time_ms), "zone": f"Room {room % 200}"}
    return json.dumps(POSITION | own | {"site": site}, separators=",:").encode()


async def until_recorded(database: Database, positions: int) -> None:
    offsets = select(func.coalesce(func.sum(tables.partitions.c.next_offset), 0))
    async with asyncio.timeout(PATIENCE_S):
        while True:
            with database.reading() as connection:
                if connection.scalar(offsets) >= positions:
                    return
            await asyncio.sleep(0.1)


async def _recorder_rate(
    stack: Stack, core: int, url: str, devices: int, count: int, folder: Path
) -> tuple[float, float]:
    """Positions per second and per CPU-second, from a backlog, once the devices are known."""
    prefix, start_ms = f"speed-{os.urandom(4).hex()}", now_ms() - 3600_000
    own = {"topic_prefix": prefix, "database": SecretStr(url)}
    settings = stack.settings().model_copy(update=own)
    await create_topics(settings)
    environment = os.environ | stack.environment()
    environment |= {"WAYFIX_TOPIC_PREFIX": prefix, "WAYFIX_DATABASE": url}
    child = Child(
        "Recorder", ["taskset", "-c", str(core), *WAYFIX, "recorder"], folder, environment
    )

    async def timed(numbers: range) -> tuple[float, float]:
        messages = []
        for number in numbers:
            turn, device = divmod(number, devices)
            value = position(device, start_ms + 2000 * turn, (device + turn) // STAY_SCANS)
            messages.append((b"device-%d" % device, value))
        (process := psutil.Process(child.pid).children()[0]).suspend()
        try:
            await sender.send(settings.positions, messages)
        finally:
            process.resume()
        cpu_s, started = sum(process.cpu_times()[:2]), time.perf_counter()
        await until_recorded(database, numbers.stop)
        spent_s = time.perf_counter() - started, sum(process.cpu_times()[:2]) - cpu_s
        return len(numbers) / spent_s[0], len(numbers) / spent_s[1]

    try:
        child.wait_for_log("Recording partitions")
        database = Database(settings)
        async with Sender.connected(settings) as sender:
            await timed(range(devices))
            return await timed(range(devices, devices + count))
    finally:
        child.stop()


async def _worker_rate(site: Site, stack: Stack, core: int) -> tuple[float, float]:
    async with running("Wayfix", site, stack, core) as (load, app, _):
        rough_rate, _ = await load.backlog(50_000, app)
        return await load.backlog(int(rough_rate * BACKLOG_S), app)


def beside_a_worker(site: Site, core: int, other_cores: set[int]) -> None:
    with beside(core, other_cores) as stack, PostgreSql.running() as postgresql:
        rates = {"A worker": uvloop.run(_worker_rate(site, stack, core))}
        top_rate = rates["A worker"][0]
        for devices in DEVICES, 10 * DEVICES:
            with tempfile.TemporaryDirectory() as folder:
                urls = {"SQLite": f"sqlite:///{folder}/db", "PostgreSQL": postgresql.new_database()}
                for name, url in urls.items():
                    count = int(top_rate * BACKLOG_S)
                    rate = _recorder_rate(stack, core, url, devices, count, Path(folder))
                    rates[f"A recorder on {name}, {devices:,} devices"] = uvloop.run(rate)
    rows = [
        [name, f"{rate:,.0f}", f"{per_cpu_s:,.0f}", f"{rate / top_rate:.2f}"]
        for name, (rate, per_cpu_s) in rates.items()
    ]
    header = ["", "Per second", "Per CPU-second", "Of a worker's rate"]
    print_table(f"{site.name}: positions, each process on one core", header, rows)


def _fill(url: str, devices: int, last_ms: int) -> None:
    """Each device's latest stay is recorded, and its earlier ones are copies, in order of time."""
    settings, stays = Settings(database=url), tables.stays
    (database := Database(settings)).migrate()
    (recording := Recording(database, settings)).progress(1)
    reports = [read_report(position(one, last_ms, one), now_ms()) for one in range(devices)]
    recording.record(reports, {0: Progress(1, 0)}, Outages())
    for ago in reversed(range(1, STAYS_EACH)):
        since_ms = last_ms - ago * STAY_MS
        times = {"since_ms": since_ms, "until_ms": since_ms + STAY_MS, "settled_ms": since_ms + 1}
        copied = {one.name: one for one in stays.c} | {"settled_position": stays.c.first_position}
        copied |= {name: cast(literal(value), BigInteger) for name, value in times.items()}
        rows = select(*copied.values()).where(stays.c.until_ms.is_(None))
        with database.writing() as connection:
            connection.execute(stays.insert().from_select([*copied], rows))
    database.close()


@contextmanager
def _api(url: str, folder: Path) -> Iterator[HTTPConnection]:
    """It answers questions without Kafka or Redis."""
    port, nowhere = free_port(0, "the API"), f"{LOOPBACK}:{free_port(0, 'nothing')}"
    own = {"WAYFIX_DATABASE": url, "WAYFIX_KAFKA": nowhere, "WAYFIX_REDIS": f"redis://{nowhere}"}
    child = Child(f"API-{port}", [*WAYFIX, "api", f"--port={port}"], folder, os.environ | own)
    try:
        child.wait_for_log("The API is at")
        yield HTTPConnection(LOOPBACK, port)
    finally:
        child.stop()


def _ask_ms(api: HTTPConnection, path: str) -> float:
    started = time.perf_counter()
    api.request("GET", f"/v1/sites/default{path}")
    (response := api.getresponse()).read()
    if response.status != 200:  # noqa: PLR2004
        sys.exit(f"{path} was answered with {response.status}.")
    return 1000 * (time.perf_counter() - started)


def _question_rows(name: str, urls: dict[int, str], folder: Path) -> Iterator[list[str]]:
    """The two sizes are asked by turns, about random devices and times."""
    last_ms, rng = now_ms(), random.Random(0)  # noqa: S311

    def past_ms() -> int:
        return last_ms - rng.randrange((STAYS_EACH - 1) * STAY_MS)

    def one_of(devices: int) -> str:
        return f"/devices/device-{rng.randrange(devices)}"

    paths = {
        "Where is": one_of,
        "Where was": lambda devices: f"{one_of(devices)}?at={past_ms()}",
        "Ten stays": lambda devices: f"{one_of(devices)}/stays?limit=10&since={past_ms()}",
        "Five of a zone's devices": lambda _: f"/devices?zone=Room+{rng.randrange(200)}&limit=5",
        "Zones' counts": lambda _: "/zones",
    }
    for devices, url in urls.items():
        _fill(url, devices, last_ms)
    small, large = urls
    with _api(urls[small], folder) as one, _api(urls[large], folder) as other:
        for question, path in paths.items():
            pairs = [
                (_ask_ms(one, path(small)), _ask_ms(other, path(large))) for _ in range(QUESTIONS)
            ]
            few, many = zip(*pairs, strict=True)
            times_ms = *map(statistics.median, (few, many)), statistics.quantiles(many, n=100)[-1]
            yield [
                name,
                question,
                *map("{:.1f}".format, times_ms),
                f"{times_ms[1] / times_ms[0]:.2f}",
            ]


def questions(devices: int = 100_000) -> None:
    sizes = devices // 100, devices
    with tempfile.TemporaryDirectory() as folder, PostgreSql.running() as postgresql:
        files = {size: f"sqlite:///{folder}/{size}.sqlite" for size in sizes}
        rows = [*_question_rows("SQLite", files, Path(folder))]
        size_bytes = Path(folder, f"{devices}.sqlite").stat().st_size
        urls = {size: postgresql.new_database() for size in sizes}
        rows += _question_rows("PostgreSQL", urls, Path(folder))
    header = ["", "Question", *(f"Median, {size:,} devices" for size in sizes), "Its p99", "Ratio"]
    print_table(f"Milliseconds over HTTP, with {STAYS_EACH} stays for each device", header, rows)
    print(f"SQLite takes {size_bytes / devices / STAYS_EACH:,.0f} bytes for each stay.")
