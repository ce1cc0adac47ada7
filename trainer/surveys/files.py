"""Streaming the rows of a CSV or JSON Lines file, gzipped or not, in constant memory."""

import codecs
import csv
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from schemas.scan import MAX_RECORD_BYTES
from stream_app.errors import InputError
from trainer.surveys.rows import Row
from trainer.surveys.table import Table

STANDARD_INPUT = Path("-")
TABLE_SUFFIXES = frozenset({".csv", ".tsv"})
ROWS_PER_BATCH = 4096
BLOCK_BYTES = 2 * 1024 * 1024
# A dead letter holds a whole record in base64. Anything longer is cut, and refused for its size.
MAX_LINE_BYTES = 2 * MAX_RECORD_BYTES


class ScanFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.crs: str | None = None
        """The coordinate system that the file's form implies, known once reading has begun."""

    def batches(self) -> Iterator[list[Row]]:
        if self.path == STANDARD_INPUT:
            # A pipe's lines are answered as they come, not when a block is full.
            yield from _json_lines(sys.stdin.buffer.read1)  # type: ignore[union-attr]
            return
        with self._open() as stream:
            if Path(self.path.name.lower().removesuffix(".gz")).suffix not in TABLE_SUFFIXES:
                yield from _json_lines(stream.read)
                return
            table = Table(io.TextIOWrapper(stream, "utf-8-sig", newline=""), self.path)
            self.crs = table.crs
            rows = table.rows()
            while batch := list(islice(rows, ROWS_PER_BATCH)):
                yield batch

    def numbered_batches(self) -> Iterator[tuple[int, list[Row]]]:
        """Each batch with its first row's number. A row's number is its scan's default id."""
        first = 1
        for rows in self.batches():
            yield first, rows
            first += len(rows)

    @contextmanager
    def _open(self) -> Iterator[gzip.GzipFile | io.BufferedReader]:
        try:
            zipped = self.path.suffix.lower() == ".gz"
            with gzip.open(self.path) if zipped else self.path.open("rb") as stream:
                yield stream
        except UnicodeDecodeError:
            raise InputError(f"{self.path} is not UTF-8 text: save it as UTF-8.") from None
        except (OSError, EOFError, zlib.error, csv.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read {self.path}: {cause}.") from None


def _json_lines(read: Callable[[int], bytes]) -> Iterator[list[Row]]:
    unfinished, number = b"", 1
    while (block := read(BLOCK_BYTES)) or unfinished:
        *lines, unfinished = (unfinished + (block or b"\n")).split(b"\n")
        unfinished = unfinished[:MAX_LINE_BYTES]
        if number == 1 and lines:
            lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
        rows = [Row(at, line) for at, line in enumerate(lines, number) if line.strip()]
        number += len(lines)
        for first in range(0, len(rows), ROWS_PER_BATCH):
            yield rows[first : first + ROWS_PER_BATCH]
