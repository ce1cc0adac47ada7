"""The command that scans with this machine's own radio."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from schemas.scan import MAX_NAME_LENGTH
from stream_app.errors import InputError
from trainer.commands.console import clean_up_when_killed
from trainer.commands.help import Section

app = typer.Typer()

SHORTEST_PERIOD_S = 0.1
"""A radio takes seconds over a scan, so this only keeps a failing one from using a whole core."""
LONGEST_PERIOD_S = 86_400
"""A day."""


@app.command(rich_help_panel=Section.DEVICES)
def scan(
    send: Annotated[
        str | None, typer.Option(metavar="URL", help="Post them to the API at this address.")
    ] = None,
    every: Annotated[
        float | None, typer.Option(metavar="S", help="Scan every S seconds, until Ctrl-C.")
    ] = None,
    token_file: Annotated[
        Path | None, typer.Option(help="A file that holds a token with the scope `send`.")
    ] = None,
    device_id: Annotated[
        str | None, typer.Option(help="This device's name.  [default: the host's]")
    ] = None,
    site: Annotated[
        str | None, typer.Option(help="The site that it is at.  [default: the server's]")
    ] = None,
    interface: Annotated[
        str | None, typer.Option(help="The WiFi interface.  [default: the first]")
    ] = None,
) -> None:
    """Print this Linux machine's own WiFi scans, or send them."""
    import asyncio
    import socket

    from pydantic_core import to_json

    from wayfix.scanning.scanner import Scanner

    if sys.platform != "linux":
        raise InputError("Only Linux's WiFi can be read.")
    if every is not None and not SHORTEST_PERIOD_S <= every <= LONGEST_PERIOD_S:
        raise InputError(f"--every takes {SHORTEST_PERIOD_S} to {LONGEST_PERIOD_S:,} seconds.")
    names = {"device_id": socket.gethostname() if device_id is None else device_id}
    names |= {} if site is None else {"site": site}
    if not all(0 < len(name) <= MAX_NAME_LENGTH and name.isprintable() for name in names.values()):
        raise InputError(
            f"--device-id and --site take 1 to {MAX_NAME_LENGTH} printable characters."
        )
    poster = None
    if send is not None:
        from wayfix.scanning.sending import ScanPoster

        poster = ScanPoster(send, token_file)

    async def run() -> None:
        scans = Scanner(names, interface).scans(every)
        if poster and every:
            await poster.send_all(scans)
        async for one in scans:
            if poster:
                await poster.send_one(one)
            else:
                typer.echo(to_json(one.fields()))

    clean_up_when_killed()
    with suppress(KeyboardInterrupt):
        asyncio.run(run())
