"""Commands about fixed tags: naming them, and showing their errors."""

from typing import TYPE_CHECKING, Annotated

import typer

from stream_app.errors import InputError
from stream_app.text import local_time, printable
from trainer.commands.console import echo_json
from trainer.commands.help import Section
from trainer.commands.options import (
    JsonOption,
    RedisOption,
    SiteOption,
    require_site,
    site_settings,
)
from wayfix.commands.devices import DeviceArgument

if TYPE_CHECKING:
    from stream_app.registry.fixed_tag_errors import FixedTagRecord
    from stream_app.settings import Settings

app = typer.Typer()
fixed_tags = typer.Typer(
    help="Measure a site's true error with devices that stay put.", no_args_is_help=True
)
app.add_typer(fixed_tags, name="fixed-tags", rich_help_panel=Section.RETRAINING)

DAYS_SHOWN = 14
"""Of the site's errors. `--json` has all that are kept."""


def _known_site(site: str | None, redis: str | None) -> tuple["Settings", str]:
    from stream_app.registry import Registry
    from stream_app.registry.plans import SitePlans

    settings, site = site_settings(site, redis=redis)
    require_site(site, {*Registry(settings).sites(), *SitePlans(settings).sites()})
    return settings, site


@fixed_tags.command()
def add(  # noqa: PLR0913
    device: DeviceArgument,
    *,
    x: Annotated[float | None, typer.Option(help="In the site's coordinates, as is y.")] = None,
    y: float | None = None,
    floor: Annotated[int | None, typer.Option(help="[default: the only one]")] = None,
    building: Annotated[str | None, typer.Option(help="[default: the only one]")] = None,
    zone: Annotated[str | None, typer.Option(help="For a site of zones alone.")] = None,
    site: SiteOption = None,
    redis: RedisOption = None,
) -> None:
    """Name a device that stays at a known spot, or give it a new spot."""
    from wayfix.fixed_tags import add_fixed_tag

    settings, site = _known_site(site, redis)
    spot = {"x": x, "y": y, "floor": floor, "building": building, "zone": zone}
    tag = add_fixed_tag(settings, site, device, spot)
    typer.echo(printable(f"{tag.device_id} is fixed at {tag.spot}."))


@fixed_tags.command()
def remove(device: DeviceArgument, site: SiteOption = None, redis: RedisOption = None) -> None:
    """Stop measuring a device, and erase its errors and its scans."""
    from stream_app.registry.plans import SitePlans

    settings, site = _known_site(site, redis)
    if not SitePlans(settings).remove_fixed_tag(site, device):
        raise InputError(
            f"Site {site!r} has no fixed tag {device!r}: see `wayfix fixed-tags list`."
        )
    typer.echo(printable(f"{device} is no longer a fixed tag."))


@fixed_tags.command("list")
def list_(site: SiteOption = None, as_json: JsonOption = False, redis: RedisOption = None) -> None:
    """Show each tag's error on its last day, and the site's day by day."""
    from stream_app.registry.fixed_tags import FixedTags
    from trainer.commands.drift_text import errors_table

    settings, site = _known_site(site, redis)
    report = FixedTags(settings).report(site)
    if as_json:
        echo_json(report)
        return
    if not report.tags:
        typer.echo(f"Site {site!r} has no fixed tags. Name one with `wayfix fixed-tags add`.")
        return
    rows = [((one.tag.device_id, one.tag.spot, _state(one)), one.latest) for one in report.tags]
    parts = [errors_table(["tag", "spot", "last heard"], rows)]
    if days := [([day], errors) for day, errors in report.days.items()]:
        parts.append(errors_table(["day (UTC)"], days[-DAYS_SHOWN:]))
    typer.echo("\n\n".join([*map("\n".join, parts), *report.remarks]))


def _state(record: "FixedTagRecord") -> str:
    from schemas.times import datetime_of

    heard_ms = record.last_heard_ms
    heard = local_time(datetime_of(heard_ms), seconds=False) if heard_ms else ""
    return ", ".join(filter(None, [heard, record.note]))
