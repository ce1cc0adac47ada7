"""Arguments and options that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schemas.forms.output import OutputFormat
from stream_app.errors import InputError

if TYPE_CHECKING:
    from stream_app.settings import Settings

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
    list[Path], typer.Argument(metavar="SURVEY...", help="CSV, Parquet or JSON Lines.")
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
ColumnOption = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="ROLE=HEADER", help="Name a column, such as x=PosX."),
]
DenyOption = Annotated[
    list[str] | None,
    typer.Option("--deny", metavar="NAME|FILE", help="Leave out an access point, or a list."),
]


def site_settings(
    site: str | None, *, all_sites: bool = False, **options: str | None
) -> tuple["Settings", str]:
    """The settings, and the site that a command is for."""
    from stream_app.settings import Settings

    if site and all_sites:
        raise InputError("Give either --site or --all-sites.")
    return Settings.load(**options), Settings.load(default_site=site).default_site


ScansFile = Annotated[
    Path, typer.Argument(metavar="SCANS", help="JSON Lines, a survey file, or - for stdin.")
]
FormatOption = Annotated[
    OutputFormat | None,
    typer.Option("--format", help="Of positions.  [default: WAYFIX_OUTPUT_FORMAT]"),
]

SeedOption = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")
]
OutFolder = Annotated[Path, typer.Option("--out", metavar="DIR", help="Where to write.")]
