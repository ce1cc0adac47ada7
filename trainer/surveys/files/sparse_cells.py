"""A table's row, held sparsely, since nearly all of a wide table's cells say 'not heard'."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat

import numpy as np

LONGEST_USUAL = 16
"""Characters. No one writes 'not heard' at greater length, and each costs a pass over the text."""
LINES_AT_ONCE = 128
"""Enough to hide NumPy's cost for a call, and few enough to stay in the processor's cache."""
_NEWLINE = ord("\n")


class Cells(dict[int, str]):
    """Texts by column. A cell that has the table's `usual` text may be left out."""

    __slots__ = "usual", "width"
    usual: str
    width: int

    def __missing__(self, _column: int) -> str:
        return self.usual

    @property
    def is_blank(self) -> bool:
        for text in self.values():
            if text.strip():
                return False
        return len(self) == self.width or not self.usual.strip()

    def in_full(self) -> list[str]:
        return [*map(self.get, range(self.width), repeat(self.usual))]


NumberedCells = tuple[int, Cells]


def sparse_cells(given: Iterable[tuple[int, str]], width: int, usual: str = "") -> Cells:
    cells = Cells(given)
    cells.width, cells.usual = width, usual
    return cells


def cells_of(texts: Sequence[str], usual: str = "") -> Cells:
    return sparse_cells([one for one in enumerate(texts) if one[1] != usual], len(texts), usual)


def usual_among(texts: Iterable[str]) -> str:
    """What fills most of some cells, if anything does. A poor choice costs only time."""
    counts = Counter(texts)
    text, count = max(counts.items(), key=lambda one: one[1], default=("", 0))
    return text if 2 * count > counts.total() and len(text) <= LONGEST_USUAL else ""


def csv_rows(
    lines: Iterator[str], delimiter: str, usual: str, line: int
) -> Iterator[NumberedCells]:
    """Each with its last line, counting on from `line`."""
    records = _records(lines, delimiter, usual, line)
    while block := list(islice(records, LINES_AT_ONCE)):
        cut = _cut([one for _, one in block if isinstance(one, str)], delimiter, usual)
        yield from ((at, next(cut) if isinstance(one, str) else one) for at, one in block)


def _records(
    lines: Iterator[str], delimiter: str, usual: str, line: int
) -> Iterator[tuple[int, Cells | str]]:
    """A line stays text if it has nothing to unquote or trim, and so only needs cutting up."""
    padded, longest = delimiter + " ", csv.field_size_limit()
    for text in lines:
        is_padded = " " in text and (text[0] == " " or padded in text)
        if is_padded or '"' in text or len(text) > longest:
            reader = csv.reader(chain([text], lines), delimiter=delimiter, skipinitialspace=True)
            cells = cells_of(next(reader), usual)
            yield (line := line + reader.line_num), cells
        else:
            yield (line := line + 1), text.rstrip("\r\n")


def _cut(lines: list[str], delimiter: str, usual: str) -> Iterator[Cells]:
    """The usual cells are taken out of the bytes, which spares making a string of each.

    A line's last cell always stays, and so gives its width.
    """
    data = np.frombuffer("\n".join([*lines, ""]).encode(), np.uint8)
    is_end = (data == ord(delimiter)) | (data == _NEWLINE)
    skipped = (usual + delimiter).encode()
    starts_usual = np.roll(is_end, 1)
    for step, byte in enumerate(skipped):
        later = data[step:]
        starts_usual[: len(later)] &= later == byte
    is_skipped = starts_usual.copy()
    for step in range(1, len(skipped)):
        is_skipped[step:] |= starts_usual[:-step]

    kept = np.flatnonzero(~is_skipped)
    texts = data[kept].tobytes().decode().replace("\n", delimiter).split(delimiter)
    ends = np.flatnonzero(is_end[kept])
    # How far a cell's end has moved shows how many cells were taken out before it.
    numbers = np.arange(len(ends)) + (kept[ends] - ends) // len(skipped)
    lasts = np.flatnonzero(data[kept[ends]] == _NEWLINE)
    widths, counts = np.diff(numbers[lasts], prepend=-1), np.diff(lasts, prepend=-1)
    columns = numbers - np.repeat(numbers[lasts] + 1 - widths, counts)

    cells = zip(columns.tolist(), texts, strict=False)
    for count, width in zip(counts.tolist(), widths.tolist(), strict=True):
        yield sparse_cells(islice(cells, count), width, usual)
