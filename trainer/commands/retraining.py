"""`wayfix retrain`."""

from typing import Annotated

import typer

from stream_app.errors import InputError
from stream_app.text import printable
from trainer.commands import console
from trainer.commands.console import echo_json
from trainer.commands.help import Section
from trainer.commands.options import (
    AllSitesOption,
    DenyOption,
    JsonOption,
    KafkaOption,
    RedisOption,
    SiteOption,
    site_settings,
)
from trainer.releases.retraining.outcome import Outcome

app = typer.Typer()


@app.command(rich_help_panel=Section.RETRAINING)
def retrain(  # noqa: PLR0913
    *,
    site: SiteOption = None,
    all_sites: AllSitesOption = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Change nothing.")] = False,
    first: Annotated[
        bool, typer.Option("--first", help="If the site has no live version, train its first.")
    ] = False,
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="IMPORT", help="Trust this, though it was held back."),
    ] = None,
    deny: DenyOption = None,
    heal: Annotated[
        bool | None,
        typer.Option(
            "--heal/--no-heal",
            help="Heal even of changes that were refused or rolled back, or not at all.",
            show_default=False,
        ),
    ] = None,
    from_labels: Annotated[
        bool, typer.Option("--from-labels", help="Drop what has been healed, and start again.")
    ] = False,
    no_kafka: Annotated[bool, typer.Option("--no-kafka", help="Use only stored labels.")] = False,
    as_json: JsonOption = False,
    kafka: KafkaOption = None,
    redis: RedisOption = None,
) -> None:
    """Learn from new labels and anchors, and heal from recent scans.

    The result is promoted if it passes the gate.
    Exits with 0 if promoted, 3 if refused, 4 if nothing is new, and 1 if it failed.
    """
    from stream_app.registry import Registry
    from trainer.releases.retraining.result import RetrainingResult
    from trainer.releases.retraining.steps import Retraining
    from trainer.surveys.mobility import denied_names

    if all_sites and accept:
        raise InputError("An import belongs to one site, so --accept needs --site.")
    try:
        settings, site = site_settings(site, all_sites=all_sites, kafka=kafka, redis=redis)
        job = Retraining(
            settings,
            site,
            console.progress_bar,
            accepted=accept or (),
            denied=denied_names(deny or ()),
            dry_run=dry_run,
            may_be_first=first,
            heals=heal,
            from_labels=from_labels,
        )
        results = (
            job.run_each(Registry(settings).wanted(), gathers=not no_kafka)
            if all_sites
            else [job.run(gathers=not no_kafka)]
        )
    except Exception as error:  # A scheduler is owed its JSON, whatever went wrong.
        if as_json:
            failure = RetrainingResult.of_failure(site or "", error, dry_run=dry_run)
            echo_json([failure] if all_sites else failure)
        raise
    if as_json:
        echo_json(results if all_sites else results[0])
    for result in () if as_json else results:
        for line in *result.held_back, result.detail:
            typer.echo(printable(f"{result.site}: {line}" if all_sites else line))
    outcomes = {result.outcome for result in results} or {Outcome.NOTHING_NEW}
    raise typer.Exit(next(one for one in Outcome if one in outcomes).exit_code)
