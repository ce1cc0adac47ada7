"""What a user says about a file, where the file does not say it itself."""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from schemas.vocabulary import NAMES, READINGS
from stream_app.errors import InputError

IGNORE = "ignore"
COORDINATES = "coordinates"
"""After `ignore=`, it stands for x and y, whatever a file calls them and whatever its form."""
ANCHOR_ROLES = ("name", "z", "bias")
"""Those that only an anchors file has."""
ROLES = (*NAMES, *READINGS, *ANCHOR_ROLES, IGNORE)


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


@dataclass(frozen=True)
class ReadOptions:
    columns: tuple[tuple[str, str], ...] = ()
    """Pairs of a role and the header that has it."""
    date_order: DateOrder | None = None
    encoding: str | None = None

    @classmethod
    def of(
        cls,
        columns: Mapping[str, str | Sequence[str]] | None,
        date_order: str | None = None,
        encoding: str | None = None,
    ) -> Self:
        """As Python's callers give them, with a header or several for each role."""
        pairs = [
            (role, str(header))
            for role, given in (columns or {}).items()
            for header in (given if isinstance(given, list | tuple) else [given])
        ]
        return cls(tuple(pairs), DateOrder(date_order) if date_order else None, encoding)

    def __post_init__(self) -> None:
        if not all(header and role in ROLES for role, header in self.columns):
            raise InputError(
                f"--column takes ROLE=HEADER, where ROLE is one of {', '.join(ROLES)}."
            )
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"{self.encoding!r} is no encoding such as cp1252.") from None


NO_OPTIONS = ReadOptions()


def ignores_coordinates(columns: Iterable[tuple[str, str]]) -> bool:
    return any((role, name.strip().lower()) == (IGNORE, COORDINATES) for role, name in columns)


def column_pairs(options: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """From texts such as `x=Ost`."""
    parts = (option.partition("=") for option in options)
    return tuple((role.strip(), header) for role, _, header in parts)
