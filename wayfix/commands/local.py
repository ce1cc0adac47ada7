"""Commands for trying Wayfix on one machine."""

import logging
import sys
import time
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from stream_app.engine.model.recipe import Recipe
from stream_app.errors import InputError
from trainer.commands.console import clean_up_when_killed
from trainer.commands.help import Section
from trainer.commands.options import (
    FormatOption,
    ModelFolder,
    OutFolder,
    ScansFile,
    reads_files,
)
from trainer.surveys.files.options import NO_OPTIONS, ReadOptions

log = logging.getLogger(__name__)
app = typer.Typer()

ServerPortOption = Annotated[int, typer.Option(min=0, max=65535, help="0 for any.")]


class SimulatedReadings(StrEnum):
    WIFI = "wifi"
    RANGES = "ranges"
    RECEIVERS = "receivers"


@app.command(rich_help_panel=Section.START)
def demo(
    survey: Annotated[Path | None, typer.Option(help="Labelled scans to train on.")] = None,
    scans: Annotated[Path | None, typer.Option(help="Labelled scans to locate.")] = None,
    recipe: Annotated[Recipe, typer.Option(help="How to train.")] = Recipe.DEFAULT,
    stay: Annotated[
        bool | None,
        typer.Option(
            help="Keep it all up until Ctrl-C.  [default: on a terminal]", show_default=False
        ),
    ] = None,
) -> None:
    """See it all work, on a simulated building or on your files."""
    if (survey is None) != (scans is None):
        raise InputError("Give both --survey and --scans, or neither.")
    from wayfix.demo.steps import run_demo

    clean_up_when_killed()
    files = (survey, scans) if survey and scans else None
    run_demo(
        files,
        recipe,
        typer.echo,
        stay=sys.stdin.isatty() and sys.stdout.isatty() if stay is None else stay,
    )


@app.command(rich_help_panel=Section.START)
def simulate(
    out: OutFolder,
    readings: Annotated[
        SimulatedReadings, typer.Option(help="Ranges and receivers come with an anchors file.")
    ] = SimulatedReadings.WIFI,
) -> None:
    """Write a simulated building's survey and scans, to practise on."""
    from trainer.surveys.simulated_anchors import write_anchored_example
    from trainer.surveys.simulation import write_example

    for path in (
        write_example(out)
        if readings is SimulatedReadings.WIFI
        else write_anchored_example(out, has_receivers=readings is SimulatedReadings.RECEIVERS)
    ):
        typer.echo(path)


@app.command(rich_help_panel=Section.START)
def stack(
    folder: Annotated[
        Path | None, typer.Option("--dir", help="Keep the data here, for the next start.")
    ] = None,
    kafka_port: ServerPortOption = 9092,
    redis_port: ServerPortOption = 6379,
) -> None:
    """Run Kafka and Redis on loopback, until Ctrl-C."""
    from wayfix.stack import Stack

    clean_up_when_killed()
    with suppress(KeyboardInterrupt), Stack.running(folder, kafka_port, redis_port) as servers:
        if folder is None:
            log.info("The data goes when the stack stops. Pass --dir to keep it.")
        typer.echo("ready: " + " ".join(map("=".join, servers.environment().items())))
        while True:
            time.sleep(0.5)
            servers.check()


@app.command(rich_help_panel=Section.SURVEYS)
@reads_files
def locate(
    model: ModelFolder,
    scans: ScansFile,
    track: Annotated[
        bool | None,
        typer.Option(
            help="Filter over each device's last scans.  [default: WAYFIX_TRACK]",
            show_default=False,
        ),
    ] = None,
    form: FormatOption = None,
    reading: ReadOptions = NO_OPTIONS,
) -> None:
    """Print a position for each scan, with no servers."""
    from stream_app.engine.positions import ENCODER, PositionStruct, in_format
    from stream_app.engine.runtime.memory import freeze_imports
    from stream_app.settings import Settings
    from trainer.surveys.files.scan_file import ScanFile
    from wayfix.locator import Locator

    freeze_imports()
    form = Settings.load(output_format=form).output_format
    locator = Locator.load(model, track=track)
    unit_m = locator.metres_per_unit[0]
    if objection := form.objection(locator.crs, unit_m, has_coordinates=locator.has_coordinates):
        raise InputError(f"{objection}.")
    file, has_scans, why_not = ScanFile(scans, reading), False, None
    for answers in locator.locate_file(file):
        sys.stdout.buffer.write(ENCODER.encode_lines(in_format(answers, form)))
        sys.stdout.buffer.flush()
        has_scans = has_scans or any(isinstance(answer, PositionStruct) for answer in answers)
        why_not = why_not or getattr(answers[0], "detail", None)
    if why_not and not has_scans:
        raise InputError(f"No record of {file.origin} is a scan. Of the first: {why_not}.")
