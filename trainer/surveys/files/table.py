"""From a table to scans. A wide table has a row for each scan, and a long one for each reading."""

import logging
import math
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from schemas.forms.loose import strongest_wins
from schemas.scan import BEACON_PREFIX, NOT_HEARD, tidy_name
from stream_app.errors import InputError
from stream_app.text import some_of
from trainer.surveys.files.columns import DEGREES, ColumnNames, ColumnRoles
from trainer.surveys.files.rows import DEVICE_OF_LINE, Row
from trainer.surveys.files.sheets import NumberedCells, Sheet
from trainer.surveys.files.signals import filler_among, holding_signals, number, signal

log = logging.getLogger(__name__)

LABEL_FIELDS = ("x", "y", "floor", "building", "zone")
SCAN_FIELDS = ("device_id", "site", "scan_id", "time", "device_type")
SAMPLE_CELLS = 1_000_000
"""The top of a table, from which its signals' columns and its 'not heard' are told."""
MAX_DEGREES = {"x": 360, "y": 90}
NAMES_SHOWN = 10
"""In the message about ignored columns, which must stay one line."""
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")

Heard = list[tuple[str, float | str | None, str]]
"""Each reading's access point, its signal, and its age if it has one."""


class Table:
    def __init__(self, sheet: Sheet, named: ColumnNames, path: Path) -> None:
        self._path, self._header = path, sheet.header
        self._has_decimal_commas = sheet.has_decimal_commas
        columns = ColumnRoles.of(sheet.header, named, path)
        self._roles, self._is_long = columns.roles, columns.is_long
        sample = list(islice(sheet.rows, 1 + SAMPLE_CELLS // len(sheet.header)))
        self._rows = chain(sample, sheet.rows)
        first = list(zip(*(cells for _, cells in sample if self._fits(cells)), strict=False))

        shape = "a row for each reading" if self._is_long else "a row for each scan"
        found = ", ".join(f"{role} from {self._header[at]!r}" for role, at in self._roles.items())
        self.notes = [f"It has {shape}" + (f", with {found}." if found else ".")]
        """What was made of the file, in sentences."""
        self.crs, self.unit = columns.crs, columns.unit
        if self.unit:
            self.notes.append(f"Its x and y are in {self.unit.name}.")
        if self.crs == DEGREES and first and not self._could_be_degrees(first):
            self.crs = None
            self._warn("Its coordinates are not degrees, so they are metres unless --crs says.")
        if "x" in self._roles and "floor" not in self._roles:
            self._warn("It has no column of floors, so every scan is on floor 0.")

        candidates = [self._roles["signal"]] if self._is_long else columns.others
        texts = {at: (self._header[at], Counter(first[at] if first else ())) for at in candidates}
        every_text = Counter[str]()
        for _, seen in texts.values():
            every_text.update(seen)
        self._filler = filler_among(every_text)
        self._signals = {at: self._header[at] for at in holding_signals(texts, self._filler)}
        if not self._signals:
            raise InputError(f"{path} has no column of signals in dBm, such as -61.")
        self._silent = {text for text in every_text if signal(text) in {None, self._filler}}
        if self._filler is not None:
            self._warn(f"Taking {self._filler:g} to mean 'not heard'.")
        elif every_text[str(NOT_HEARD)]:
            self.notes.append(f"Taking {NOT_HEARD} to mean 'not heard'.")
        if ignored := sorted({*columns.unused, *candidates} - self._signals.keys()):
            names = [self._header[at] or f"column {at + 1}" for at in ignored]
            self._warn(f"Ignoring what is no access point: {some_of(names, NAMES_SHOWN)}.")

    def rows(self) -> Iterator[Row]:
        return self._long_rows() if self._is_long else self._wide_rows()

    def _wide_rows(self) -> Iterator[Row]:
        for line, cells in self._rows:
            if self._fits(cells):
                heard = [
                    (name, signal(cells[at]), "")
                    for at, name in self._signals.items()
                    if cells[at] not in self._silent
                ]
                yield self._row(line, self._given(cells), heard)
            else:
                yield self._misfit((line, cells))

    def _long_rows(self) -> Iterator[Row]:
        """A scan's rows need not be together, so the whole table is read first."""
        scans: dict[object, Row | tuple[int, dict[str, str], Heard]] = {}
        for line, cells in self._rows:
            if not self._fits(cells):
                scans[line] = self._misfit((line, cells))
                continue
            key = self._scan_key(cells)
            if key not in scans:
                scans[key] = line, self._given(cells), []
            if not self._cell(cells, "ssid").lower().endswith("_nomap"):
                is_beacon = self._cell(cells, "radio").lower().startswith(("b", "ibeacon", "eddy"))
                name = sys.intern(BEACON_PREFIX * is_beacon + self._cell(cells, "address"))
                reading = name, signal(self._cell(cells, "signal")), self._cell(cells, "age_ms")
                scans[key][2].append(reading)  # type: ignore[index]
        for scan in scans.values():
            if isinstance(scan, Row):
                yield scan
                continue
            line, given, heard = scan
            is_named = given.keys() & {"scan_id", "time"}
            if not is_named and len({name for name, _, _ in heard}) < len(heard):
                raise InputError(
                    f"{self._path}, line {line}, begins several scans at one place, and nothing"
                    " tells them apart: add a scan_id or time column."
                )
            yield self._row(*scan)

    def _scan_key(self, cells: Sequence[str]) -> tuple[object, ...]:
        # Under a scan's id, each reading may have a time of its own.
        when = self._cell(cells, "scan_id") or self._cell(cells, "time")
        where = (_as_key(self._cell(cells, role)) for role in ("x", "y", "floor", "building"))
        return when, self._cell(cells, "site"), self._cell(cells, "device_id"), *where

    def _row(self, line: int, given: dict[str, str], heard: Heard) -> Row:
        scan: dict[str, Any] = {"device_id": (DEVICE_OF_LINE % line).decode()}
        scan |= {field: given[field] for field in SCAN_FIELDS if field in given}
        heard = [reading for reading in heard if reading[1] not in {None, self._filler}]
        scan["wifi"] = (
            [{"mac": name, "rssi": dbm, "age_ms": number(age)} for name, dbm, age in heard]
            if "age_ms" in self._roles
            else strongest_wins((name, dbm) for name, dbm, _ in heard)
        )
        if "time" in given:
            scan["time"] = _time(given["time"])
        if label := {field: given[field] for field in LABEL_FIELDS if field in given}:
            numbers = {
                name: self._number(label[name]) for name in label.keys() & {"x", "y", "floor"}
            }
            scan["label"] = ({} if "floor" in self._roles else {"floor": 0}) | label | numbers
        return Row(line, to_json(scan))

    def _number(self, text: str) -> float | str:
        is_ambiguous = not self._has_decimal_commas and _MAYBE_THOUSANDS.fullmatch(text)
        return text if is_ambiguous else number(text)

    def _misfit(self, row: NumberedCells) -> Row:
        line, cells = row
        problem = f"the row has {len(cells)} cells, and the header {len(self._header)}"
        return Row(line, ",".join(cells).encode(), problem)

    def _given(self, cells: Sequence[str]) -> dict[str, str]:
        return {role: text for role, at in self._roles.items() if (text := cells[at].strip())}

    def _cell(self, cells: Sequence[str], role: str) -> str:
        return cells[self._roles[role]].strip() if role in self._roles else ""

    def _fits(self, cells: Sequence[str]) -> bool:
        return len(cells) >= len(self._header) and not any(cells[len(self._header) :])

    def _could_be_degrees(self, columns: Sequence[Sequence[str]]) -> bool:
        firsts = {axis: number(columns[at][0]) for axis, at in self._roles.items()}
        return not any(
            isinstance(value := firsts.get(axis), float) and abs(value) > most
            for axis, most in MAX_DEGREES.items()
        )

    def _warn(self, note: str) -> None:
        self.notes.append(note)
        log.warning("%s: %s", self._path, note)


@lru_cache(maxsize=1024)
def _as_key(text: str) -> float | str:
    """The same for one value, however it was typed."""
    value = number(text)
    return (
        value if isinstance(value, float) and not math.isnan(value) else tidy_name(text).casefold()
    )


def _time(text: str) -> float | str:
    time = number(text)
    if isinstance(time, str):
        with suppress(ValueError):
            # Spreadsheets write no offset.
            moment = datetime.fromisoformat(time)
            return moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()
    return time
