"""`wayfix labels`: adding, listing and removing a site's labelled scans."""

import logging
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from stream_app.errors import InputError
from stream_app.text import some_of
from trainer.commands.console import columns, echo_json
from trainer.commands.help import Section
from trainer.commands.options import (
    JsonOption,
    SiteOption,
    SurveyFiles,
    reads_files,
    require_site,
    site_settings,
)
from trainer.surveys.files.options import NO_OPTIONS, ReadOptions

if TYPE_CHECKING:
    from trainer.labels.store import LabelStore

log = logging.getLogger(__name__)
app = typer.Typer()
labels = typer.Typer(help="Manage a site's labelled scans.", no_args_is_help=True)
app.add_typer(labels, name="labels", rich_help_panel=Section.RETRAINING)


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC)


Imports = Annotated[
    list[str] | None, typer.Option("--import", metavar="NAME", help="Only this import.")
]
Devices = Annotated[
    list[str] | None, typer.Option("--device", metavar="ID", help="Only this device.")
]
Since = Annotated[
    datetime | None, typer.Option(parser=_moment, metavar="TIME", help="Only from this time on.")
]
Until = Annotated[
    datetime | None, typer.Option(parser=_moment, metavar="TIME", help="Only before this time.")
]
HeldBackOption = Annotated[
    bool, typer.Option("--held-back", help="Only those that the last retraining held back.")
]


def _store_of(named: str | None, *, only_warn: bool) -> "LabelStore":
    from trainer.labels.store import LabelStore, stored_sites

    settings, site = site_settings(named)
    store = LabelStore(settings.labels_dir, site)
    if not store.has_imports and ((known := stored_sites(settings.labels_dir)) or named):
        require_site(site, known, only_warn=only_warn)
    return store


@labels.command()
@reads_files
def add(surveys: SurveyFiles, site: SiteOption = None, reading: ReadOptions = NO_OPTIONS) -> None:
    """Store each file's new scans as an import, and print its name.

    Scans that were stored before are corrected.
    Without --site, a scan that names a site is stored under that one.
    """
    from schemas import LabelledScan
    from trainer.labels.store import LabelStore, stored_sites
    from trainer.surveys.files.scan_file import ScanFile
    from trainer.surveys.loading import read_every_site, read_surveys

    settings, default_site = site_settings(site)
    known = stored_sites(settings.labels_dir)
    files = (
        read_surveys(surveys, reading, site)
        if site
        else [read_every_site(ScanFile(one, reading, LabelledScan), known) for one in surveys]
    )
    for path, whole in zip(surveys, files, strict=True):
        for name, survey in whole.by_site(default_site).items():
            store = LabelStore(settings.labels_dir, name)
            with store.locked():
                corrected = store.correct(survey)
                import_ = store.add(survey, path.name, even_if_removed=True)
            added = len(import_.survey) if import_ else 0
            log.info(
                "%s: added %d scans to site %r, corrected %d, and left out %d duplicates.",
                *(path, added, name, corrected, len(survey) - added - corrected),
            )
            if import_:
                typer.echo(import_.name)


@labels.command("list")
def list_(
    site: SiteOption = None,
    imports: Imports = None,
    device: Devices = None,
    since: Since = None,
    until: Until = None,
    held_back: HeldBackOption = False,
    as_json: JsonOption = False,
) -> None:
    """List the imports, the oldest first."""
    from trainer.labels.store import Selection

    store = _store_of(site, only_warn=as_json or not site)
    ids = store.held_back_ids() if held_back else None
    selection = Selection(frozenset(imports or ()), frozenset(device or ()), since, until, ids)
    found = [
        import_.with_only(chosen).summary()
        for import_ in store.imports()
        if (chosen := selection.of(import_)).any()
    ]
    rows = [
        [one.name, one.source, f"{one.scans:,}", some_of([*one.devices])]
        + [f"{time:%Y-%m-%d %H:%M}" for time in (one.first, one.last)]
        for one in found
    ]
    if as_json:
        echo_json(found)
    else:
        typer.echo("\n".join(columns(["import", "source", "scans", "devices", "from", "to"], rows)))


@labels.command()
def remove(
    site: SiteOption = None,
    imports: Imports = None,
    device: Devices = None,
    since: Since = None,
    until: Until = None,
    held_back: HeldBackOption = False,
) -> None:
    """Delete the scans that match every option given. The next retraining forgets them."""
    from trainer.labels.store import Selection

    if not (imports or device or since or until or held_back):
        raise InputError(
            "Say which labels to remove, by --import, --device, --since, --until or --held-back."
        )
    store = _store_of(site, only_warn=not site)
    with store.locked():
        ids = store.held_back_ids() if held_back else None
        count = store.remove(
            Selection(frozenset(imports or ()), frozenset(device or ()), since, until, ids)
        )
    if not count:
        raise InputError(f"No label of site {store.site!r} matches, so none was removed.")
    typer.echo(f"Removed {count} scans.")
