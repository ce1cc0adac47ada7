"""How every command meets the terminal: results on stdout, all else on stderr."""

import logging
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from stream_app.errors import WayfixError

ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="A model folder.")]
SiteOption = Annotated[
    str | None, typer.Option("--site", help="The site.  [default: WAYFIX_DEFAULT_SITE]")
]
KafkaOption = Annotated[
    str | None, typer.Option("--kafka", help="Brokers, as host:port.  [default: WAYFIX_KAFKA]")
]
RedisOption = Annotated[
    str | None, typer.Option("--redis", help="Redis, as a URL.  [default: WAYFIX_REDIS]")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]

OWN_LOGGERS = ("stream_app", "trainer", "wayfix")


def new_app(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,  # They print local variables, secrets among them.
    )


def run(app: typer.Typer) -> None:
    set_up_logging("%(message)s", "INFO", libraries="CRITICAL")
    try:
        app()
    except WayfixError as error:
        sys.exit(str(error))
    except OSError as error:
        subject = f"Cannot use {error.filename}: " if error.filename else ""
        sys.exit(f"{subject}{error.strerror or error}.")


def set_up_logging(layout: str, level: str, libraries: str) -> None:
    logging.basicConfig(format=layout, level=libraries, force=True)
    for name in OWN_LOGGERS:
        logging.getLogger(name).setLevel(level)


def progress_bar(steps: range, title: str) -> Iterable[int]:
    from rich.console import Console  # noqa: PLC0415
    from rich.progress import track  # noqa: PLC0415

    return track(steps, title, console=Console(stderr=True))
