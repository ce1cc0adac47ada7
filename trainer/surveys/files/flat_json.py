"""JSON records that are a table's rows, with a key for each column."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import from_json, to_json

from schemas import LabelledScan, LabelledSighting, Scan, Sighting
from schemas.addresses import is_address
from schemas.forms.loose import with_signals
from schemas.forms.readings import FormError, is_dbm
from schemas.scan import BEACON_PREFIX
from stream_app.errors import InputError
from trainer.surveys.files.columns import ColumnRoles
from trainer.surveys.files.options import ReadOptions
from trainer.surveys.files.range_headers import RANGES_PREFIX, RECEIVERS_PREFIX
from trainer.surveys.files.rows import Origin, Row
from trainer.surveys.files.shapes import RowKind
from trainer.surveys.files.sheets import Sheet, limit_columns
from trainer.surveys.files.signals import Column
from trainer.surveys.files.sparse_cells import NumberedCells, cells_of, sparse_cells

ROWS_THAT_SHOW_THE_FORM = 20
"""More than one, so that a few bad lines at the top do not decide how a file is read."""
_OWN_READINGS = re.compile(rb'"(wifi|receivers|ranges)"')
_FLATTENED = {
    "label": "",
    "wifi": "",
    "ble": BEACON_PREFIX,
    "receivers": RECEIVERS_PREFIX,
    "ranges": RANGES_PREFIX,
}
"""The objects of a record whose keys become columns, and what those then start with."""


def are_flat(rows: Sequence[Row], kind: type[Scan], options: ReadOptions, origin: Origin) -> bool:
    """None of the first records is a scan, and the first has keys like a table's headers.

    A label that seems to be a zone alone may have its coordinates under other names.
    """
    decoded = (one for row in rows[:ROWS_THAT_SHOW_THE_FORM] for one in row.decode(kind))
    scans = [one for one in decoded if isinstance(one, Scan | Sighting)]
    if not all(
        isinstance(one, LabelledScan | LabelledSighting) and one.label.x is None for one in scans
    ):
        return False
    record = _flat_record(rows[0].value) or {}
    is_survey = kind is LabelledScan
    if not is_survey and _OWN_READINGS.search(rows[0].value):
        return False
    values, named = [*record.values()], options.columns if record else ()
    sample = Column.each([*record], [cells_of([*map(str, values)])])
    columns = ColumnRoles.of(sample, named, origin, is_survey=is_survey)
    is_own_label = b'"label"' in rows[0].value and {"x", "device_id"} <= record.keys()
    if scans:
        return {"x", "y"} <= columns.roles.keys()
    has_readings = (
        columns.kind is not RowKind.SCAN
        or columns.pairs
        or columns.ranged
        or any(map(is_address, record))
    )
    has_label = "x" in columns.roles or ("zone" in columns.roles and any(map(is_dbm, values)))
    return not is_own_label and (has_label or bool(has_readings))


def json_sheet(read_rows: Callable[[], Iterable[Row]], origin: Origin) -> Sheet:
    """It reads the rows twice, since any of them may bring a new key."""

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        for row in read_rows():
            if (record := _flat_record(row.value)) is None:
                raise InputError(f"{origin.at(row.line)}, is no JSON object.")
            yield row.line, record

    columns: dict[str, int] = {}
    for _, record in records():
        for name in record:
            columns.setdefault(name, len(columns))
        limit_columns(len(columns), origin)

    def rows() -> Iterator[NumberedCells]:
        for line, record in records():
            given = [(columns[name], str(one)) for name, one in record.items() if one is not None]
            yield line, sparse_cells(sorted(given), len(columns))

    return Sheet(list(columns), rows())


def _flat_record(line: bytes) -> dict[str, Any] | None:
    """A JSON object with its label's and its readings' keys beside its own."""
    try:
        parsed = from_json(line)
    except ValueError:
        return None
    if not isinstance(parsed, dict):
        return None
    record: dict[str, Any] = parsed
    with suppress(FormError):
        # A table has no place for each reading's age, and none must be lost unseen.
        if "reading_ages_ms" not in (tidy := with_signals({**record})):
            record = tidy
    for name, prefix in _FLATTENED.items():
        if isinstance(record.get(name), dict):
            record |= {prefix + key: value for key, value in record.pop(name).items()}
    return record


def listed_rows(row: Row) -> list[Row]:
    """What a JSON object lists, as `{"anchors": [...]}` does, or has under each thing's name."""
    record = _flat_record(row.value) or {}
    listed = record.get("anchors", record)
    if isinstance(listed, dict) and listed and all(type(one) is dict for one in listed.values()):
        listed = [{"name": name} | one for name, one in listed.items()]
    return [Row(row.line, to_json(one)) for one in listed] if isinstance(listed, list) else [row]
