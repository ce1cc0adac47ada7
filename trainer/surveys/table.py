"""Wide tables: a row for each scan and a column for each access point."""

import csv
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from pydantic_core import to_json

from schemas.scan import NOT_HEARD
from stream_app.errors import InputError
from trainer.surveys.rows import Row

log = logging.getLogger(__name__)

LABEL_FIELDS = ("x", "y", "floor", "building", "zone")
SCAN_FIELDS = ("device_id", "site", "scan_id", "time", "device_type")
OWN_COLUMNS = {name: name for name in LABEL_FIELDS + SCAN_FIELDS}
UJI_COLUMNS = {
    "longitude": "x",
    "latitude": "y",
    "floor": "floor",
    "buildingid": "building",
    "phoneid": "device_id",
    "timestamp": "time",
}
UJI_UNUSED = frozenset({"spaceid", "relativeposition", "userid"})
UJI_CRS = "EPSG:3857"

DELIMITERS = ",;\t"
MAX_LINES_ABOVE_HEADER = 20
MAX_LINE_LENGTH = 16 * 1024 * 1024
SAMPLE_CELLS = 1_000_000
TYPICAL_SIGNAL_DBM = (-250, -15)
STRONGEST_FILLER_DBM = -100


class Table:
    def __init__(self, text: TextIO, path: Path) -> None:
        self._path = path
        lines = self._lines(text)
        top = list(islice(lines, MAX_LINES_ABOVE_HEADER + 1))
        self._skipped, self._delimiter = _find_header(top)
        self._reader = csv.reader(chain(top[self._skipped :], lines), delimiter=self._delimiter)
        self._header = [name.strip() for name in next(self._reader, [])]
        if not self._header:
            raise InputError(f"{path} is empty.")

        names = [_plain(name) for name in self._header]
        is_uji = {"wap001", *UJI_COLUMNS} <= set(names)
        self.crs = UJI_CRS if is_uji else None
        meanings = UJI_COLUMNS if is_uji else OWN_COLUMNS
        self._fields = {meanings[name]: at for at, name in enumerate(names) if name in meanings}
        if twice := [name for name in meanings if names.count(name) > 1]:
            raise InputError(f"{path} has more than one column called {twice[0]}.")
        unused = UJI_UNUSED if is_uji else frozenset()
        others = [at for at, name in enumerate(names) if name not in {*meanings, *unused}]

        self._records = self._numbered_records()
        self._sample = list(islice(self._records, 1 + SAMPLE_CELLS // len(names)))
        self._silent = {"", str(NOT_HEARD)}
        self._filler: float | str = NOT_HEARD
        self._signal_columns = self._find_signals(others)

    def rows(self) -> Iterator[Row]:
        for line, cells in chain(self._sample, self._records):
            if self._fits(cells):
                yield Row(line, to_json(self._scan(line, cells)))
            else:
                problem = f"the row has {len(cells)} cells, and the header {len(self._header)}"
                yield Row(line, self._delimiter.join(cells).encode(), problem)

    def _lines(self, text: TextIO) -> Iterator[str]:
        while line := text.readline(MAX_LINE_LENGTH):
            if len(line) == MAX_LINE_LENGTH:
                raise InputError(f"{self._path} has a line over the limit of 16 MiB.")
            yield line

    def _numbered_records(self) -> Iterator[tuple[int, list[str]]]:
        for cells in self._reader:
            if any(map(str.strip, cells)):
                yield self._skipped + self._reader.line_num, cells

    def _fits(self, cells: list[str]) -> bool:
        return len(cells) >= len(self._header) and not any(cells[len(self._header) :])

    def _find_signals(self, candidates: list[int]) -> dict[int, str]:
        """The access points' columns, judged by the first rows."""
        columns = list(zip(*(row for _, row in self._sample if self._fits(row)), strict=False))
        signals, ignored, texts = {}, [], Counter[str]()
        for at in candidates:
            seen = Counter(columns[at] if columns else ())
            if self._holds_signals(seen):
                signals[at] = self._header[at]
                texts += seen
            else:
                ignored.append(self._header[at] or f"column {at + 1}")
        if not signals:
            raise InputError(f"{self._path} has no column of signals in dBm, such as -61.")
        if ignored:
            shown = ", ".join(ignored[:10]) + (", ..." if ignored[10:] else "")
            log.warning("%s: ignoring what holds no signals in dBm: %s.", self._path, shown)
        self._find_filler(texts)
        return signals

    def _find_filler(self, texts: Counter[str]) -> None:
        """A faint constant that fills most cells stands for 'not heard'."""
        values = Counter[float | str]()
        for text, count in texts.items():
            values[self._number(text)] += count
        for filler, count in values.most_common(1):
            faint = isinstance(filler, float) and filler <= STRONGEST_FILLER_DBM
            if faint and count > values.total() / 2:
                self._filler = filler
                self._silent |= {text for text in texts if self._number(text) == filler}
                log.warning("%s: taking %g to mean 'not heard'.", self._path, filler)

    def _holds_signals(self, texts: Counter[str]) -> bool:
        weakest, strongest = TYPICAL_SIGNAL_DBM
        balance = 0
        for text, count in texts.items():
            value = self._number(text)
            if value not in {"", 0, NOT_HEARD}:
                is_signal = isinstance(value, float) and weakest <= value <= strongest
                balance += count if is_signal else -count
        return balance >= 0

    def _number(self, text: str) -> float | str:
        """Text that is no number stays text, for the scan's own checks to name."""
        plain = text.replace("\N{MINUS SIGN}", "-")
        try:
            return float(plain if self._delimiter == "," else plain.replace(",", "."))
        except ValueError:
            return text.strip()

    def _scan(self, line: int, cells: list[str]) -> dict[str, Any]:
        wifi: dict[str, float | str] = {}
        nothing = "", self._filler
        for at, name in self._signal_columns.items():
            if cells[at] not in self._silent and (signal := self._number(cells[at])) not in nothing:
                while name in wifi:
                    name += " "  # Another spelling of it, so that the stronger reading is kept.  # noqa: PLW2901
                wifi[name] = signal
        given = {field: text for field, at in self._fields.items() if (text := cells[at].strip())}
        scan: dict[str, Any] = {"device_id": f"line-{line}", "wifi": wifi}
        scan |= {field: given[field] for field in SCAN_FIELDS if field in given}
        if "time" in given:
            scan["time"] = self._time(given["time"])
        label: dict[str, Any] = {field: given[field] for field in LABEL_FIELDS if field in given}
        label |= {field: self._number(given[field]) for field in given.keys() & {"x", "y", "floor"}}
        return scan | {"label": label} if label else scan

    def _time(self, text: str) -> float | str:
        time = self._number(text)
        if isinstance(time, str):
            with suppress(ValueError):
                # Spreadsheets write no offset.
                moment = datetime.fromisoformat(time)
                return moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()
        return time


def _plain(name: str) -> str:
    return name.strip().lower().replace(" ", "_")


def _find_header(lines: Sequence[str]) -> tuple[int, str]:
    """The header's line and its delimiter. A title above the header fills fewer cells."""
    known = OWN_COLUMNS.keys() | UJI_COLUMNS.keys()

    def likeness(choice: tuple[int, str]) -> tuple[int, int]:
        line, delimiter = choice
        names = [_plain(name.strip().strip('"')) for name in lines[line].split(delimiter)]
        return len(known & set(names)), sum(map(bool, names))

    choices = [(line, delimiter) for line in range(len(lines)) for delimiter in DELIMITERS]
    return max(choices, key=likeness, default=(0, ","))
