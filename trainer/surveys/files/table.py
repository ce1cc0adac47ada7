"""From a table to scans. A row is a whole scan, one reading of a scan, or a sighting."""

import math
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from pydantic_core import to_json

from schemas.addresses import is_cell_id
from schemas.forms.readings import is_opted_out, strongest_wins
from schemas.scan import BEACON_PREFIX, MAX_RECORD_BYTES, tidy_name
from schemas.times import moment_ms
from schemas.vocabulary import Radio, radio_named
from stream_app.text import printable, some_of
from trainer.surveys.files.cells import CellReader
from trainer.surveys.files.dates import Dates
from trainer.surveys.files.grouping import Draft, Heard, scans_among
from trainer.surveys.files.layout import Layout
from trainer.surveys.files.options import ReadOptions
from trainer.surveys.files.ranges import RangeColumn
from trainer.surveys.files.row_labels import LABEL_FIELDS, LabelReader
from trainer.surveys.files.rows import DEVICE_OF_LINE, Origin, Row
from trainer.surveys.files.shapes import RowKind
from trainer.surveys.files.sheets import Sheet
from trainer.surveys.files.signals import number, signal
from trainer.surveys.files.sparse_cells import Cells

SCAN_FIELDS = ("device_id", "site", "scan_id", "device_type")
LONG_NUMBER_ROLES = ("time", "scan_id", "device_id", "receiver")
"""Those whose last digits matter, and which a spreadsheet may have rounded."""
GROUPING_ROLES = ("site", "device_id", "scan_id", "time", *LABEL_FIELDS)
"""They say which scan a long table's row is part of, and most rows repeat the last one's."""
UNNAMED_TAG = "tag"
"""The device of sightings that name none, which must have one to be merged."""
SAMPLE_CELLS = 1_000_000
"""The top of a table, from which its signals' columns and its 'not heard' are told."""
SIGNAL_BYTES = 26
"""The longest number in JSON, with its colon and comma."""
NO_DATES = (
    "Some of its times are no dates, so those scans have no time. If they are a spreadsheet's day"
    " numbers, format them as dates."
)

_Runs = dict[tuple[object, ...], dict[str, Draft]]
"""A long table's scans, by their site, device and place, and then by their id or time."""


