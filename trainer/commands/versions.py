"""Commands that manage a site's versions in Redis."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_app.errors import InputError
from trainer.commands.console import columns, echo_json
from trainer.commands.help import Section
from trainer.commands.options import (
    AllSitesOption,
    JsonOption,
    ModelFolder,
    RedisOption,
    SiteOption,
    reads_files,
    require_site,
    site_settings,
)
from trainer.surveys.files.options import NO_OPTIONS, ReadOptions

if TYPE_CHECKING:
    from stream_app.settings import Settings

log = logging.getLogger(__name__)
app = typer.Typer()

WAIT_S = 120
"""For `--wait`: many times what the largest model takes to load."""
VersionArgument = Annotated[str, typer.Argument(metavar="VERSION", help="An id from `versions`.")]
WhyOption = Annotated[str, typer.Option(help="A reason, for the history.", show_default=False)]
ForceOption = Annotated[bool, typer.Option("--force", help="Promote it whatever the gate says.")]
WaitOption = Annotated[bool, typer.Option("--wait", help="Until every worker has swapped.")]


def _known_site(
    named: str | None, redis: str | None, *, only_warn: bool = False
) -> tuple["Settings", str]:
    from stream_app.registry import Registry

    settings, site = site_settings(named, redis=redis)
    require_site(site, Registry(settings).sites(), only_warn=only_warn)
    return settings, site


def _wait(settings: "Settings", site: str, version: str) -> None:
    from trainer.releases.swaps import wait_for_workers

    log.info("%d workers serve it.", wait_for_workers(settings, site, version, WAIT_S))


@app.command(rich_help_panel=Section.VERSIONS)
def publish(
    model: ModelFolder,
    site: SiteOption = None,
    activate: Annotated[bool, typer.Option("--activate", help="Promote it too.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep this report of it with the version.")
    ] = None,
    force: ForceOption = False,
    why: WhyOption = "",
    redis: RedisOption = None,
) -> None:
    """Store a model in Redis as a version, and print its id."""
    from stream_app.engine.model.files import Model
    from trainer.releases import promotion

    settings, site = site_settings(site, redis=redis)
    checked = Model.read(model)
    engine = promotion.publish(settings, site, checked, promotion.read_report(report, checked))
    typer.echo(checked.version)
    if activate:
        done = promotion.promote(settings, site, engine, force=force, why=why)
        log.info("Version %s is live for site %r: %s.", checked.version, site, done)


@app.command(rich_help_panel=Section.VERSIONS)
def versions(
    site: SiteOption = None,
    as_json: JsonOption = False,
    report: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Print this version's report page.")
    ] = None,
    redis: RedisOption = None,
) -> None:
    """List a site's versions, the oldest first, and what each worker serves."""
    from stream_app.registry import Fleet, Registry
    from trainer.commands.version_list import VersionList

    settings, site = _known_site(site, redis, only_warn=as_json or not site)
    registry = Registry(settings)
    if report:
        if not (files := registry.report(site, report)):
            raise InputError(f"Site {site!r} has no report of version {report!r}.")
        typer.echo(files["report.json" if as_json else "index.html"])
        return
    listed = VersionList.of(registry, Fleet(settings), site)
    if as_json:
        echo_json(listed.as_json())
        return
    if not listed.records:
        log.info("Site %r has no versions.", site)
    for line in listed.lines():
        typer.echo(line)


@app.command(rich_help_panel=Section.VERSIONS)
@reads_files
def promote(  # noqa: PLR0913
    version: VersionArgument,
    *,
    site: SiteOption = None,
    force: ForceOption = False,
    gate_on: Annotated[
        Path | None, typer.Option(metavar="SURVEY", help="Compare on these, not on stored labels.")
    ] = None,
    reading: ReadOptions = NO_OPTIONS,
    wait: WaitOption = False,
    why: WhyOption = "",
    redis: RedisOption = None,
) -> None:
    """Make a version live, if it passes the gate. Running workers swap to it."""
    from stream_app.engine.engine import Engine
    from stream_app.registry import Registry
    from trainer.releases import promotion
    from trainer.surveys.loading import read_survey

    scans = read_survey(gate_on, reading, site) if gate_on else None
    settings, site = _known_site(site, redis)
    engine = Engine(Registry(settings).fetch(site, version), "cpu", "exact")
    done = promotion.promote(settings, site, engine, force=force, gate_on=scans, why=why)
    log.info("Version %s is live for site %r: %s.", version, site, done)
    if wait:
        _wait(settings, site, version)


