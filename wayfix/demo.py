"""The whole path in one command: train, publish, serve, replay, and check what comes back."""

import asyncio
import logging
import math
import os
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import zip_longest
from pathlib import Path

import numpy as np
from pydantic_core import from_json, to_json

from schemas import LabelledScan
from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.engine.model.recipe import Recipe
from stream_app.engine.positions import PositionFields
from stream_app.errors import ServerError, WayfixError
from stream_app.kafka.clients import Sender, new_consumer, reading_with
from stream_app.kafka.replay import replay
from stream_app.records import Message
from stream_app.settings import Settings
from trainer.commands.console import progress_bar
from trainer.commands.summaries import describe_evaluation
from trainer.releases import promotion
from trainer.scoring.evaluation import Evaluation, evaluate
from trainer.surveys.files.scan_file import ScanFile
from trainer.surveys.loading import read_every_site, read_survey
from trainer.surveys.simulation import (
    SCAN_INTERVAL_S,
    write_example,
)
from trainer.surveys.survey import Survey
from trainer.training.pipeline import train
from wayfix.api.map.routes import MapOptions
from wayfix.api.map.standalone import serving_map
from wayfix.locator import Locator
from wayfix.messages import file_messages
from wayfix.stack import Stack
from wayfix.stack.child import WAYFIX, Child

log = logging.getLogger(__name__)

POSITIONS_SHOWN = 10
"""Rows of the table, which should fit one screen with the rest."""
SILENCE_TIMEOUT_S = 60
"""With no position for this long, the worker has failed."""
# Wayfix's promise: `serve` and `locate` agree to within this on this share of scans.
AGREEMENT_M = 0.01
AGREEING_SHARE = 0.999


def run_demo(
    files: tuple[Path, Path] | None, recipe: Recipe, say: Callable[[str], None], *, stay: bool
) -> None:
    # The demo has servers of its own, which settings meant for a deployment must not steer.
    for name in list(os.environ):
        if name.startswith("WAYFIX_") and name not in {"WAYFIX_DEVICE", "WAYFIX_SEARCH"}:
            del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="wayfix-demo-") as scratch:
        survey_file, scans_file = files or write_example(Path(scratch))
        survey = read_survey(survey_file)
        truth = read_every_site(ScanFile(scans_file, kind=LabelledScan))
        log.info("Starting Kafka and Redis.")
        with Stack.running(Path(scratch)) as stack:
            settings = stack.settings()
            log.info("Training on %s scans.", f"{len(survey):,}")
            model = train([survey], recipe, device=settings.device, progress=progress_bar)
            engine = Engine(model, settings.device, settings.search)
            evaluation = evaluate(engine, truth)
            locator = Locator(engine, settings.default_site)
            offline = [
                position
                for batch in locator.locate_file(ScanFile(scans_file))
                for position in batch
                if isinstance(position, dict)
            ]
            for site in {position["site"] for position in offline}:
                promotion.promote(settings, site, promotion.publish(settings, site, model))
            log.info("Published version %s to Redis. Starting a worker.", model.version)
            batches = list(file_messages(ScanFile(scans_file)))

            async def show(worker: Child) -> None:
                log.info("Sending %s scans through Kafka.", f"{len(truth):,}")
                streamed, seconds = await _round_trip(settings, batches, worker)
                for line in _report(streamed, offline, truth, model, evaluation, seconds):
                    say(line)
                own = settings.model_copy(update={"api_port": 0})
                async with serving_map(own, MapOptions(offline[0]["site"])) as address:
                    ending = "Ctrl-C ends the demo" if stay else "pass --stay to keep it up"
                    say(f"The live map is at {address} ({ending}).")
                    while stay:
                        await _walk(settings, [message for batch in batches for message in batch])

            with _worker(stack, Path(scratch)) as worker, suppress(*[KeyboardInterrupt] * stay):
                asyncio.run(show(worker))


async def _walk(settings: Settings, messages: list[Message]) -> None:
    """Sends each device's scans again, as it would now, so that the map has something to follow."""
    by_device = defaultdict(list)
    for key, value in messages:
        by_device[key].append((key, to_json(from_json(value) | {"time": None})))
    async with Sender.connected(settings) as sender:
        for turn in zip_longest(*by_device.values()):
            await sender.send(settings.scans, filter(None, turn))
            await asyncio.sleep(SCAN_INTERVAL_S)


