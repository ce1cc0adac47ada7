"""Commands that fetch and check surveys."""

import json
import logging
from enum import StrEnum
from typing import Annotated

import typer

from stream_app.engine.model.recipe import Recipe
from stream_app.errors import InputError
from trainer.commands.help import Section
from trainer.commands.options import (
    AnchorsOption,
    CrsOption,
    JsonOption,
    MetresPerUnitOption,
    OptionalSurveyFiles,
    SurveySiteOption,
    reads_files,
)
from trainer.commands.summaries import describe_anchors, describe_survey
from trainer.surveys.files.options import NO_OPTIONS, ReadOptions

log = logging.getLogger(__name__)
app = typer.Typer()


class DatasetName(StrEnum):
    UJIINDOORLOC = "ujiindoorloc"


@app.command(rich_help_panel=Section.SURVEYS)
def dataset(
    _name: Annotated[DatasetName, typer.Argument(metavar="NAME", help="ujiindoorloc")],
    url: Annotated[str | None, typer.Option(help="A mirror of its archive.")] = None,
) -> None:
    """Fetch a public survey into your cache, and print its files' paths."""
    from trainer.surveys.datasets import UJIINDOORLOC, fetch

    for path in fetch(UJIINDOORLOC._replace(url=url or UJIINDOORLOC.url)):
        typer.echo(path)
    log.info(UJIINDOORLOC.credit)


@app.command(rich_help_panel=Section.SURVEYS)
@reads_files
def check(
    surveys: OptionalSurveyFiles = None,
    *,
    anchors: AnchorsOption = None,
    crs: CrsOption = None,
    metres_per_unit: MetresPerUnitOption = None,
    reading: ReadOptions = NO_OPTIONS,
    as_json: JsonOption = False,
    site: SurveySiteOption = None,
) -> None:
    """Say what a survey or an anchors file holds, and what is odd about it."""
    from trainer.surveys import checking
    from trainer.surveys.anchors import read_anchors
    from trainer.surveys.facts import SiteFacts
    from trainer.surveys.kinds import of_one_kind
    from trainer.surveys.loading import in_one_system, read_surveys, with_anchors
    from trainer.surveys.survey import Survey

    for name in "trainer.surveys", "trainer.training":  # Their warnings are part of the result.
        logging.getLogger(name).setLevel("ERROR")
    logging.getLogger("trainer.surveys.kinds").setLevel("WARNING")
    if not (paths := surveys or []) and not anchors:
        raise InputError("Name a survey to check, or an anchors file with --anchors, or both.")
    parts, listed = read_surveys(paths, reading, site), None
    if anchors:
        parts, listed = with_anchors(parts, read_anchors(anchors, reading), crs, metres_per_unit)
    else:
        parts = in_one_system(parts, crs, metres_per_unit)
    survey, fields, texts = Survey.joined(of_one_kind(parts)) if parts else None, {}, []
    if listed:
        placed = checking.AnchorFindings.of(listed)
        fields["anchors"] = placed.model_dump(mode="json")
        texts.append(describe_anchors(str(anchors), placed))
    if survey:
        found = checking.check(dict(zip(map(str, paths), parts, strict=True)), survey)
        fields |= found.model_dump(mode="json")
        texts.append(describe_survey(found))
    typer.echo(json.dumps(fields, indent=2, ensure_ascii=False) if as_json else "\n".join(texts))

    from trainer.training.preparation import cleaned_for, require_fit_for_training

    if listed:
        cleaned_for(Recipe.DEFAULT, survey, SiteFacts().with_anchors(listed))
    elif survey:
        require_fit_for_training(survey)
