"""From a table's rows to drafts of scans: one for each row, or for each group of a long table's."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from schemas.addresses import is_cell_id
from schemas.forms.readings import is_opted_out
from schemas.scan import BEACON_PREFIX, tidy_name
from schemas.vocabulary import Radio, radio_named
from stream_app.text import some_of
from trainer.surveys.files.cells import CellReader
from trainer.surveys.files.dates import Dates
from trainer.surveys.files.grouping import Draft, Heard, scans_among
from trainer.surveys.files.layout import Layout
from trainer.surveys.files.ranges import RangeColumn
from trainer.surveys.files.row_labels import LABEL_FIELDS
from trainer.surveys.files.rows import Origin, Row
from trainer.surveys.files.shapes import RowKind
from trainer.surveys.files.signals import number
from trainer.surveys.files.sparse_cells import Cells, NumberedCells

LONG_NUMBER_ROLES = ("time", "scan_id", "device_id", "receiver")
"""Those whose last digits matter, and which a spreadsheet may have rounded."""
GROUPING_ROLES = ("site", "device_id", "scan_id", "time", *LABEL_FIELDS)
"""They say which scan a long table's row is part of, and most rows repeat the last one's."""

_Runs = dict[tuple[object, ...], dict[str, Draft]]
"""A long table's scans, by their site, device and place, and then by their id or time."""


class DraftReader:
    def __init__(self, layout: Layout, cells: CellReader, dates: Dates, origin: Origin) -> None:
        self._layout, self._cells, self._dates, self._origin = layout, cells, dates, origin
        self._roles, self._signals = layout.roles, layout.signals
        self._long_numbers = [role for role in LONG_NUMBER_ROLES if role in self._roles]
        last = {name: at for at, name in layout.transmitters.items()}
        self._names = {at: name for name, at in last.items()}
        self._namesakes = sorted(layout.transmitters.items() - self._names.items())
        """Columns whose access point has a later column too."""

    def drafts(self, rows: Iterable[NumberedCells]) -> Iterator[Draft | Row]:
        """A `Row` is one that does not fit under the header."""
        is_long = self._layout.kind is RowKind.READING
        return self._long_scans(rows) if is_long else self._single_rows(rows)

    def _single_rows(self, rows: Iterable[NumberedCells]) -> Iterator[Draft | Row]:
        """Each is a whole scan, or a sighting."""
        layout, names, signals = self._layout, self._names, self._signals
        has_listed = layout.pairs or layout.ranged or self._namesakes
        for line, cells in rows:
            if problem := self._cells.misfit(cells):
                yield _refused(line, cells, problem)
                continue
            texts = cells.items() if signals[cells.usual] is None else enumerate(cells.in_full())
            in_columns = {
                names[at]: dbm
                for at, text in texts
                if at in names and (dbm := signals[text]) is not None
            }
            listed = [*self._listed(cells)] if has_listed else []
            yield Draft(line, self._given(line, cells), listed, in_columns)

    def _listed(self, cells: Cells) -> Iterator[Heard]:
        """A row's ranges, and those of its signals that may repeat an access point."""
        for at, name in self._namesakes:
            yield name, self._signals[cells[at]], "", None
        for pair in self._layout.pairs:
            if pair.radio is not Radio.OTHER:
                name = _named(cells[pair.address], pair.radio)
                yield name, self._signals[cells[pair.signal]], "", None
        for column in self._layout.ranged:
            yield _anchor_in(cells, column), None, "", self._range(cells, column)

    def _long_scans(self, rows: Iterable[NumberedCells]) -> Iterator[Draft | Row]:
        """A scan's rows need not be together, so the whole table is read first."""
        runs: _Runs = defaultdict(dict)
        scans: list[Draft | Row] = []
        other_radios, ranged = Counter[str](), self._layout.ranged
        grouping = [at for role, at in self._roles.items() if role in GROUPING_ROLES]
        last_texts, draft = None, Draft(0, {})
        for line, cells in rows:
            if problem := self._cells.misfit(cells):
                scans.append(_refused(line, cells, problem))
            elif cells.is_blank:
                continue
            elif (radio := self._radio(cells)) is Radio.OTHER:
                other_radios[self._cell(cells, "radio") or "cell towers"] += 1
            else:
                if (texts := [*map(cells.__getitem__, grouping)]) != last_texts:
                    last_texts, draft = texts, self._draft_in(runs, line, cells)
                if not is_opted_out(self._cell(cells, "ssid")):
                    address = self._cells.whole(line, "address", self._cell(cells, "address"))
                    dbm = self._signals[self._cell(cells, "signal")]
                    age = self._cell(cells, "age_ms")
                    metres = self._range(cells, ranged[0]) if ranged else None
                    draft.heard.append((_named(address, radio), dbm, age, metres))
        if other_radios:
            self._origin.warn(
                f"Leaving out {other_radios.total():,} readings that are neither WiFi nor"
                f" Bluetooth: {some_of([*other_radios])}."
            )
        self._dates.require_order()
        scans += scans_among(
            [[*run.values()] for run in runs.values()],
            self._dates,
            self._origin,
            may_count_from_boot=self._layout.has_androids_names,
        )
        yield from sorted(scans, key=lambda scan: scan.line)

    def _range(self, cells: Cells, column: RangeColumn) -> float | str | None:
        return self._layout.ranges.metres(self._cells.number(cells[column.at]), column)

    def _radio(self, cells: Cells) -> Radio | None:
        if radio := radio_named(self._cell(cells, "radio")):
            return radio
        return Radio.OTHER if is_cell_id(self._cell(cells, "address")) else None

    def _draft_in(self, runs: _Runs, line: int, cells: Cells) -> Draft:
        spot = ["zone"] if self._layout.has_zones_alone else ["x", "y"]
        where = (_as_key(self._cell(cells, role)) for role in (*spot, "floor", "building"))
        run = runs[self._cell(cells, "site"), self._cell(cells, "device_id"), *where]
        # Under a scan's id, each reading may have a time of its own.
        when = self._cell(cells, "scan_id") or self._cell(cells, "time")
        return run.get(when) or run.setdefault(when, Draft(line, self._given(line, cells)))

    def _given(self, line: int, cells: Cells) -> dict[str, str]:
        given = {role: text for role, at in self._roles.items() if (text := cells[at].strip())}
        for role in self._long_numbers:
            if role in given:
                self._cells.whole(line, role, given[role])
        if "time" in given:
            self._dates.learn(given["time"], line)
        return given

    def _cell(self, cells: Cells, role: str) -> str:
        return cells[self._roles[role]].strip() if role in self._roles else ""


def _refused(line: int, cells: Cells, problem: str) -> Row:
    return Row(line, ",".join(cells.in_full()).encode(), problem)


def _anchor_in(cells: Cells, column: RangeColumn) -> str:
    return column.anchor if isinstance(column.anchor, str) else cells[column.anchor].strip()


def _named(address: str, radio: Radio | None) -> str:
    return sys.intern(BEACON_PREFIX * (radio is Radio.BLE) + address.strip())


@lru_cache(maxsize=1024)
def _as_key(text: str) -> float | str:
    """The same for one value, however it was typed."""
    value = number(text)
    return (
        value if isinstance(value, float) and not math.isnan(value) else tidy_name(text).casefold()
    )
