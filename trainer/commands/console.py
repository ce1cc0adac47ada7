"""How every command meets the terminal: results on stdout, all else on stderr."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, NoReturn

import typer

from stream_app.errors import WayfixError
from stream_app.text import printable
from trainer.commands.help import SectionedGroup

OWN_LOGGERS = ("stream_app", "trainer", "wayfix")
WARNING_THEMSELVES = ("serve", "api", "recorder", "status")
"""These commands name a mistyped variable in their own form, such as JSON."""
OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""Imports make objects that last, and a batch's die together in no cycle. At Python's own 700,
looking through them takes a quarter of a command's start."""


def new_app(summary: str) -> typer.Typer:
    app = typer.Typer(
        cls=SectionedGroup,
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,  # They print local variables, secrets among them.
    )
    app.callback()(_common_options)
    return app


def _print_version(is_asked: bool) -> None:  # noqa: FBT001
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"wayfix {version('wayfix')}")
        raise typer.Exit


def _common_options(
    context: typer.Context,
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, help="Show Wayfix's version and exit."),
    ] = False,
) -> None:
    if context.invoked_subcommand not in WARNING_THEMSELVES:
        warn_of_mistyped_variables()


def warn_of_mistyped_variables() -> None:
    if any(name.upper().startswith("WA") for name in os.environ):  # Settings are slow to import.
        from stream_app.settings.variables import mistyped_variables

        for sentence in mistyped_variables():
            logging.getLogger(__name__).warning("%s", sentence)


def run(app: typer.Typer) -> None:
    set_up_logging(logging.Formatter(), "INFO", libraries="CRITICAL")
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        app()
    except WayfixError as error:
        _fail(str(error))
    except OSError as error:
        subject = f"Cannot use {error.filename}: " if error.filename else ""
        _fail(f"{subject}{error.strerror or error}.")
    finally:
        if "triton" in sys.modules:  # Training loads it, and it lists frozen objects as leaks.
            gc.unfreeze()
        else:
            gc.freeze()  # Or Python would look through all of torch's objects again as it exits.


def _fail(sentence: str) -> NoReturn:
    logging.getLogger(__name__).critical("%s", sentence)  # In a worker, as one more line of JSON.
    sys.exit(1)


def set_up_logging(formatter: logging.Formatter, level: str, libraries: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler], level=libraries, force=True)
    for name in OWN_LOGGERS:
        logging.getLogger(name).setLevel(level)


def progress_bar(steps: range, title: str) -> Iterable[int]:
    from rich.console import Console
    from rich.progress import track

    return track(steps, title, console=Console(stderr=True))


def echo_json(value: object) -> None:
    from pydantic_core import to_json

    typer.echo(to_json(value, indent=2))


def columns(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    table = [[*map(printable, row)] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def clean_up_when_killed() -> None:
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