@app.command(rich_help_panel=Section.VERSIONS)
def rollback(
    site: SiteOption = None,
    wait: WaitOption = False,
    why: WhyOption = "",
    redis: RedisOption = None,
) -> None:
    """Go back to the version that was live before, and print its id."""
    from stream_app.registry import Registry

    settings, site = _known_site(site, redis)
    typer.echo(version := Registry(settings).roll_back(site, why))
    if wait:
        _wait(settings, site, version)


@app.command(rich_help_panel=Section.VERSIONS)
def history(
    site: SiteOption = None, as_json: JsonOption = False, redis: RedisOption = None
) -> None:
    """Show who made which version live, when and why."""
    from stream_app.registry import Registry

    settings, site = _known_site(site, redis, only_warn=as_json or not site)
    changes = Registry(settings).history(site)
    rows = [
        [f"{one.at:%Y-%m-%d %H:%M:%S}", one.action, one.version, one.by, one.why] for one in changes
    ]
    if as_json:
        echo_json(changes)
    else:
        typer.echo("\n".join(columns(["when (UTC)", "what", "version", "who", "why"], rows)))


@app.command(rich_help_panel=Section.VERSIONS)
def shadow(
    version: Annotated[str | None, typer.Argument(metavar="[VERSION]", help="A candidate.")] = None,
    share: Annotated[float, typer.Option(min=0, max=1, help="Of live scans.")] = 0.1,
    stop: Annotated[bool, typer.Option("--stop", help="End the shadowing.")] = False,
    site: SiteOption = None,
    redis: RedisOption = None,
) -> None:
    """Have workers try a candidate on live scans, and measure how far it differs."""
    from stream_app.registry import Registry, Shadow

    if stop == bool(version):
        raise InputError("Give either a version or --stop.")
    settings, site = _known_site(site, redis)
    registry = Registry(settings)
    if version:
        from trainer.releases.gate.systems import other_system

        new, live = registry.fetch(site, version).manifest, registry.active(site)
        old = registry.manifest(site, live) if live else None
        if not old or old.has_coordinates != new.has_coordinates or other_system(new, old):
            raise InputError(
                "A shadow needs a live version with the same coordinate system, or with zones"
                " alone if it has those."
            )
        log.info(
            "Workers will try it on %g%% of scans: `wayfix status` shows how it compares.",
            share * 100,
        )
    registry.set_shadow(site, Shadow(version, share) if version else None)


@app.command(rich_help_panel=Section.VERSIONS)
def prune(
    keep: Annotated[int, typer.Option(min=0, help="Spare this many of the newest too.")] = 5,
    site: SiteOption = None,
    all_sites: AllSitesOption = False,
    redis: RedisOption = None,
) -> None:
    """Remove old versions, but never the live one, the one before it or the shadow."""
    from stream_app.registry import Registry

    named, (settings, site) = site, site_settings(site, all_sites=all_sites, redis=redis)
    registry = Registry(settings)
    if not all_sites:
        require_site(site, registry.sites(), only_warn=not named)
    for name in registry.sites() if all_sites else [site]:
        for version in registry.prune(name, keep):
            typer.echo(version)


@app.command(rich_help_panel=Section.VERSIONS)
def retire(
    site: Annotated[str, typer.Option("--site", help="The site.", show_default=False)],
    erase: Annotated[
        bool, typer.Option("--erase", help="Delete its versions, history and plans too.")
    ] = False,
    why: WhyOption = "",
    redis: RedisOption = None,
) -> None:
    """Stop serving a site. `rollback` undoes this, unless it is erased."""
    from stream_app.registry import Registry
    from stream_app.registry.plans import SitePlans

    if not site:
        raise InputError("Name the site to retire.")
    settings, site = site_settings(site, redis=redis)
    registry, plans = Registry(settings), SitePlans(settings)
    require_site(site, {*registry.sites(), *plans.sites()})
    registry.retire(site, why)
    if erase:
        registry.erase(site)
        plans.erase(site)
    kept = "Its labels are kept" if erase else "Its versions, plans and labels are kept"
    log.info("Site %r is retired, so its scans now become dead letters. %s.", site, kept)