def _report(
    streamed: list[PositionFields],
    offline: list[PositionFields],
    truth: Survey,
    model: Model,
    evaluation: Evaluation,
    seconds: float,
) -> Iterator[str]:
    streamed = _in_order_of(offline, streamed)
    scale = np.array(model.manifest.frame.metres_per_unit)
    yield from ["", *_table(streamed, truth, scale), "", describe_evaluation(evaluation), ""]
    yield (
        f"{len(streamed):,} positions came back through Kafka in {seconds:.2f} s:"
        f" {len(streamed) / seconds:,.0f} scans per second."
    )
    equal = sum(_agree(*pair, scale) for pair in zip(streamed, offline, strict=True))
    yield f"{equal:,} of {len(offline):,} equal what `wayfix locate` prints, to within 1 cm."
    if equal < math.floor(AGREEING_SHARE * len(offline)):
        raise WayfixError("The stream and `wayfix locate` disagree, which is a fault in Wayfix.")


@contextmanager
def _worker(stack: Stack, folder: Path) -> Iterator[Child]:
    environment = os.environ | stack.environment()
    worker = Child("Worker", [*WAYFIX, "serve"], folder, environment)
    try:
        worker.wait_for_log("partitions of")
        yield worker
    finally:
        worker.stop()


async def _round_trip(
    settings: Settings, batches: list[list[Message]], worker: Child
) -> tuple[list[PositionFields], float]:
    """The positions, and the seconds from connecting the producer to receiving the last one."""
    consumer = new_consumer(settings, group=None)
    consumer.subscribe([settings.positions])
    values: list[bytes] = []
    async with reading_with(consumer):
        started = last_heard = time.monotonic()
        sent = await replay(settings, settings.scans, batches, rate=None)
        while len(values) < sent:
            worker.check()
            for records in (await consumer.getmany(timeout_ms=500)).values():
                values += [record.value for record in records]
                last_heard = time.monotonic()
            if time.monotonic() - last_heard > SILENCE_TIMEOUT_S:
                raise ServerError(f"Only {len(values)} of {sent} positions came back.")
    return [from_json(value) for value in values], last_heard - started


def _in_order_of(
    file: list[PositionFields], streamed: list[PositionFields]
) -> list[PositionFields]:
    """Kafka keeps each device's order, though not the order among devices."""

    def numbered(positions: list[PositionFields]) -> Iterator[tuple[str, int]]:
        seen = Counter[str]()
        for position in positions:
            seen[position["device_id"]] += 1
            yield position["device_id"], seen[position["device_id"]]

    by_turn = dict(zip(numbered(streamed), streamed, strict=True))
    return [by_turn[turn] for turn in numbered(file)]


def _agree(streamed: PositionFields, offline: PositionFields, scale: np.ndarray) -> bool:
    if offline["time"] is None:  # Kafka gave it a time, and so perhaps a track.
        streamed = streamed | streamed.get("single", {})
    exact = ("scan_id", "status", "building", "floor", "model")
    offset = [streamed.get(axis, 0) - offline.get(axis, 0) for axis in "xy"]
    return all(streamed.get(name) == offline.get(name) for name in exact) and (
        math.hypot(*offset * scale) <= AGREEMENT_M
    )


def _table(positions: list[PositionFields], truth: Survey, scale: np.ndarray) -> Iterator[str]:
    layout = "{:<12} {:>6} {:>9} {:>6} {:>12} {:>12} {:>9} {:>8}"
    yield layout.format("device", "scan", "building", "floor", "x", "y", "radius", "error")
    for row in range(0, len(positions), math.ceil(len(positions) / POSITIONS_SHOWN)):
        position = positions[row]
        names = position["device_id"], position["scan_id"]
        if position["status"] != "located":
            yield "{:<12} {:>6}  no fix: {}".format(*names, position["reason"])
            continue
        cell, xy = (position["building"], position["floor"]), (position["x"], position["y"])
        error = math.hypot(*(xy - truth.xy[row]) * scale)
        line = layout.format(
            *names, *cell, *xy, f"{position['accuracy_m']:.1f} m", f"{error:.1f} m"
        )
        yield line if cell == truth.cells[truth.cell[row]] else f"{line}  wrong floor"
