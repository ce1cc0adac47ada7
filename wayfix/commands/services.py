"""Commands that run Wayfix's processes, and one that says how those are doing."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trainer.commands import console
from trainer.commands.help import Section
from trainer.commands.options import FormatOption, JsonOption, KafkaOption, RedisOption
from wayfix.commands.intervals import interval_of
from wayfix.commands.local import ServerPortOption

if TYPE_CHECKING:
    from stream_app.settings import Settings

log = logging.getLogger(__name__)
app = typer.Typer()

HostOption = Annotated[
    str | None,
    typer.Option(help="The API's address: 0.0.0.0 lets devices in.  [default: 127.0.0.1]"),
]
PortOption = Annotated[
    int | None,
    typer.Option(min=0, max=65535, help="The API's port, or 0 for any.  [default: 8080]"),
]
HttpPortOption = Annotated[
    int | None, typer.Option(help="For metrics and health.  [default: WAYFIX_HTTP_PORT]")
]
RetrainEveryOption = Annotated[
    str,
    typer.Option(metavar="TIME", help="How often to retrain each site: 12h, 7d, or never."),
]


def _log_as_a_service(settings: "Settings") -> None:
    from stream_app.service import logs

    libraries = "INFO" if settings.log_level == "DEBUG" else "CRITICAL"
    console.set_up_logging(logs.formatter(settings), settings.log_level, libraries)
    console.warn_of_mistyped_variables()


@app.command(rich_help_panel=Section.SERVING)
def up(
    folder: Annotated[
        Path | None,
        typer.Option("--dir", help="For the data.  [default: ~/.local/share/wayfix/up]"),
    ] = None,
    host: HostOption = None,
    port: PortOption = None,
    kafka_port: ServerPortOption = 9092,
    redis_port: ServerPortOption = 6379,
    retrain_every: RetrainEveryOption = "1d",
    workers: Annotated[int, typer.Option(help="How many workers to run: each uses a core.")] = 1,
) -> None:
    """Run Kafka, Redis, workers, a recorder and the API on this machine, until Ctrl-C."""
    from wayfix.stack.installation import Installation

    console.clean_up_when_killed()
    installation = Installation(folder, host, port, interval_of(retrain_every), workers)
    with suppress(KeyboardInterrupt), installation.running(kafka_port, redis_port) as address:
        typer.echo(f"ready: {address}")
        installation.keep_running()


@app.command(rich_help_panel=Section.SERVING)
def status(
    as_json: JsonOption = False, kafka: KafkaOption = None, redis: RedisOption = None
) -> None:
    """Say whether all is well, and if not, what to do."""
    from stream_app.settings import Settings
    from wayfix.status.advice import with_advice
    from wayfix.status.facts import gather_status
    from wayfix.status.text import describe_status

    found = with_advice(gather_status(Settings.load(kafka=kafka, redis=redis)))
    typer.echo(found.model_dump_json(indent=2) if as_json else describe_status(found))
    raise typer.Exit(0 if found.ok else 1)


@app.command(rich_help_panel=Section.SERVING)
def serve(
    kafka: KafkaOption = None,
    redis: RedisOption = None,
    http_port: HttpPortOption = None,
    form: FormatOption = None,
) -> None:
    """Run one worker. Start more for more throughput."""
    import uvloop

    from stream_app.service.worker.app import serve as run_worker
    from stream_app.settings import Settings

    settings = Settings.load(kafka=kafka, redis=redis, http_port=http_port, output_format=form)
    _log_as_a_service(settings)
    uvloop.run(run_worker(settings))


@app.command(rich_help_panel=Section.SERVING)
def recorder(
    kafka: KafkaOption = None, redis: RedisOption = None, http_port: HttpPortOption = None
) -> None:
    """Keep each device's whereabouts in WAYFIX_DATABASE, and send its events."""
    import uvloop

    from stream_app.recorder.app import serve as run_recorder
    from stream_app.settings import Settings

    settings = Settings.load(kafka=kafka, redis=redis, http_port=http_port)
    _log_as_a_service(settings)
    uvloop.run(run_recorder(settings))


@app.command(rich_help_panel=Section.SERVING)
def api(
    host: HostOption = None,
    port: PortOption = None,
    retrain_every: RetrainEveryOption = "never",
    kafka: KafkaOption = None,
    redis: RedisOption = None,
) -> None:
    """Take scans in over HTTP and MQTT, answer queries, and serve the map and survey page."""
    import uvloop

    from stream_app.settings import Settings
    from wayfix.api.server import serve as run_api

    every = interval_of(retrain_every)
    settings = Settings.load(kafka=kafka, redis=redis, api_host=host, api_port=port)
    _log_as_a_service(settings)
    uvloop.run(run_api(settings, every))


@app.command(rich_help_panel=Section.SERVING)
def tokens(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Where to keep them.")],
) -> None:
    """Make a file with a token for each of the API's scopes, unless it exists."""
    from wayfix.api.tokens import Tokens, write_new_tokens

    write_new_tokens(file)
    Tokens(file)
    log.info("The tokens are in %s. Name it in WAYFIX_API_TOKENS_FILE.", file)
