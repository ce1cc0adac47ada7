"""Putting users' names, and times, into messages."""

from collections.abc import Collection, Sequence
from datetime import datetime

SITES_SHOWN = 20
"""In a message, which must stay one line."""


def printable(text: object) -> str:
    """A device can call itself anything, and must not get to drive the terminal."""
    return "".join(one if one.isprintable() else repr(one)[1:-1] for one in str(text))


def local_time(moment: datetime, *, seconds: bool = True) -> str:
    """In this machine's time zone, which it names."""
    return moment.astimezone().strftime(f"%Y-%m-%d %H:%M{':%S' if seconds else ''} %Z")


def some_of(names: Sequence[str], most: int = 3) -> str:
    more = f" and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(map(printable, names[:most])) + more


def known_sites(sites: Collection[str]) -> str:
    """A sentence, to follow one that says that some site is unknown."""
    if not sites:
        return "There are no sites yet."
    return f"The known sites are: {some_of(sorted(sites), SITES_SHOWN)}."
