"""The row of totals that a spreadsheet may have below its table."""

from collections.abc import Iterator

from schemas.vocabulary import plain
from trainer.surveys.files.rows import Origin
from trainer.surveys.files.signals import number
from trainer.surveys.files.sparse_cells import Cells, NumberedCells

SUMS = frozenset({"total", "totals", "grandtotal", "sum", "average", "mean"})
"""What such a row is called."""


def without_totals(rows: Iterator[NumberedCells], origin: Origin) -> Iterator[NumberedCells]:
    """If the row before the last looks like totals too, the word is a zone's or a device's name."""
    before, last = None, next(rows, None)
    if last is None:
        return
    for row in rows:
        yield last
        before, last = last, row
    if before and _is_totals(last[1]) and not _is_totals(before[1]):
        origin.warn(f"Leaving out {origin.row_word} {last[0]}, which holds totals.")
    else:
        yield last


def _is_totals(cells: Cells) -> bool:
    words = [text for text in cells.in_full() if isinstance(number(text), str) and text.strip()]
    return len(words) == 1 and plain(words[0]) in SUMS
