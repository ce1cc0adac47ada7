"""Commands that print reference material."""

from pathlib import Path
from typing import Annotated

import typer

from trainer.commands.help import Section

app = typer.Typer()


@app.command("settings", rich_help_panel=Section.REFERENCE)
def list_settings() -> None:
    """Print every setting, with its default and its meaning."""
    from stream_app.settings.table import settings_table

    typer.echo(settings_table())


@app.command(rich_help_panel=Section.REFERENCE)
def schemas(out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write them.")]) -> None:
    """Write the events' JSON Schemas."""
    from schemas.export import write_json_schemas

    for path in write_json_schemas(out):
        typer.echo(path)
