"""CSV and Arrow tables, as a header above rows of text."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TextIO

from stream_app.errors import InputError
from trainer.surveys.files.columns import KNOWN_NAMES, plain
from trainer.surveys.files.rows import Origin
from trainer.surveys.files.signals import number
from trainer.surveys.files.sparse_cells import (
    Cells,
    NumberedCells,
    csv_rows,
    sparse_cells,
    usual_among,
)

DELIMITERS = ",;\t|"
MAX_LINES_ABOVE_HEADER = 20
"""Room for the title and notes that people put above a table."""
MAX_LINE_LENGTH = 16 * 1024 * 1024
"""Characters: enough for a header that names the most columns that are allowed."""
MAX_COLUMNS = 100_000
"""Far more access points than a site has. A wider file is refused before it is parsed."""
ARROW_CELLS_AT_ONCE = 2_000_000
"""Bounds memory, however wide the table is."""

ArrowBatches = Callable[[int], Iterable[Any]]
"""Gives a table's rows, at most this many at a time."""


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    rows: Iterator[NumberedCells]
    """Each with its line. Blank ones are left out."""
    has_decimal_commas: bool = False


def csv_sheet(text: TextIO, origin: Origin) -> Sheet:
    def read_lines() -> Iterator[str]:
        while line := text.readline(MAX_LINE_LENGTH):
            if len(line) == MAX_LINE_LENGTH:
                raise InputError(f"{origin} has a line over the limit of 16 MiB.")
            yield line

    lines = read_lines()
    top = list(islice(lines, MAX_LINES_ABOVE_HEADER + 1))
    limit_columns(max((line.count(one) for line in top for one in DELIMITERS), default=0), origin)
    skipped, delimiter = _find_header(top)
    rest: Iterator[str] = chain(top[skipped:], lines)
    if delimiter == " ":
        rest = (line.lstrip("# ").rstrip(" \r\n") + "\n" for line in rest)
    reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True)
    as_written = next(reader, [])
    header = [name.strip() for name in as_written]
    if not header:
        raise InputError(f"{origin} is empty.")
    if _holds_signals(header):
        raise InputError(
            f"{origin.at(skipped + 1)}, holds signals and is no header: add a first line that names"
            " the columns, such as x,y,floor and then each access point's address."
        )
    header[0] = header[0].removeprefix("# ")  # As numpy and other tools mark a header.
    below = (line.rstrip("\r\n").split(delimiter) for line in top[skipped + 1 :])
    usual = usual_among(chain.from_iterable(below)).strip('" ')
    rows = (
        (line, cells)
        for line, cells in csv_rows(rest, delimiter, usual, skipped + reader.line_num)
        # Files that were joined end to end have the header again.
        if not (cells.is_blank or (cells[0] == as_written[0] and cells.in_full() == as_written))
    )
    return Sheet(header, rows, has_decimal_commas=delimiter != ",")


def arrow_sheet(
    header: list[str], batches: ArrowBatches, origin: Origin, *, keep_empty_rows: bool
) -> Sheet:
    limit_columns(len(header), origin)
    if not header:
        raise InputError(f"{origin} has no columns.")
    rows = chain.from_iterable(map(_arrow_rows, batches(1 + ARROW_CELLS_AT_ONCE // len(header))))
    numbered = (row for row in enumerate(rows, 1) if keep_empty_rows or not row[1].is_blank)
    return Sheet([name.strip() for name in header], numbered)


def _arrow_rows(batch: Any) -> list[Cells]:  # noqa: ANN401 - pyarrow has no types.
    import pyarrow as pa  # noqa: PLC0415 - It is slow to import, and most files need none.
    from pyarrow import compute  # noqa: PLC0415

    height, width = batch.num_rows, batch.num_columns
    if not height:
        return []
    as_text = compute.CastOptions.safe(pa.large_string())

    def texts_in(column: pa.Array) -> pa.Array:
        if isinstance(column, pa.DictionaryArray):
            column = column.dictionary_decode()
        # The cast would take an extension type's storage, such as a UUID's 16 bytes.
        if isinstance(column, pa.ExtensionArray):
            column = pa.array([None if one is None else str(one) for one in column.to_pylist()])
        return compute.call_function("cast", [column], as_text)

    texts = pa.concat_arrays([*map(texts_in, batch.columns)]).fill_null("")
    usual = usual_among(texts[::height].to_pylist())
    others = compute.indices_nonzero(compute.not_equal(texts, usual))
    rows = [sparse_cells((), width, usual) for _ in range(height)]
    for at, text in zip(others.to_pylist(), texts.take(others).to_pylist(), strict=True):
        rows[at % height][at // height] = text
    return rows


def limit_columns(count: int, origin: Origin) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"{origin} is over the limit of {MAX_COLUMNS:,} columns.")


def _holds_signals(cells: Sequence[str]) -> bool:
    return any(isinstance(value := number(cell), float) and value < 0 for cell in cells)


def _find_header(lines: Sequence[str]) -> tuple[int, str]:
    """The header's line and its delimiter. A title above the header fills fewer cells."""

    def likeness(choice: tuple[int, str]) -> tuple[bool, int, int, bool]:
        line, delimiter = choice
        cells = lines[line].split(None if delimiter == " " else delimiter)
        names = [plain(name) for name in cells]
        known = len(KNOWN_NAMES & set(names))
        # A title may be padded with delimiters, and may have a word such as "Site" in a cell.
        is_full = 2 * sum(map(bool, names)) > len(names)
        # A header may leave its first cell empty, above the rows' numbers.
        filled = sum(map(bool, names[1:]))
        return is_full, known * (len(names) > 2), filled, not _holds_signals(cells)  # noqa: PLR2004

    choices = [
        (at, delimiter)
        for at, line in enumerate(lines)
        for delimiter in DELIMITERS
        if delimiter in line
    ]
    spaced = [(at, " ") for at, line in enumerate(lines) if " " in line]
    return max(choices or spaced, key=likeness, default=(0, ","))
