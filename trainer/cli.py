"""`wayfix-trainer`: the commands that make models and manage versions."""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from stream_app.engine.recipe import Recipe
from trainer import console
from trainer.console import JsonOption, ModelFolder, RedisOption, SiteOption

log = logging.getLogger(__name__)
app = console.new_app("Train Wayfix's models and manage their versions.")


@app.command()
def train(
    surveys: Annotated[
        list[Path], typer.Argument(metavar="SURVEY...", help="CSV or JSON Lines, gzipped or not.")
    ],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model folder to make.")],
    recipe: Annotated[Recipe, typer.Option(help="How to train.")] = Recipe.DEFAULT,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Fixes all chance.")] = 0,
    validation: Annotated[
        Path | None, typer.Option(metavar="SURVEY", help="Tune on this, not on held-out scans.")
    ] = None,
    crs: Annotated[
        str | None, typer.Option(help="The system of x and y, such as EPSG:3857, if not metres.")
    ] = None,
) -> None:
    """Train a model on a survey."""
    from stream_app.engine.model import require_vacant
    from stream_app.settings import Settings
    from trainer.surveys.survey import read_survey

    settings = Settings.load()
    require_vacant(out)
    training_surveys = [read_survey(path) for path in surveys]
    validation_survey = read_survey(validation) if validation else None

    from trainer import training

    model = training.train(
        training_surveys,
        recipe,
        seed=seed,
        validation=validation_survey,
        crs=crs,
        device=settings.device,
        progress=console.progress_bar,
    )
    model.write(out)
    scores, tuned_on = model.manifest.scores, model.manifest.tuned_on
    typer.echo(
        f"Wrote version {model.version} to {out}. On {tuned_on}, which it was tuned on, its mean"
        f" error is {scores['mean_error_m']:.2f} m and {scores['cell_accuracy']:.1%} of floors"
        " are right."
    )


@app.command()
def evaluate(
    model: ModelFolder,
    survey: Annotated[Path, typer.Argument(metavar="SURVEY", help="Labelled scans.")],
    as_json: JsonOption = False,
) -> None:
    """Score a model on labelled scans."""
    from stream_app.engine.engine import Engine
    from stream_app.engine.model import Model
    from stream_app.settings import Settings
    from trainer import evaluation
    from trainer.surveys.survey import read_survey

    settings = Settings.load()
    engine = Engine(Model.read(model), settings.device, settings.search)
    result = evaluation.evaluate(engine, read_survey(survey))
    typer.echo(result.model_dump_json(indent=2) if as_json else evaluation.describe(result))


@app.command()
def publish(
    model: ModelFolder,
    site: SiteOption = None,
    activate: Annotated[bool, typer.Option("--activate", help="Promote it too.")] = False,
    redis: RedisOption = None,
) -> None:
    """Store a model in Redis as a version, and print its id."""
    from stream_app.engine.model import Model
    from stream_app.registry import Registry
    from stream_app.settings import Settings
    from trainer import releases

    settings = Settings.load(redis=redis, default_site=site)
    checked = Model.read(model)
    releases.publish(Registry(settings), settings.default_site, checked)
    typer.echo(checked.version)
    if activate:
        promote(checked.version, site=site, redis=redis)


@app.command()
def versions(
    site: SiteOption = None, as_json: JsonOption = False, redis: RedisOption = None
) -> None:
    """List a site's versions, the oldest first."""
    from stream_app.registry import Registry
    from stream_app.settings import Settings

    settings = Settings.load(redis=redis, default_site=site)
    registry, site = Registry(settings), settings.default_site
    records, active = registry.versions(site), registry.active(site)
    if as_json:
        storage = {"chunk_bytes", "file_bytes"}
        rows = [
            record.model_dump(mode="json", exclude=storage) | {"active": record.version == active}
            for record in records
        ]
        typer.echo(json.dumps(rows, indent=2))
        return
    if not records:
        log.info("Site %r has no versions.", site)
    for record in records:
        typer.echo(
            f"{record.version}  {'live' if record.version == active else '':4}"
            f"  {record.published_at:%Y-%m-%d %H:%M:%S} UTC  {record.recipe:7}"
            f"  {record.scores['mean_error_m']:.2f} m in tuning on {record.tuned_on}"
        )


@app.command()
def promote(
    version: Annotated[str, typer.Argument(metavar="VERSION", help="An id from `versions`.")],
    site: SiteOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Do not compare it with the live version.")
    ] = False,
    redis: RedisOption = None,
) -> None:
    """Make a version live. Running workers swap to it."""
    from stream_app.registry import Registry
    from stream_app.settings import Settings
    from trainer import releases

    settings = Settings.load(redis=redis, default_site=site)
    releases.promote(Registry(settings), settings.default_site, version, force=force)
    log.info("Version %s is live for site %r.", version, settings.default_site)


@app.command()
def rollback(site: SiteOption = None, redis: RedisOption = None) -> None:
    """Go back to the version that was live before, and print its id."""
    from stream_app.registry import Registry
    from stream_app.settings import Settings

    settings = Settings.load(redis=redis, default_site=site)
    typer.echo(Registry(settings).roll_back(settings.default_site))


def main() -> None:
    console.run(app)
