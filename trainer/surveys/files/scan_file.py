"""Streaming the rows of a CSV, Parquet or JSON Lines file, compressed or not."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from schemas import LabelledScan, Scan
from schemas.scan import MAX_RECORD_BYTES
from stream_app.engine.model.units import Unit
from stream_app.errors import InputError
from trainer.surveys.files.columns import ColumnNames, ColumnRoles
from trainer.surveys.files.rows import Row
from trainer.surveys.files.sheets import Sheet, csv_sheet, flat_record, json_sheet, parquet_sheet
from trainer.surveys.files.table import Table

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STANDARD_INPUT = Path("-")
CSV_SUFFIXES = {".csv", ".tsv"}
PARQUET_SUFFIXES = {".parquet", ".pq"}
OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
ADVICE = dict.fromkeys([".xlsx", ".xls", ".ods"], "is a workbook: save its sheet as CSV") | {
    ".zip": "is an archive: unpack it first",
}
ROWS_PER_BATCH = 4096
"""Enough to hide the fixed cost of a call to the engine, with bounded memory."""
BLOCK_BYTES = 2 * 1024 * 1024
"""Read at once: about one batch of usual scans."""
MAX_LINE_BYTES = 2 * MAX_RECORD_BYTES
"""A dead letter holds a whole record in base64.
Anything longer is cut, and refused for its size."""
ROWS_THAT_SHOW_THE_FORM = 20
"""More than one, so that a few bad lines at the top do not decide how a file is read."""


class ScanFile:
    def __init__(self, path: Path, columns: ColumnNames = (), kind: type[Scan] = Scan) -> None:
        self.path = path
        self._columns, self._kind = columns, kind
        self._opener = OPENERS.get(path.suffix.lower())
        self._suffix = Path(path.stem if self._opener else path.name).suffix.lower()
        self.crs: str | None = None
        """The coordinate system that the file's form implies, known once reading has begun."""
        self.unit: Unit | None = None
        """The same for the unit that its header names."""
        self.notes = ["It has a line of JSON for each scan."]

    def batches(self) -> Iterator[list[Row]]:
        if self.path == STANDARD_INPUT:
            # A pipe's lines are answered as they come, not when a block is full.
            yield from _json_lines(sys.stdin.buffer.read1)  # type: ignore[union-attr]
            return
        with self._reading(), ExitStack() as cleanup:
            if (sheet := self._sheet(cleanup)) is None:
                yield from self._json_batches()
                return
            table = Table(sheet, self._columns, self.path)
            self.crs, self.unit, self.notes = table.crs, table.unit, table.notes
            rows = table.rows()
            while batch := list(islice(rows, ROWS_PER_BATCH)):
                yield batch

    def numbered_batches(self) -> Iterator[tuple[int, list[Row]]]:
        """Each batch with its first row's number. A row's number is its scan's default id."""
        first = 1
        for rows in self.batches():
            yield first, rows
            first += len(rows)

    def _sheet(self, cleanup: ExitStack) -> Sheet | None:
        """None for a file whose records are scans as they stand."""
        if self._suffix in ADVICE:
            raise InputError(f"{self.path} {ADVICE[self._suffix]}.")
        if self._suffix in CSV_SUFFIXES:
            stream = cleanup.enter_context(self._open())
            return csv_sheet(io.TextIOWrapper(stream, "utf-8-sig", newline=""), self.path)
        if self._suffix in PARQUET_SUFFIXES:
            file = cleanup.enter_context(self._parquet())
            if not any(column.type.num_fields for column in file.schema_arrow):
                return parquet_sheet(file, self.path)
        if self.path.is_file() and self._is_flat():  # A pipe can be read only once.
            return json_sheet(lambda: chain.from_iterable(self._json_batches()), self.path)
        return None

    def _is_flat(self) -> bool:
        """None of the first records is a scan, and the first has keys like a table's headers."""
        rows = next(self._json_batches(), [])[:ROWS_THAT_SHOW_THE_FORM]
        if not rows or any(isinstance(row.decode(self._kind), Scan) for row in rows):
            return False
        record = flat_record(rows[0].value) or {}
        if self._kind is not LabelledScan and b'"wifi"' in rows[0].value:
            return False
        columns = ColumnRoles.of(list(record), self._columns if record else (), self.path)
        is_own_label = b'"label"' in rows[0].value and {"x", "device_id"} <= record.keys()
        return columns.is_long or ("x" in columns.roles and not is_own_label)

    def _json_batches(self) -> Iterator[list[Row]]:
        if self._suffix not in PARQUET_SUFFIXES:
            with self._open() as stream:
                yield from _json_lines(stream.read)
            return
        with self._parquet() as file:
            first = 1
            for batch in file.iter_batches(ROWS_PER_BATCH):
                records = batch.to_pylist(maps_as_pydicts="lossy")
                yield [Row(at, to_json(_filled(one))) for at, one in enumerate(records, first)]
                first += len(records)

    def _open(self) -> Any:  # noqa: ANN401
        return self._opener(self.path) if self._opener else self.path.open("rb")

    @contextmanager
    def _parquet(self) -> Iterator[Any]:
        import pyarrow as pa  # noqa: PLC0415 - It is slow to import, and most files need none.
        from pyarrow.parquet import ParquetFile  # noqa: PLC0415

        try:
            with self._open() as stream:
                yield ParquetFile(stream)
        except pa.ArrowException as error:
            raise InputError(f"Cannot read {self.path}: {str(error).rstrip('.')}.") from None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:
            raise InputError(f"{self.path} is not UTF-8 text: save it as UTF-8.") from None
        except (OSError, EOFError, csv.Error, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read {self.path}: {cause}.") from None


def _filled(record: dict[str, Any]) -> dict[str, Any]:
    """Parquet gives each record every key that any has."""
    return {
        name: _filled(value) if isinstance(value, dict) else value
        for name, value in record.items()
        if value is not None
    }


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
