"""Commands about devices: where one is, erasing one, and finding tags' ids."""

import logging
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from typing import Annotated

import typer

from stream_app.errors import InputError
from stream_app.text import local_time, some_of
from trainer.commands.help import Section
from trainer.commands.options import JsonOption, KafkaOption, RedisOption, site_settings

log = logging.getLogger(__name__)
app = typer.Typer()

TAGS_SHOWN = 15
"""Of those that are not named. A tag that is held against a receiver is the first."""


def _checked_id(device_id: str) -> str:
    from pydantic import TypeAdapter, ValidationError

    from schemas.scan import MAX_NAME_LENGTH, Name

    try:
        return TypeAdapter[str](Name).validate_python(device_id)
    except ValidationError:
        raise InputError(f"A device's id is text of 1 to {MAX_NAME_LENGTH} characters.") from None


DeviceArgument = Annotated[
    str, typer.Argument(metavar="DEVICE", help="Its id.", callback=_checked_id)
]


def _moment_ms(text: str) -> int:
    """A time with no offset is local, and one with no date is the last that the clock showed."""
    from schemas.times import believable_ms, milliseconds

    text, now = text.strip(), datetime.now()  # noqa: DTZ005
    with suppress(ValueError, OverflowError):
        if text.replace(".", "", 1).isdecimal() and (time_ms := believable_ms(float(text))):
            return time_ms
        if ":" in text[:3]:
            hours, _, rest = text.partition(":")
            moment = datetime.combine(now, time.fromisoformat(f"{hours:0>2}:{rest}"))
            moment -= timedelta(days=moment.timestamp() > now.timestamp())
        else:
            moment = datetime.fromisoformat(text)
        return milliseconds(moment)
    raise InputError("--at takes a time such as 14:30, '2027-01-15 14:30' or 2027-01-15T13:30Z.")


@app.command(rich_help_panel=Section.DEVICES)
def where(
    device: DeviceArgument,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as 14:30 or '2027-01-15 14:30'.")
    ] = None,
    site: Annotated[
        str | None, typer.Option(help="[default: the one where it was last heard]")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Say where a device is, or was."""
    from stream_app.recorder.store.database import Database
    from stream_app.recorder.store.queries import Whereabouts
    from wayfix.answers import describe_answer, id_as_recorded, why_unknown

    at_ms = None if at is None else _moment_ms(at)
    settings, _ = site_settings(site)
    whereabouts = Whereabouts(Database(settings))
    device = id_as_recorded(whereabouts, device)
    sites = whereabouts.sites(device)
    answers = [whereabouts.device(one, device, at_ms) for one in sites if site in {None, one}]
    answer = max(filter(None, answers), key=lambda one: one.last_heard, default=None)
    if answer is None:
        raise InputError(why_unknown(whereabouts, device, site, sites))
    if at is None:
        for one in whereabouts.interruptions(answer.site):
            since = f" That has been so since {local_time(one.since)}." if one.since else ""
            log.warning("%s%s", one.detail, since)
    names_site = answer.site != settings.default_site or len(sites) > 1
    typer.echo(
        answer.model_dump_json(indent=2)
        if as_json
        else describe_answer(answer, None if at else datetime.now(UTC), names_site=names_site)
    )


@app.command(rich_help_panel=Section.DEVICES)
def forget(
    device: DeviceArgument,
    as_json: JsonOption = False,
    kafka: KafkaOption = None,
    redis: RedisOption = None,
) -> None:
    """Erase a device at every site, and say what remains."""
    import asyncio

    from stream_app.recorder.store.database import Database
    from stream_app.settings import Settings
    from wayfix.forgetting import forget as erase

    settings = Settings.load(kafka=kafka, redis=redis)
    done = asyncio.run(erase(settings, Database(settings), device))
    typer.echo(done.model_dump_json(indent=2) if as_json else done.describe())


@app.command(rich_help_panel=Section.DEVICES)
def tags(
    seconds: Annotated[float, typer.Option(min=0.1, max=600, help="How long to listen.")] = 15,
) -> None:
    """List the tags that receivers report over MQTT, the loudest first."""
    from stream_app.settings import Settings
    from trainer.commands.console import columns
    from wayfix.api.mqtt.nearby import nearby_tags

    if not (found := nearby_tags(Settings.load(), seconds)):
        raise InputError(
            "No receiver reported anything. Check that they use this broker, and put their topics"
            " in WAYFIX_MQTT_TOPICS."
        )
    rows = [
        (tag, f"{one.strongest[0]:.0f}", one.strongest[1], len(one.dbm), one.name or "")
        for tag, one in sorted(found.items(), key=lambda item: item[1].strongest, reverse=True)
    ]
    shown = [row for number, row in enumerate(rows) if number < TAGS_SHOWN or row[-1]]
    receivers = sorted({receiver for one in found.values() for receiver in one.dbm})
    typer.echo("\n".join(columns(["Id", "dBm", "Nearest", "Receivers", "Named as"], shown)))
    if fainter := len(rows) - len(shown):
        typer.echo(f"and {fainter:,} fainter ones")
    typer.echo(f"\nReceivers: {some_of(receivers, len(receivers))}")