class Table:
    def __init__(
        self, sheet: Sheet, options: ReadOptions, origin: Origin, *, is_survey: bool
    ) -> None:
        self._header, self._origin = sheet.header, origin
        self._cells = CellReader(sheet, origin)
        sample = deque(islice(sheet.rows, 1 + SAMPLE_CELLS // len(sheet.header)))
        self._rows = chain((sample.popleft() for _ in range(len(sample))), sheet.rows)
        fitting = [
            cells for _, cells in sample if not (self._cells.misfit(cells) or cells.is_blank)
        ]
        self.layout = Layout(sheet.header, fitting, options, origin, is_survey=is_survey)
        self._roles, self._unheard = self.layout.roles, {None, *self.layout.fillers}
        self._dates = Dates(options.date_order, origin)
        self._labels = LabelReader(self._cells, self._roles, is_survey=is_survey)
        self._has_sightings = self.layout.kind is RowKind.SIGHTING
        self._scan_fields = [field for field in SCAN_FIELDS if field in self._roles]
        longest = max(map(len, map(to_json, self.layout.transmitters.values())), default=0)
        self._most_in_a_short_row = MAX_RECORD_BYTES // (2 * (longest + SIGNAL_BYTES))
        """Readings. A longer row is written out, for the decoder to check a record's size."""

    def rows(self) -> Iterator[Row]:
        # Scans wait while it is in doubt whether their dates have the day or the month first.
        waiting = deque[Draft | Row]()
        is_long = self.layout.kind is RowKind.READING
        for scan in self._long_scans() if is_long else self._single_rows():
            waiting.append(scan)
            while waiting and not self._dates.is_in_doubt:
                yield self._row(waiting.popleft())
        self._dates.require_order()
        self._cells.warn_of_named_floors()

    def _single_rows(self) -> Iterator[Draft | Row]:
        """Each is a whole scan, or a sighting."""
        layout, unheard = self.layout, self._unheard
        transmitters = layout.transmitters
        for line, cells in self._rows:
            if problem := self._cells.misfit(cells):
                yield Row(line, ",".join(cells.in_full()).encode(), problem)
                continue
            texts = cells.items() if signal(cells.usual) in unheard else enumerate(cells.in_full())
            in_columns = [
                (transmitters[at], dbm)
                for at, text in texts
                if at in transmitters and (dbm := signal(text)) not in unheard
            ]
            heard = [*self._listed(cells)] if layout.pairs or layout.ranged else []
            yield Draft(line, self._given(line, cells), heard, in_columns)

    def _listed(self, cells: Cells) -> Iterator[Heard]:
        """A row's pairs of an address and a signal, and its ranges."""
        for pair in self.layout.pairs:
            if pair.radio is not Radio.OTHER:
                yield _named(cells[pair.address], pair.radio), signal(cells[pair.signal]), "", None
        for column in self.layout.ranged:
            yield _anchor_in(cells, column), None, "", self._range(cells, column)

    def _long_scans(self) -> Iterator[Draft | Row]:
        """A scan's rows need not be together, so the whole table is read first."""
        runs: _Runs = defaultdict(dict)
        scans: list[Draft | Row] = []
        other_radios, ranged = Counter[str](), self.layout.ranged
        grouping = [at for role, at in self._roles.items() if role in GROUPING_ROLES]
        last_texts, draft = None, Draft(0, {})
        for line, cells in self._rows:
            if problem := self._cells.misfit(cells):
                scans.append(Row(line, ",".join(cells.in_full()).encode(), problem))
            elif cells.is_blank:
                continue
            elif (radio := self._radio(cells)) is Radio.OTHER:
                other_radios[self._cell(cells, "radio") or "cell towers"] += 1
            else:
                if (texts := [*map(cells.__getitem__, grouping)]) != last_texts:
                    last_texts, draft = texts, self._draft_in(runs, line, cells)
                if not is_opted_out(self._cell(cells, "ssid")):
                    address = self._cells.whole(line, "address", self._cell(cells, "address"))
                    dbm, age = signal(self._cell(cells, "signal")), self._cell(cells, "age_ms")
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
            may_count_from_boot=self.layout.has_androids_names,
        )
        yield from sorted(scans, key=lambda scan: scan.line)

    def _range(self, cells: Cells, column: RangeColumn) -> float | str | None:
        return self.layout.ranges.metres(self._cells.number(cells[column.at]), column)

    def _radio(self, cells: Cells) -> Radio | None:
        if radio := radio_named(self._cell(cells, "radio")):
            return radio
        return Radio.OTHER if is_cell_id(self._cell(cells, "address")) else None

    def _draft_in(self, runs: _Runs, line: int, cells: Cells) -> Draft:
        spot = ["zone"] if self.layout.has_zones_alone else ["x", "y"]
        where = (_as_key(self._cell(cells, role)) for role in (*spot, "floor", "building"))
        run = runs[self._cell(cells, "site"), self._cell(cells, "device_id"), *where]
        # Under a scan's id, each reading may have a time of its own.
        when = self._cell(cells, "scan_id") or self._cell(cells, "time")
        return run.get(when) or run.setdefault(when, Draft(line, self._given(line, cells)))

    def _row(self, draft: Draft | Row) -> Row:
        if isinstance(draft, Row):
            return draft
        line, given = draft.line, draft.given
        scan: dict[str, Any] = {"device_id": (DEVICE_OF_LINE % line).decode()}
        for field in self._scan_fields:
            if field in given:
                scan[field] = given[field]
        scan |= self._sighting(given) if self._has_sightings else self._readings(draft)
        if label := self._labels.label(line, given):
            scan["label"] = label
        if self.layout.has_zones_alone and "zone" not in label:
            problem = f"it has nothing under {self._header[self._roles['zone']]!r}"
            return Row(line, to_json(scan), problem)
        if text := given.get("time"):
            scan["time"] = time = self._dates.read(text)
            if time is None:
                problem = (
                    f"the time {text[:40]!r} cannot be read: write it like 2027-01-15 08:00:00, or"
                    f" pass --column ignore={printable(self._header[self._roles['time']])}"
                )
                return Row(line, to_json(scan | {"time": text}), problem)
            if time and not moment_ms(time, None):
                self._origin.warn(NO_DATES)
        is_short = not draft.heard and 0 < len(draft.in_columns) <= self._most_in_a_short_row
        return Row(line, scan if is_short else to_json(scan))

    def _readings(self, draft: Draft) -> dict[str, object]:
        readings: dict[str, object] = {}
        heard = draft.heard and [one for one in draft.heard if one[1] not in self._unheard]
        if "age_ms" in self._roles:
            readings["wifi"] = [
                {"mac": name, "rssi": dbm, "age_ms": number(age)} for name, dbm, age, _ in heard
            ]
        else:
            listed = map(itemgetter(0, 1), heard)
            readings["wifi"] = strongest_wins([*draft.in_columns, *listed])
        if self.layout.ranged:
            ranges = [(name, metres) for name, _, _, metres in draft.heard if metres is not None]
            # Of one anchor's, the last is kept: the shortest, or a text for the checks to name.
            ranges.sort(key=lambda pair: -pair[1] if isinstance(pair[1], float) else math.inf)
            readings["ranges"] = dict(ranges)
        return readings

    def _sighting(self, given: dict[str, str]) -> dict[str, object]:
        dbm = signal(given.get("signal", ""))
        return {
            "device_id": given.get("device_id", "" if "device_id" in self._roles else UNNAMED_TAG),
            "receiver": given.get("receiver", ""),
            "rssi": None if dbm in self._unheard else dbm,
        }

    def _given(self, line: int, cells: Cells) -> dict[str, str]:
        given = {role: text for role, at in self._roles.items() if (text := cells[at].strip())}
        for role in LONG_NUMBER_ROLES:
            if role in given:
                self._cells.whole(line, role, given[role])
        if "time" in given:
            self._dates.learn(given["time"], line)
        return given

    def _cell(self, cells: Cells, role: str) -> str:
        return cells[self._roles[role]].strip() if role in self._roles else ""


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
