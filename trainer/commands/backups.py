"""Commands that back Redis's versions and plans up, and restore them."""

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
    """Back the versions, their reports, the history and the sites' plans up to a folder."""
    from trainer.releases.backup import export_to

    counts = export_to(folder, site_settings(site, redis=redis)[0], site)
    typer.echo(f"Exported {counts} to {folder}.")


@app.command("import", rich_help_panel=Section.VERSIONS)
def import_(folder: BackupFolder, site: OnlySite = None, redis: RedisOption = None) -> None:
    """Restore a backup. A site that has a live version or a plan keeps it."""
    from trainer.releases.backup import import_from

    counts = import_from(folder, site_settings(site, redis=redis)[0], site)
    typer.echo(f"Imported {counts} from {folder}.")
