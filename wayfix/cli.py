"""`wayfix`: every command, the trainer's included."""

import logging
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import trainer.cli
from stream_app.engine.recipe import Recipe
from stream_app.errors import InputError
from trainer import console
from trainer.console import KafkaOption, ModelFolder, RedisOption, SiteOption

log = logging.getLogger(__name__)
app = console.new_app("WiFi scans in, indoor positions out. Start with `wayfix demo`.")
app.add_typer(trainer.cli.app)

ScansFile = Annotated[
    Path, typer.Argument(metavar="SCANS", help="JSON Lines, a survey file, or - for stdin.")
]


def _clean_up_when_killed() -> None:
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)


@app.command()
def demo(
    survey: Annotated[Path | None, typer.Option(help="Labelled scans to train on.")] = None,
    scans: Annotated[Path | None, typer.Option(help="Labelled scans to locate.")] = None,
    recipe: Annotated[Recipe, typer.Option(help="How to train.")] = Recipe.DEFAULT,
) -> None:
    """See it all work, on a simulated building or on your files."""
    if (survey is None) != (scans is None):
        raise InputError("Give both --survey and --scans, or neither.")
    from wayfix.demo import run_demo

    _clean_up_when_killed()
    for line in run_demo((survey, scans) if survey and scans else None, recipe):
        typer.echo(line)


@app.command()
def stack(
    folder: Annotated[
        Path | None, typer.Option("--dir", help="Keep the data here, for the next start.")
    ] = None,
    kafka_port: Annotated[int, typer.Option(min=0, max=65535, help="0 for any.")] = 9092,
    redis_port: Annotated[int, typer.Option(min=0, max=65535, help="0 for any.")] = 6379,
) -> None:
    """Run Kafka and Redis on loopback, until Ctrl-C."""
    from wayfix.stack import Stack

    _clean_up_when_killed()
    with suppress(KeyboardInterrupt), Stack.running(folder, kafka_port, redis_port) as servers:
        if folder is None:
            log.info("The data goes when the stack stops. Pass --dir to keep it.")
        typer.echo("ready: " + " ".join(map("=".join, servers.environment().items())))
        while True:
            time.sleep(0.5)
            servers.check()


@app.command()
def locate(
    model: ModelFolder,
    scans: ScansFile,
    _no_track: Annotated[
        bool, typer.Option("--no-track", help="Locate each scan alone, as Wayfix always does.")
    ] = False,
) -> None:
    """Print a position for each scan, with no servers."""
    from pydantic_core import to_json

    from stream_app.engine.memory import collect_garbage_rarely
    from wayfix.locator import Locator

    collect_garbage_rarely()
    for answers in Locator.load(model).locate_file(scans):
        sys.stdout.buffer.write(b"\n".join([*map(to_json, answers), b""]))
        sys.stdout.buffer.flush()


@app.command()
def topics(
    create: Annotated[bool, typer.Option("--create", help="Create the missing ones.")] = False,
    partitions: Annotated[int, typer.Option(min=1, help="For each new topic.")] = 12,
    replicas: Annotated[
        int | None, typer.Option(min=1, help="For each new topic.  [default: the broker's]")
    ] = None,
    kafka: KafkaOption = None,
) -> None:
    """List or create the topics."""
    import asyncio

    from stream_app.service.topics import BROKER_DEFAULT, create_topics, partition_counts
    from stream_app.settings import Settings

    settings = Settings.load(kafka=kafka)
    if create:
        asyncio.run(create_topics(settings, partitions, replicas or BROKER_DEFAULT))
    for topic, count in asyncio.run(partition_counts(settings)).items():
        typer.echo(f"{topic}\t{f'{count} partitions' if count else 'missing'}")


@app.command()
def serve(
    kafka: KafkaOption = None,
    redis: RedisOption = None,
    http_port: Annotated[
        int | None, typer.Option(help="For metrics and health.  [default: WAYFIX_HTTP_PORT]")
    ] = None,
) -> None:
    """Run one worker. Start more for more throughput."""
    import uvloop

    from stream_app.service import worker
    from stream_app.settings import Settings

    settings = Settings.load(kafka=kafka, redis=redis, http_port=http_port)
    libraries = "INFO" if settings.log_level == "DEBUG" else "CRITICAL"
    console.set_up_logging("%(asctime)s %(levelname)s %(message)s", settings.log_level, libraries)
    uvloop.run(worker.serve(settings))


@app.command()
def replay(
    scans: ScansFile,
    rate: Annotated[
        float | None, typer.Option(min=0.001, help="Scans a second.  [default: no limit]")
    ] = None,
    labels: Annotated[bool, typer.Option("--labels", help="Send to the labels topic.")] = False,
    site: SiteOption = None,
    kafka: KafkaOption = None,
) -> None:
    """Publish a file's scans, or its dead letters' scans."""
    import asyncio

    from stream_app.service.replay import replay as send
    from stream_app.settings import Settings
    from wayfix.messages import file_messages

    settings = Settings.load(kafka=kafka, default_site=site)
    topic = settings.labels if labels else settings.scans
    sent = asyncio.run(send(settings, topic, file_messages(scans, site), rate))
    typer.echo(f"Sent {sent} scans to {topic}.")


@app.command()
def schemas(out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write them.")]) -> None:
    """Write the events' JSON Schemas."""
    from schemas.export import write_json_schemas

    for path in write_json_schemas(out):
        typer.echo(path)


def main() -> None:
    console.run(app)
