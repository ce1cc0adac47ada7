"""Commands that go from surveys to models, with no servers."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from stream_app.engine.model.recipe import Recipe
from stream_app.errors import InputError
from trainer.commands import console
from trainer.commands.help import Section
from trainer.commands.options import (
    CrsOption,
    DenyOption,
    JsonOption,
    MetresPerUnitOption,
    ModelFolder,
    OutFolder,
    SeedOption,
    SurveyFile,
    SurveyFiles,
    SurveySiteOption,
    reads_files,
)
from trainer.commands.summaries import describe_evaluation, describe_point, describe_tuning
from trainer.scoring.comparison.methods import MethodName
from trainer.surveys.files.options import NO_OPTIONS, ReadOptions

log = logging.getLogger(__name__)
app = typer.Typer()


@app.command(rich_help_panel=Section.SURVEYS)
@reads_files
def train(  # noqa: PLR0913
    surveys: SurveyFiles,
    *,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model folder to make.")],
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
    """Train a model on a survey."""
    from stream_app.engine.model.files import require_vacant
    from stream_app.settings import Settings
    from trainer.surveys.facts import TrainingInputs

    settings = Settings.load()
    require_vacant(out)
    inputs = TrainingInputs.read(
        surveys,
        reading,
        validation=validation,
        site=site,
        crs=crs,
        metres_per_unit=metres_per_unit,
        zones=zones,
        deny=deny or (),
    )

    from trainer.training.pipeline import train as train_model

    model = train_model(
        inputs.surveys,
        recipe,
        seed=seed,
        validation=inputs.validation,
        facts=inputs.facts,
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
    from trainer.scoring import evaluation
    from trainer.surveys.loading import read_survey
    from trainer.training.record import with_zones_of

    settings, checked = Settings.load(), Model.read(model)
    scans = with_zones_of(checked, read_survey(survey, reading, site))
    result = evaluation.evaluate(Engine(checked, settings.device, settings.search), scans)
    typer.echo(result.model_dump_json(indent=2) if as_json else describe_evaluation(result))


@app.command(rich_help_panel=Section.SURVEYS)
@reads_files
def report(
    model: ModelFolder,
    survey: SurveyFile,
    out: OutFolder,
    reading: ReadOptions = NO_OPTIONS,
    site: SurveySiteOption = None,
) -> None:
    """Write a page on where a model is weak and where to survey next, and its figures as JSON."""
    from stream_app.engine.engine import Engine
    from stream_app.engine.model.files import Model, require_no_model
    from stream_app.settings import Settings
    from trainer.atomic import replace_file
    from trainer.scoring.report import report_files
    from trainer.surveys.loading import read_survey

    require_no_model(out)
    settings, checked = Settings.load(), Model.read(model)
    scans = read_survey(survey, reading, site)
    files = report_files(checked, Engine(checked, settings.device, settings.search), scans)
    for name, content in files.items():
        replace_file(out / name, content)
        typer.echo(out / name)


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
    from trainer.scoring.comparison.results import result_files
    from trainer.scoring.comparison.running import Comparison, target_cell
    from trainer.surveys.loading import in_one_system, read_surveys
    from trainer.surveys.overlap import is_among, seen_arrays
    from trainer.surveys.requirements import require_trainable

    require_no_model(out)
    files = read_surveys([training, test], reading, site)
    survey, scans = in_one_system(files, crs, metres_per_unit)
    if seen := is_among(scans, seen_arrays([survey])).sum():
        log.warning(
            "%d scans of %s are in %s too, which flatters every method.", seen, test, training
        )
    require_trainable(survey)
    if scans.readings_for(survey.access_points).known().counts.max() <= 1:
        raise InputError(f"No scan of {test} hears two of the survey's access points.")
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
