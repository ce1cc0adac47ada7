"""Streaming the rows of a CSV, Parquet or JSON file, compressed or not, or of an Arrow table."""

import bz2
import codecs
import csv
import gzip
import io
import json
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from pydantic_core import to_json

from schemas import Invalid, LabelledScan, Scan
from schemas.anchor import MAX_ANCHORS
from stream_app.engine.model.units import Unit
from stream_app.errors import InputError
from trainer.surveys.files.flat_json import are_flat, json_sheet, listed_rows
from trainer.surveys.files.json_text import json_batches
from trainer.surveys.files.options import NO_OPTIONS, ReadOptions, ignores_coordinates
from trainer.surveys.files.rows import ROWS_PER_BATCH, DecodedRow, Origin, Row, in_batches
from trainer.surveys.files.sheets import Sheet, arrow_sheet, csv_sheet
from trainer.surveys.files.table import Table
from trainer.surveys.files.totals import without_totals

if TYPE_CHECKING:
    import pyarrow as pa

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STANDARD_INPUT = Path("-")
CSV_SUFFIXES = {".csv", ".tsv"}
JSON_SUFFIXES = {".json", ".jsonl", ".ndjson", ".jsons"}
PARQUET_SUFFIXES = {".parquet", ".pq"}
OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
READ_ERRORS = OSError, EOFError, csv.Error, zlib.error, lzma.LZMAError, zstd.ZstdError
ADVICE = dict.fromkeys([".xlsx", ".xls", ".ods"], "is a workbook: save its sheet as CSV") | {
    ".zip": "is an archive: unpack it first",
}
HEAD_BYTES = 8192
"""The start of a text, which shows its encoding and whether it is JSON."""
_JSON_LINE = re.compile(rb"^(\xef\xbb\xbf)?\s*[\[{]", re.MULTILINE)
_TABLE_LINE = re.compile(rb"[,;\t| ]-\d|([,;\t|][^,;\t|\n]*){3}")

Source: TypeAlias = "Path | pa.Table"


