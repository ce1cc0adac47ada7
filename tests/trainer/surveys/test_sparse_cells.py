import csv
import io
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from trainer.surveys.files.signals import Column
from trainer.surveys.files.sparse_cells import cells_of, csv_rows

PIECES = [
    "100",
    "100",
    "1",
    "0",
    "-61",
    "é",
    ",",
    ",",
    ",",
    ";",
    " ",
    '"',
    "\n",
    "\r\n",
    "\r",
    "\0",
]
USUAL = st.sampled_from(["", "100", "0", "é"])


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.sampled_from(",; "), USUAL)
def test_any_text_gives_the_rows_and_lines_that_pythons_reader_gives(text, delimiter, usual):
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    expected = [(reader.line_num, cells or [""]) for cells in reader]
    rows = [*csv_rows(io.StringIO(text, newline=""), delimiter, usual, 0)]
    assert [(line, cells.in_full()) for line, cells in rows] == expected
    assert [cells.is_blank for _, cells in rows] == [
        not "".join(cells).strip() for _, cells in expected
    ]


@given(st.lists(st.tuples(st.lists(USUAL, min_size=2, max_size=3), USUAL)))
def test_a_column_counts_the_cells_that_were_left_out(rows):
    columns = Column.each(["a", "b"], [cells_of(texts, usual) for texts, usual in rows])
    assert [one.texts for one in columns] == [
        Counter(texts[at] for texts, _ in rows) for at in range(2)
    ]
