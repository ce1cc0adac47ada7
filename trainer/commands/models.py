"""Commands that go from surveys to models, with no servers."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_app.engine.model.recipe import Recipe
from stream_app.errors import ModelError, ServerError
from trainer.commands import console
from trainer.commands.help import Section
from trainer.commands.options import (
    AnchorsOption,
    CrsOption,
    DenyOption,
    JsonOption,
    MetresPerUnitOption,
    ModelFolder,
    OptionalSurveyFiles,
    OutFolder,
    RedisOption,
    SeedOption,
    SurveyFile,
    SurveySiteOption,
    reads_files,
)
from trainer.commands.summaries import (
    describe_evaluation,
    describe_point,
    describe_tuning,
    describe_zone_evaluation,
)
from trainer.scoring.comparison.methods import MethodName
from trainer.surveys.files.options import NO_OPTIONS, ReadOptions

if TYPE_CHECKING:
    from stream_app.settings import Settings
    from trainer.scoring.report.plans import DrawnPlans

log = logging.getLogger(__name__)
app = typer.Typer()


@app.command(rich_help_panel=Section.SURVEYS)
@reads_files
def train(  # noqa: PLR0913
    surveys: OptionalSurveyFiles = None,
    *,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model folder to make.")],
    anchors: AnchorsOption = None,
    recent: Annotated[
        list[Path] | None,
        typer.Option(metavar="SCANS", help="Heal the survey by these later scans, each in turn."),
    ] = None,
    recipe: Annotated[Recipe, typer.Option(help="How to train.")] = Recipe.DEFAULT,
    seed: SeedOption = 0,
    validation: Annotated[
        Path | None, typer.Option(metavar="SURVEY", help="Tune on this, not on held-out scans.")
    ] = None,
    crs: CrsOption = None,
    metres_per_unit: MetresPerUnitOption = None,
    zones: Annotated[
        Path | None, typer.Option(metavar="GEOJSON", help="Named polygons of rooms or areas.")
    ] = None,
    deny: DenyOption = None,
    reading: ReadOptions = NO_OPTIONS,
    site: SurveySiteOption = None,
) -> None:
    """Train a model on a survey, on where the anchors hang, or on both."""
    from stream_app.engine.model.files import require_vacant
    from stream_app.settings import Settings
    from trainer.healing.files import healed_by_files
    from trainer.surveys.facts import TrainingInputs

    settings = Settings.load()
    require_vacant(out)
    inputs = TrainingInputs.read(
        surveys or [],
        reading,
        validation=validation,
        site=site,
        crs=crs,
        metres_per_unit=metres_per_unit,
        zones=zones,
        deny=deny or (),
        anchors=anchors,
    )
    inputs, healing = healed_by_files(inputs, recent or [], reading, site)

    from trainer.training.pipeline import train as train_model

    model = train_model(
        inputs.surveys,
        recipe,
        seed=seed,
        validation=inputs.validation,
        facts=inputs.facts,
        healing=healing,
        device=settings.device,
        progress=console.progress_bar,
    )
    model.write(out)
    if centre := model.manifest.frame.centre():
        log.info("The site's centre is at %s.", describe_point(centre))
    typer.echo(f"Wrote version {model.version} to {out}. {describe_tuning(model.manifest)}")


@app.command(rich_help_panel=Section.SURVEYS)
@reads_files
def evaluate(
    model: ModelFolder,
    survey: SurveyFile,
    as_json: JsonOption = False,
    reading: ReadOptions = NO_OPTIONS,
    site: SurveySiteOption = None,
) -> None:
    """Score a model on labelled scans, one at a time and as tracks."""
    from stream_app.engine.engine import Engine
    from stream_app.engine.model.files import Model
    from stream_app.settings import Settings
    from trainer.scoring import evaluation, zone_evaluation
    from trainer.surveys.loading import read_survey
    from trainer.training.record import with_zones_of

    settings, checked = Settings.load(), Model.read(model)
    scans = with_zones_of(checked, read_survey(survey, reading, site))
    engine = Engine(checked, settings.device, settings.search)
    if zone_evaluation.is_scored_by_zone(engine, scans):
        zones = zone_evaluation.evaluate_zones(engine, scans)
        typer.echo(zones.model_dump_json(indent=2) if as_json else describe_zone_evaluation(zones))
        return
    result = evaluation.evaluate(engine, scans)
    typer.echo(result.model_dump_json(indent=2) if as_json else describe_evaluation(result))


@app.command(rich_help_panel=Section.SURVEYS)
@reads_files
def report(
    model: ModelFolder,
    survey: SurveyFile,
    out: OutFolder,
    reading: ReadOptions = NO_OPTIONS,
    site: Annotated[
        str | None,
        typer.Option("--site", help="Only this site's scans, drawn on its plans from Redis."),
    ] = None,
    redis: RedisOption = None,
) -> None:
    """Write a page on where a model is weak and where to survey next, and its figures as JSON."""
    from stream_app.engine.engine import Engine
    from stream_app.engine.model.files import Model, require_no_model
    from stream_app.settings import Settings
    from stream_app.settings.local import offered
    from trainer.atomic import replace_file
    from trainer.scoring.report import report_files
    from trainer.surveys.loading import read_survey

    require_no_model(out)
    settings, checked = Settings.load(redis=redis), Model.read(model)
    scans = read_survey(survey, reading, site)
    planned = site or max(scans.site) or settings.default_site
    drawn = _plans(settings, planned) if site or redis or offered() else None
    files = report_files(checked, Engine(checked, settings.device, settings.search), scans, drawn)
    for name, content in files.items():
        replace_file(out / name, content)
        typer.echo(out / name)


def _plans(settings: "Settings", site: str) -> "DrawnPlans | None":
    from trainer.scoring.report.plans import DrawnPlans

    try:
        drawn = DrawnPlans.of(settings, site)
    except (ServerError, ModelError) as error:
        log.info("The report has no floor plans. %s", error)
        return None
    if drawn.plan.is_drawn:
        log.info("Drawing on the plans of site %r.", site)
    return drawn


@app.command(rich_help_panel=Section.SURVEYS)
@reads_files
def compare(  # noqa: PLR0913
    training: Annotated[Path, typer.Argument(metavar="TRAIN", help="The survey to learn from.")],
    test: Annotated[Path, typer.Argument(metavar="TEST", help="The scans to score on.")],
    *,
    out: OutFolder,
    method: Annotated[
        list[MethodName] | None, typer.Option(help="Only this one. Repeat it for more.")
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="[BUILDING:]FLOOR", help="The floor to augment.  [default: the least surveyed]"
        ),
    ] = None,
    seed: SeedOption = 0,
    crs: CrsOption = None,
    metres_per_unit: MetresPerUnitOption = None,
    reading: ReadOptions = NO_OPTIONS,
    site: SurveySiteOption = None,
) -> None:
    """Train and score the paper's methods beside ours.

    Run it again to resume.
    """
    from stream_app.engine.model.files import require_no_model
    from stream_app.settings import Settings
    from trainer.atomic import replace_file
    from trainer.scoring.comparison.inputs import read_pair
    from trainer.scoring.comparison.results import result_files
    from trainer.scoring.comparison.running import Comparison, target_cell

    require_no_model(out)
    survey, scans = read_pair(training, test, reading, site, crs, metres_per_unit)
    cell, device = target_cell(survey, target), Settings.load().device
    comparison = Comparison(
        survey, scans, out / "answers", seed, cell, device, console.progress_bar
    )
    results, names = {}, dict.fromkeys(method or MethodName)
    for number, name in enumerate(names, 1):
        log.info("Method %d of %d: %s.", number, len(names), name)
        results[name] = comparison.result(name)
    outputs = result_files(results, survey, cell)
    for file, content in outputs.items():
        replace_file(out / file, content)
    typer.echo(outputs["table.md"].decode(), nl=False)
