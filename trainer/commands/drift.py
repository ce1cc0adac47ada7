"""`wayfix drift`: how far a site has changed, and what to do about it."""

from pathlib import Path
from typing import Annotated

import typer

from stream_app.errors import InputError
from trainer.commands.console import echo_json
from trainer.commands.help import Section
from trainer.commands.options import (
    JsonOption,
    RedisOption,
    SiteOption,
    reads_files,
    require_site,
    site_settings,
)
from trainer.surveys.files.options import NO_OPTIONS, ReadOptions

app = typer.Typer()


@app.command(rich_help_panel=Section.RETRAINING)
@reads_files
def drift(
    scans: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[SCANS]...", help="Files to look at, in place of live traffic."),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="For files, in place of the live version.")
    ] = None,
    site: SiteOption = None,
    as_json: JsonOption = False,
    reading: ReadOptions = NO_OPTIONS,
    redis: RedisOption = None,
) -> None:
    """Show how far a site has changed since it was surveyed, and what to do."""
    from trainer.commands.drift_text import describe_advised
    from trainer.drift.advice import Advice, advise
    from trainer.drift.prospects import SiteProspects, SiteStores
    from trainer.drift.report import of_workers

    named_site, (settings, site) = site, site_settings(site, redis=redis)
    stores, prospects = SiteStores(settings), None
    registry = stores.registry
    if scans:
        from stream_app.engine.model.files import Model
        from trainer.drift.files import of_files  # It loads torch.
        from trainer.surveys.files.scan_file import ScanFile

        checked = Model.read(model) if model else registry.fetch_live(site)
        found = of_files(checked, [ScanFile(path, reading) for path in scans], named_site)
        advice: Advice | None = advise(found)
    elif model:
        raise InputError("--model needs files of scans to look at.")
    else:
        require_site(site, registry.sites(), only_warn=as_json or not named_site)
        days, live = stores.fleet.drift(site), registry.active(site)
        found = of_workers(days, live)
        prospects = SiteProspects(stores, site, live, days) if live else None
        advice = advise(prospects.drift, prospects) if prospects else None
    tags = prospects.fixed_tags if prospects else None
    if as_json:
        echo_json({**dict(found), "fixed_tags": tags, "advice": advice})
    else:
        typer.echo(describe_advised(found, tags, advice))
