"""Arguments and options that several commands take."""

import logging
from collections.abc import Callable, Collection
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from schemas.forms.output import OutputFormat
from stream_app.errors import InputError
from stream_app.text import known_sites
from trainer.surveys.files.options import DateOrder, ReadOptions, column_pairs

if TYPE_CHECKING:
    from stream_app.settings import Settings

log = logging.getLogger(__name__)

ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="A model folder.")]
SiteOption = Annotated[
    str | None, typer.Option("--site", help="The site.  [default: WAYFIX_DEFAULT_SITE]")
]
AllSitesOption = Annotated[bool, typer.Option("--all-sites", help="Each site in turn.")]
SurveySiteOption = Annotated[
    str | None, typer.Option("--site", help="Only this site's scans, if they name several.")
]
KafkaOption = Annotated[
    str | None, typer.Option("--kafka", help="Brokers, as host:port.  [default: WAYFIX_KAFKA]")
]
RedisOption = Annotated[
    str | None, typer.Option("--redis", help="Redis, as a URL.  [default: WAYFIX_REDIS]")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SurveyFile = Annotated[Path, typer.Argument(metavar="SURVEY", help="Labelled scans.")]
SurveyFiles = Annotated[
    list[Path], typer.Argument(metavar="SURVEY...", help="CSV, Parquet or JSON.")
]
OptionalSurveyFiles = Annotated[
    list[Path] | None, typer.Argument(metavar="[SURVEY]...", help="CSV, Parquet or JSON.")
]
CrsOption = Annotated[
    str | None, typer.Option("--crs", help="The system of x and y, such as EPSG:3857, or local.")
]
MetresPerUnitOption = Annotated[
    float | None,
    typer.Option(
        "--metres-per-unit",
        metavar="N",
        help="The length of one unit of x and y, such as 0.3048 for feet.",
    ),
]
AnchorsOption = Annotated[
    Path | None,
    typer.Option(
        "--anchors", metavar="FILE", help="Where access points, receivers or ranging anchors hang."
    ),
]
DenyOption = Annotated[
    list[str] | None,
    typer.Option("--deny", metavar="NAME|FILE", help="Leave out an access point, or a list."),
]


def _read_options(
    *,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=HEADER", help="Name a column, such as x=PosX."),
    ] = None,
    date_order: Annotated[
        DateOrder | None, typer.Option(help="For dates such as 04/05/2027.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="If it is not Unicode, such as cp1252.")
    ] = None,
) -> ReadOptions:
    return ReadOptions(column_pairs(column or ()), date_order, encoding)


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options on how to read a file, which reach it as `reading`."""
    added = signature(_read_options).parameters
    own = [one for one in signature(command).parameters.values() if one.name != "reading"]

    @wraps(command)
    def with_options(**given: Any) -> None:  # noqa: ANN401
        reading = _read_options(**{name: given.pop(name) for name in added})
        command(**given, reading=reading)

    parameters = [*own, *added.values()]
    with_options.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {one.name: one.annotation for one in parameters}
    return with_options


def require_site(site: str, known: Collection[str], *, only_warn: bool = False) -> None:
    """A listing only warns, where a program may be reading it or no site was named."""
    if site not in known:
        problem = f"There is no site {site!r}. {known_sites(known)}"
        if not only_warn:
            raise InputError(problem)
        log.warning("%s", problem)


def site_settings(
    site: str | None, *, all_sites: bool = False, **options: str | None
) -> tuple["Settings", str]:
    """The settings, and the site that a command is for."""
    from stream_app.settings import Settings

    if site and all_sites:
        raise InputError("Give either --site or --all-sites.")
    return Settings.load(**options), Settings.load(default_site=site).default_site


ScansFile = Annotated[
    Path, typer.Argument(metavar="SCANS", help="JSON, a survey file, or - for stdin.")
]
FormatOption = Annotated[
    OutputFormat | None,
    typer.Option("--format", help="Of positions.  [default: WAYFIX_OUTPUT_FORMAT]"),
]

SeedOption = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")
]
OutFolder = Annotated[Path, typer.Option("--out", metavar="DIR", help="Where to write.")]
