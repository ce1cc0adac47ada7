"""Commands that work with Kafka's topics."""

from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from schemas import InvalidReason
from stream_app.text import printable
from trainer.commands import console
from trainer.commands.console import clean_up_when_killed
from trainer.commands.help import Section
from trainer.commands.options import (
    JsonOption,
    KafkaOption,
    RedisOption,
    ScansFile,
    SiteOption,
    reads_files,
    site_settings,
)
from trainer.surveys.files.options import NO_OPTIONS, ReadOptions

app = typer.Typer()
dead_letters = typer.Typer(help="Look at records that got no position.", no_args_is_help=True)
app.add_typer(dead_letters, name="dead-letters", rich_help_panel=Section.SERVING)


@app.command(rich_help_panel=Section.SERVING)
def topics(
    create: Annotated[bool, typer.Option("--create", help="Create the missing ones.")] = False,
    partitions: Annotated[
        int | None, typer.Option(min=1, help="For each new topic.  [default: 12]")
    ] = None,
    replicas: Annotated[
        int | None, typer.Option(min=1, help="For each new topic.  [default: the broker's]")
    ] = None,
    retention_days: Annotated[
        float | None,
        typer.Option(
            min=0.01, max=36_500, help="For each new topic but the labels'.  [default: 7]"
        ),
    ] = None,
    kafka: KafkaOption = None,
) -> None:
    """List or create the topics."""
    import asyncio

    from stream_app.kafka.topics import create_topics, describe_topics
    from stream_app.settings import Settings

    settings = Settings.load(kafka=kafka)
    if create:
        retention = timedelta(days=retention_days) if retention_days else None
        asyncio.run(create_topics(settings, partitions, replicas, retention))
    for topic, described in asyncio.run(describe_topics(settings)).items():
        typer.echo(f"{topic}\t{described}")


@app.command(rich_help_panel=Section.SERVING)
@reads_files
def replay(
    scans: ScansFile,
    rate: Annotated[
        float | None,
        typer.Option(min=0.001, help="Scans or sightings a second.  [default: no limit]"),
    ] = None,
    labels: Annotated[bool, typer.Option("--labels", help="Send to the labels topic.")] = False,
    site: SiteOption = None,
    reading: ReadOptions = NO_OPTIONS,
    kafka: KafkaOption = None,
) -> None:
    """Publish a file's scans or sightings, or its dead letters' scans."""
    import asyncio

    from schemas import LabelledScan, Scan
    from stream_app.kafka.replay import replay as send
    from trainer.surveys.files.scan_file import ScanFile
    from wayfix.messages import FileMessages, require_labels

    settings, _ = site_settings(site, kafka=kafka)
    topic, kind = (settings.labels, LabelledScan) if labels else (settings.scans, Scan)
    file = ScanFile(scans, reading, kind)
    if labels:
        require_labels(file)
    messages = FileMessages(file, site)
    sent = asyncio.run(send(settings, topic, messages, rate))
    what = "sightings and scans" if messages.has_sightings else "scans"
    typer.echo(f"Sent {sent} {what} to {topic}.")


@dead_letters.command("list")
def list_dead_letters(
    reason: Annotated[
        InvalidReason | None, typer.Option(help="Show each letter with this reason.")
    ] = None,
    as_json: JsonOption = False,
    kafka: KafkaOption = None,
) -> None:
    """Count them by reason. With --reason or --json, print each."""
    import asyncio
    from collections import Counter

    from stream_app.kafka.dead_letters import letters
    from stream_app.settings import Settings

    async def show() -> Counter[str]:
        counts = Counter[str]()
        async for one in letters(Settings.load(kafka=kafka), reason):
            counts[one.reason] += 1
            if as_json:
                typer.echo(one.model_dump_json())
            elif reason:
                typer.echo(printable(f"{one.topic}:{one.partition}:{one.offset}  {one.detail}"))
        return counts

    counts = asyncio.run(show())
    if not (reason or as_json):
        typer.echo("\n".join(console.columns(["reason", "letters"], counts.most_common())))


@dead_letters.command("replay")
def replay_dead_letters(
    reason: Annotated[InvalidReason, typer.Option(help="Send those with this reason.")],
    kafka: KafkaOption = None,
) -> None:
    """Send their scans again, once each, with the site, id and time that they had."""
    import asyncio

    from stream_app.kafka.dead_letters import replay_letters
    from stream_app.settings import Settings

    sent, unfit = asyncio.run(replay_letters(Settings.load(kafka=kafka), reason))
    typer.echo(f"Sent {sent} scans again." + f" {unfit} letters still hold no scan." * bool(unfit))


@app.command("map", rich_help_panel=Section.SERVING)
def map_(
    site: SiteOption = None,
    model: Annotated[
        Path | None, typer.Option(help="Draw this folder's survey, not the live version's.")
    ] = None,
    plan: Annotated[
        list[str] | None,
        typer.Option(metavar="[BUILDING:]FLOOR=IMAGE@LEFT,BOTTOM,RIGHT,TOP", help="A floor plan."),
    ] = None,
    host: Annotated[str, typer.Option(help="Beyond loopback, it needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 for any.")] = 0,
    kafka: KafkaOption = None,
    redis: RedisOption = None,
) -> None:
    """Serve a live map of the positions, and print its address."""
    import asyncio
    import signal

    from stream_app.engine.model.files import Model
    from wayfix.api.map.plans import GivenPlan
    from wayfix.api.map.routes import MapOptions
    from wayfix.api.map.standalone import serving_map

    settings, site = site_settings(site, kafka=kafka, redis=redis)
    settings = settings.model_copy(update={"api_host": host, "api_port": port})
    plans = [*map(GivenPlan.parse, plan or ())]
    options = MapOptions(site, Model.read(model) if model else None, plans)

    async def serve_it() -> None:
        async with serving_map(settings, options) as address:
            stopped = asyncio.Event()
            for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
                asyncio.get_running_loop().add_signal_handler(number, stopped.set)
            typer.echo(address)
            await stopped.wait()

    clean_up_when_killed()
    with suppress(KeyboardInterrupt):
        asyncio.run(serve_it())