class ScanFile:
    def __init__(
        self, source: Source, options: ReadOptions = NO_OPTIONS, kind: type[Scan] = Scan
    ) -> None:
        self._source, self._options, self.kind = source, options, kind
        self.ignores_coordinates = ignores_coordinates(options.columns)
        self.origin = Origin("The table", "row")
        self._opener, self._suffix = None, ".parquet"
        if isinstance(source, Path):
            self._opener = OPENERS.get(source.suffix.lower())
            self._suffix = Path(source.stem if self._opener else source.name).suffix.lower()
            name = "standard input" if source == STANDARD_INPUT else str(source)
            self.origin = Origin(name, "row" if self._suffix in PARQUET_SUFFIXES else "line")
        self.crs: str | None = None
        """The coordinate system that the file's form implies, known once reading has begun."""
        self.unit: Unit | None = None
        """The same for the unit that its header names."""

    @property
    def can_be_read_again(self) -> bool:
        """A pipe cannot."""
        source = self._source
        return not isinstance(source, Path) or (source != STANDARD_INPUT and source.is_file())

    def batches(self) -> Iterator[list[Row]]:
        with self._reading(), ExitStack() as cleanup:
            content = self._content(cleanup)
            if not isinstance(content, Sheet) and self.can_be_read_again:
                content = self._sheet_if_flat(content)
            if isinstance(content, Sheet):
                if isinstance(self._source, Path):
                    content = replace(content, rows=without_totals(content.rows, self.origin))
                is_survey = self.kind is LabelledScan
                table = Table(content, self._options, self.origin, is_survey=is_survey)
                self.crs, self.unit = table.layout.crs, table.layout.unit
                content = in_batches(table.rows())
            else:
                self.origin.notes[:] = ["It holds scans as devices send them."]
            yield from content

    @contextmanager
    def as_sheet(self) -> Iterator[Sheet]:
        """For a file of anchors, of which more than the limit need not be read."""
        with self._reading(), ExitStack() as cleanup:
            if isinstance(content := self._content(cleanup), Sheet):
                yield content
            else:
                rows = [*islice(chain.from_iterable(content), MAX_ANCHORS + 1)]
                yield json_sheet(lambda: chain.from_iterable(map(listed_rows, rows)), self.origin)

    def numbered_batches(self) -> Iterator[tuple[int, list[Row]]]:
        """Each batch with its first row's number. A row's number is its scan's default id."""
        first = 1
        for rows in self.batches():
            yield first, rows
            first += len(rows)

    def decoded_batches(self) -> Iterator[Iterator[DecodedRow]]:
        for first, rows in self.numbered_batches():
            yield ((at, row.line, row.decode(self.kind, at)) for at, row in enumerate(rows, first))

    def no_labelled_scan(self, row: Row, why: Invalid) -> InputError:
        place = self.origin.at(row.line) + f", record {row.item}" * bool(row.item)
        return InputError(f"{place}, is no labelled scan: {why.detail}.")

    def _content(self, cleanup: ExitStack) -> Sheet | Iterator[list[Row]]:
        """A table, or records that may be scans as they stand."""
        if self._suffix in ADVICE:
            raise InputError(f"{self.origin} {ADVICE[self._suffix]}.")
        if self._suffix in PARQUET_SUFFIXES:
            return self._arrow_content(cleanup)
        stream = self._open(cleanup)
        head = stream.peek(HEAD_BYTES)
        encoding = self._options.encoding or json.detect_encoding(head)
        head = head.decode(encoding, "replace").encode()
        if self._is_table(head):
            return csv_sheet(io.TextIOWrapper(stream, encoding, newline=""), self.origin)
        if encoding.startswith("utf-8"):
            # A pipe's lines are answered as they come, not when a block is full.
            read = stream.read if self.can_be_read_again else stream.read1
        else:
            read = codecs.EncodedFile(stream, "utf-8", encoding).read
        return json_batches(head, read, self.origin)

    def _arrow_content(self, cleanup: ExitStack) -> Sheet | Iterator[list[Row]]:
        import pyarrow as pa  # noqa: PLC0415 - It is slow to import, and most files need none.
        from pyarrow.parquet import ParquetFile  # noqa: PLC0415

        cleanup.enter_context(self._reading((pa.ArrowException,)))
        if isinstance(self._source, Path):
            file = ParquetFile(self._open(cleanup))
            schema, batches = file.schema_arrow, file.iter_batches
        else:
            schema, batches = self._source.schema, self._source.to_batches
        if not any(column.type.num_fields for column in schema):
            # Answers to a program's table are matched with its rows by their order.
            is_aligned = self.kind is Scan and not isinstance(self._source, Path)
            return arrow_sheet(schema.names, batches, self.origin, keep_empty_rows=is_aligned)
        parts = (batch.to_pylist(maps_as_pydicts="lossy") for batch in batches(ROWS_PER_BATCH))
        records = enumerate(chain.from_iterable(parts), 1)
        return in_batches(Row(at, to_json(_as_sent(record))) for at, record in records)

    def _sheet_if_flat(self, batches: Iterator[list[Row]]) -> Sheet | Iterator[list[Row]]:
        if not (first := next(batches, None)):
            return batches
        if are_flat(first, self.kind, self._options, self.origin):
            return json_sheet(lambda: chain.from_iterable(self._records()), self.origin)
        return chain([first], batches)

    def _records(self) -> Iterator[list[Row]]:
        """From the start again."""
        with ExitStack() as cleanup:
            if not isinstance(content := self._content(cleanup), Sheet):
                yield from content

    def _is_table(self, head: bytes) -> bool:
        if self._suffix in CSV_SUFFIXES | JSON_SUFFIXES:
            return self._suffix in CSV_SUFFIXES
        return not _JSON_LINE.search(head) and bool(_TABLE_LINE.search(head))

    def _open(self, cleanup: ExitStack) -> Any:  # noqa: ANN401
        if (path := self._source) == STANDARD_INPUT:
            return sys.stdin.buffer
        return cleanup.enter_context(self._opener(path) if self._opener else path.open("rb"))

    @contextmanager
    def _reading(self, errors: tuple[type[Exception], ...] = READ_ERRORS) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise InputError(
                f"{self.origin} is not {self._options.encoding or 'UTF-8'} text: save it as UTF-8,"
                " or name its encoding, as in --encoding cp1252."
            ) from None
        except errors as error:
            cause = str(getattr(error, "strerror", None) or error).rstrip(".")
            raise InputError(f"Cannot read {self.origin}: {cause}.") from None


def _as_sent(value: object) -> object:
    """Arrow gives each record every key that any has, and pandas takes the zone off its times."""
    if isinstance(value, dict):
        return {name: _as_sent(one) for name, one in value.items() if one is not None}
    if isinstance(value, list):
        return [*map(_as_sent, value)]
    if isinstance(value, datetime) and not value.tzinfo:
        return value.replace(tzinfo=UTC)
    return value
