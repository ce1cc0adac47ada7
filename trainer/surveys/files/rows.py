"""One record of a file, whatever the file's form, and where it came from."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

from pydantic_core import to_json

from schemas import Invalid, InvalidReason, Scan, Sighting, Skipped
from schemas.decoding import Decoded, ScanT, decode, from_fields
from schemas.forms.readings import Fields

log = logging.getLogger(__name__)

DEVICE_OF_LINE = b"line-%d"
"""For a form that names no device. Each scan has its own, so that none is tracked."""
ROWS_PER_BATCH = 4096
"""Enough to hide the fixed cost of a call to the engine, with bounded memory."""

T = TypeVar("T")
DecodedRow = tuple[int, int, Sequence[Scan | Sighting | Invalid | Skipped]]
"""A row's number, which is its scan's default id, its line, and what it holds."""


def names_no_device(device: str) -> bool:
    return device.startswith("line-")


def is_device_of_line(device: str, line: int) -> bool:
    """Surer than `names_no_device`, since a factory may well call a device "line-3"."""
    return names_no_device(device) and device.partition(".")[0].encode() == DEVICE_OF_LINE % line


def in_batches(rows: Iterator[T]) -> Iterator[list[T]]:
    while batch := list(islice(rows, ROWS_PER_BATCH)):
        yield batch


def as_json(scan: Fields) -> bytes:
    """A `Label` among the fields has only what was given. A null reading stays."""
    return to_json(scan, exclude_none=True)


@dataclass
class Origin:
    """A file or a table as messages name it, and what was made of it."""

    name: str
    row_word: str = "line"
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return self.name

    def at(self, line: int) -> str:
        return f"{self.name}, {self.row_word} {line}"

    def warn(self, note: str) -> None:
        """Once, however often it is read."""
        if note not in self.notes:
            self.notes.append(note)
            log.warning("%s: %s", self.name, note)


@dataclass(slots=True)
class Row:
    line: int
    content: bytes | Fields
    """The scan as a device would send it, so that files and topics share one decoder. Fields spare
    writing JSON only to parse it."""
    problem: str | None = None
    """Why a table's row could not be made into a scan."""
    item: int = 0
    """Its number in a JSON array, whose items may share a line."""

    @property
    def value(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else as_json(self.content)

    @property
    def key(self) -> bytes:
        key = DEVICE_OF_LINE % self.line
        return key + b".%d" % self.item if self.item else key

    def decode(self, kind: type[ScanT], number: int | None = None) -> Decoded[ScanT]:
        """`number` is the row's, which starts the ids of its scans if it has several."""
        if self.problem:
            return [Invalid(reason=InvalidReason.DECODE, detail=self.problem)]
        if isinstance(self.content, bytes):
            return decode(self.content, kind, self.key, number)
        return from_fields(self.content, kind, self.key, number)
