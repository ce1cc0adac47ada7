"""Putting users' names into messages."""

from collections.abc import Sequence


def printable(text: object) -> str:
    """A device can call itself anything, and must not get to drive the terminal."""
    return "".join(one if one.isprintable() else repr(one)[1:-1] for one in str(text))


def some_of(names: Sequence[str], most: int = 3) -> str:
    more = f" and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(map(printable, names[:most])) + more
