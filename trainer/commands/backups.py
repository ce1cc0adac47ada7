"""Commands that back Redis's versions up, and restore them."""

from pathlib import Path
from typing import Annotated

import typer

from trainer.commands.help import Section
from trainer.commands.options import (
    RedisOption,
    site_settings,
)

app = typer.Typer()
BackupFolder = Annotated[Path, typer.Argument(metavar="DIR", help="The backup's folder.")]
OnlySite = Annotated[str | None, typer.Option("--site", help="Only this site.  [default: all]")]


@app.command(rich_help_panel=Section.VERSIONS)
def export(folder: BackupFolder, site: OnlySite = None, redis: RedisOption = None) -> None:
    """Back the versions, their reports and the history up to a folder."""
    from stream_app.registry import Registry
    from trainer.releases.backup import export_to

    count = export_to(folder, Registry(site_settings(site, redis=redis)[0]), site)
    typer.echo(f"Exported {count} versions to {folder}.")


@app.command("import", rich_help_panel=Section.VERSIONS)
def import_(folder: BackupFolder, site: OnlySite = None, redis: RedisOption = None) -> None:
    """Restore a backup. A site that has a live version keeps it."""
    from stream_app.registry import Registry
    from trainer.releases.backup import import_from

    count = import_from(folder, Registry(site_settings(site, redis=redis)[0]), site)
    typer.echo(f"Imported {count} versions from {folder}.")
