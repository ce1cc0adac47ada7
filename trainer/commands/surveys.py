"""Commands that fetch and check surveys."""

import logging
from enum import StrEnum
from typing import Annotated

import typer

from trainer.commands.help import Section
from trainer.commands.options import (
    CrsOption,
    JsonOption,
    MetresPerUnitOption,
    SurveyFiles,
    SurveySiteOption,
    reads_files,
)
from trainer.commands.summaries import describe_survey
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
    surveys: SurveyFiles,
    *,
    crs: CrsOption = None,
    metres_per_unit: MetresPerUnitOption = None,
    reading: ReadOptions = NO_OPTIONS,
    as_json: JsonOption = False,
    site: SurveySiteOption = None,
) -> None:
    """Say what a survey holds, and what is odd about it."""
    from trainer.surveys import checking
    from trainer.surveys.kinds import of_one_kind
    from trainer.surveys.loading import in_one_system, read_surveys
    from trainer.surveys.survey import Survey

    for name in "trainer.surveys", "trainer.training":  # Their warnings are part of the result.
        logging.getLogger(name).setLevel("ERROR")
    logging.getLogger("trainer.surveys.kinds").setLevel("WARNING")
    files = dict(zip(map(str, surveys), read_surveys(surveys, reading, site), strict=True))
    survey = Survey.joined(of_one_kind(in_one_system([*files.values()], crs, metres_per_unit)))
    found = checking.check(files, survey)
    typer.echo(found.model_dump_json(indent=2) if as_json else describe_survey(found))

    from trainer.training.preparation import require_fit_for_training

    require_fit_for_training(survey)
