"""The whole path in one command: train, publish, serve, replay, and check what comes back."""

import asyncio
import logging
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import zip_longest
from pathlib import Path

from pydantic_core import from_json, to_json

from schemas import LabelledScan
from stream_app.engine.engine import Engine
from stream_app.engine.model.recipe import Recipe
from stream_app.engine.positions import PositionFields, as_fields
from stream_app.errors import ServerError
from stream_app.kafka.clients import Sender, new_consumer, reading_with
from stream_app.kafka.replay import replay
from stream_app.records import Message
from stream_app.settings import Settings
from stream_app.settings.fields import variable_of
from trainer.commands.console import progress_bar
from trainer.releases import promotion
from trainer.scoring.evaluation import evaluate
from trainer.surveys.drawn import drawn_outlines
from trainer.surveys.facts import NO_FACTS, SiteFacts
from trainer.surveys.files.scan_file import ScanFile
from trainer.surveys.loading import read_every_site, read_survey
from trainer.surveys.simulation import SCAN_INTERVAL_S, write_example
from trainer.training.pipeline import train
from wayfix.api.map.routes import MapOptions
from wayfix.api.map.standalone import serving_map
from wayfix.demo.building import DemoBuilding
from wayfix.demo.live import run_live
from wayfix.demo.report import report_lines
from wayfix.locator import Locator
from wayfix.messages import FileMessages
from wayfix.stack import Stack
from wayfix.stack.child import WAYFIX, Child

log = logging.getLogger(__name__)

SILENCE_TIMEOUT_S = 60
"""With no position for this long, the worker has failed."""


def run_demo(
    files: tuple[Path, Path] | None, recipe: Recipe, say: Callable[[str], None], *, stay: bool
) -> None:
    # The demo has servers of its own, which settings meant for a deployment must not steer.
    for name in list(os.environ):
        if name.startswith("WAYFIX_") and name not in {"WAYFIX_DEVICE", "WAYFIX_SEARCH"}:
            del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="wayfix-demo-") as scratch:
        folder = Path(scratch)
        os.environ[variable_of("labels_dir")] = str(folder / "labels")
        survey_file, scans_file = files or write_example(folder)
        survey = read_survey(survey_file)
        truth = read_every_site(ScanFile(scans_file, kind=LabelledScan))
        building = DemoBuilding() if stay and not files else None
        log.info("Starting Kafka and Redis.")
        with Stack.running(folder) as stack:
            settings = stack.settings()
            log.info("Training on %s scans.", f"{len(survey):,}")
            facts = SiteFacts(outlines=drawn_outlines(building.plan)) if building else NO_FACTS
            model = train(
                [survey], recipe, facts=facts, device=settings.device, progress=progress_bar
            )
            engine = Engine(model, settings.device, settings.search)
            evaluation = evaluate(engine, truth)
            locator = Locator(engine, settings.default_site)
            offline = [
                position
                for batch in locator.locate_file(ScanFile(scans_file))
                for position in map(as_fields, batch)
                if isinstance(position, dict)
            ]
            for site in {position["site"] for position in offline}:
                promotion.promote(settings, site, promotion.publish(settings, site, model))
            log.info("Published version %s to Redis. Starting a worker.", model.version)
            batches = list(FileMessages(ScanFile(scans_file)))
            with _worker(stack, folder) as worker:
                log.info("Sending %s scans through Kafka.", f"{len(truth):,}")
                streamed, seconds = asyncio.run(_round_trip(settings, batches, worker))
                for line in report_lines(streamed, offline, truth, model, evaluation, seconds):
                    say(line)
                if not building:
                    with suppress(*[KeyboardInterrupt] * stay):
                        asyncio.run(
                            _show_map(settings, offline[0]["site"], batches, say, stay=stay)
                        )
                    return
        # On servers of its own, so that the scans above leave no devices on its map.
        with suppress(KeyboardInterrupt):
            run_live(folder / "live", building, survey, model, say)


async def _show_map(
    settings: Settings,
    site: str,
    batches: list[list[Message]],
    say: Callable[[str], None],
    *,
    stay: bool,
) -> None:
    own = settings.model_copy(update={"api_port": 0})
    async with serving_map(own, MapOptions(site)) as address:
        ending = "Ctrl-C ends the demo" if stay else "pass --stay to keep it up"
        say(f"The live map is at {address} ({ending}).")
        while stay:
            await _walk(settings, [message for batch in batches for message in batch])


async def _walk(settings: Settings, messages: list[Message]) -> None:
    """Sends each device's scans again, as it would now, so that the map has something to follow."""
    by_device = defaultdict(list)
    for key, value in messages:
        by_device[key].append((key, to_json(from_json(value) | {"time": None})))
    async with Sender.connected(settings) as sender:
        for turn in zip_longest(*by_device.values()):
            await sender.send(settings.scans, filter(None, turn))
            await asyncio.sleep(SCAN_INTERVAL_S)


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
