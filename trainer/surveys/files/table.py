"""From a table to scans. A wide table has a row for each scan, and a long one for each reading."""

import math
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from pydantic_core import to_json

from schemas.addresses import is_cell_id
from schemas.forms.readings import is_opted_out, strongest_wins
from schemas.scan import BEACON_PREFIX, tidy_name
from schemas.times import moment_ms
from schemas.vocabulary import Radio, radio_named
from stream_app.errors import InputError
from stream_app.text import printable, some_of
from trainer.surveys.files.columns import HEADERS_SHOWN
from trainer.surveys.files.dates import Dates
from trainer.surveys.files.floors import floor_number
from trainer.surveys.files.grouping import Draft, scans_among
from trainer.surveys.files.layout import Layout
from trainer.surveys.files.options import ReadOptions
from trainer.surveys.files.rows import DEVICE_OF_LINE, Origin, Row
from trainer.surveys.files.sheets import Sheet
from trainer.surveys.files.signals import number, signal

LABEL_FIELDS = ("x", "y", "floor", "building", "zone")
SCAN_FIELDS = ("device_id", "site", "scan_id", "device_type")
SAMPLE_CELLS = 1_000_000
"""The top of a table, from which its signals' columns and its 'not heard' are told."""
NO_DATES = (
    "Some of its times are no dates, so those scans have no time. If they are a spreadsheet's day"
    " numbers, format them as dates."
)
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_ROUNDED_BY_SPREADSHEET = re.compile(r"\d[.,]\d{1,5}E\+\d\d")


class Table:
    def __init__(
        self, sheet: Sheet, options: ReadOptions, origin: Origin, *, is_survey: bool
    ) -> None:
        self._header, self._origin, self._is_survey = sheet.header, origin, is_survey
        self._has_decimal_commas = sheet.has_decimal_commas
        sample = list(islice(sheet.rows, 1 + SAMPLE_CELLS // len(sheet.header)))
        self._rows = chain(sample, sheet.rows)
        fitting = [cells for _, cells in sample if self._fits(cells) and any(cells)]
        self.layout = Layout(sheet.header, fitting, options, origin, is_survey=is_survey)
        self._roles, self._unheard = self.layout.roles, {None, *self.layout.fillers}
        self._dates = Dates(options.date_order, origin)
        self._floors: dict[str, int] = {}

    def rows(self) -> Iterator[Row]:
        # Scans wait while it is in doubt whether their dates have the day or the month first.
        waiting: list[Draft | Row] = []
        for scan in self._long_scans() if self.layout.is_long else self._wide_scans():
            waiting.append(scan)
            if not self._dates.is_in_doubt:
                yield from map(self._row, waiting)
                waiting.clear()
        self._dates.require_order()
        if floors := [f"{name} as {self._floors[name]}" for name in self._floors]:
            self._origin.warn(f"Taking floor {some_of(floors, HEADERS_SHOWN)}.")

    def _wide_scans(self) -> Iterator[Draft | Row]:
        transmitters, silent = self.layout.transmitters.items(), self.layout.silent
        for line, cells in self._rows:
            if not self._fits(cells):
                yield self._misfit(line, cells)
                continue
            heard = [
                (name, signal(cells[at]), "")
                for at, name in transmitters
                if cells[at] not in silent
            ]
            heard += [
                (_named(cells[pair.address], pair.radio), signal(cells[pair.signal]), "")
                for pair in self.layout.pairs
                if pair.radio is not Radio.OTHER
            ]
            yield Draft(line, self._given(line, cells), heard)

    def _long_scans(self) -> Iterator[Draft | Row]:
        """A scan's rows need not be together, so the whole table is read first."""
        runs: dict[tuple[object, ...], dict[str, Draft]] = defaultdict(dict)
        scans: list[Draft | Row] = []
        other_radios = Counter[str]()
        for line, cells in self._rows:
            if not self._fits(cells):
                scans.append(self._misfit(line, cells))
            elif not any(cells):
                continue
            elif (radio := self._radio(cells)) is Radio.OTHER:
                other_radios[self._cell(cells, "radio") or "cell towers"] += 1
            else:
                run = runs[self._device_and_place(cells)]
                # Under a scan's id, each reading may have a time of its own.
                when = self._cell(cells, "scan_id") or self._cell(cells, "time")
                draft = run.get(when) or run.setdefault(when, Draft(line, self._given(line, cells)))
                if not is_opted_out(self._cell(cells, "ssid")):
                    address = self._whole(line, "address", self._cell(cells, "address"))
                    dbm, age = signal(self._cell(cells, "signal")), self._cell(cells, "age_ms")
                    draft.heard.append((_named(address, radio), dbm, age))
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

    def _radio(self, cells: Sequence[str]) -> Radio | None:
        if radio := radio_named(self._cell(cells, "radio")):
            return radio
        return Radio.OTHER if is_cell_id(self._cell(cells, "address")) else None

    def _device_and_place(self, cells: Sequence[str]) -> tuple[object, ...]:
        spot = ["zone"] if self.layout.has_zones_alone else ["x", "y"]
        where = (_as_key(self._cell(cells, role)) for role in (*spot, "floor", "building"))
        return self._cell(cells, "site"), self._cell(cells, "device_id"), *where

    def _row(self, draft: Draft | Row) -> Row:
        if isinstance(draft, Row):
            return draft
        line, given = draft.line, draft.given
        scan: dict[str, Any] = {"device_id": (DEVICE_OF_LINE % line).decode()}
        scan |= {field: given[field] for field in SCAN_FIELDS if field in given}
        heard = [reading for reading in draft.heard if reading[1] not in self._unheard]
        scan["wifi"] = (
            [{"mac": name, "rssi": dbm, "age_ms": number(age)} for name, dbm, age in heard]
            if "age_ms" in self._roles
            else strongest_wins([(name, dbm) for name, dbm, _ in heard])
        )
        if label := {field: given[field] for field in LABEL_FIELDS if field in given}:
            numbers = {
                axis: self._coordinate(line, axis, label[axis]) for axis in "xy" if axis in label
            }
            floor = self._floor(line, label.get("floor"), has_coordinates=bool(numbers))
            scan["label"] = label | numbers | floor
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
        return Row(line, to_json(scan))

    def _coordinate(self, line: int, axis: str, text: str) -> float | str:
        if isinstance(value := self._number(text), str) and self._is_survey:
            raise InputError(
                f"{self._origin.at(line)}, has {text[:40]!r} for its label.{axis}: write a plain"
                " number, with no unit or thousands separator."
            )
        return value

    def _floor(self, line: int, text: str | None, *, has_coordinates: bool) -> dict[str, object]:
        if text is None:
            return {"floor": 0} if has_coordinates and "floor" not in self._roles else {}
        if isinstance(floor := self._number(text), float) or not self._is_survey:
            return {"floor": floor}
        if (named := floor_number(text)) is None:
            raise InputError(
                f"{self._origin.at(line)}, has the floor {text[:40]!r}: give it a number, or a name"
                " such as B1, G or 2F."
            )
        self._floors[text] = named
        return {"floor": named}

    def _number(self, text: str) -> float | str:
        is_ambiguous = not self._has_decimal_commas and _MAYBE_THOUSANDS.fullmatch(text)
        return text if is_ambiguous else number(text)

    def _misfit(self, line: int, cells: Sequence[str]) -> Row:
        problem = f"the row has {len(cells)} cells, and the header {len(self._header)}"
        return Row(line, ",".join(cells).encode(), problem)

    def _given(self, line: int, cells: Sequence[str]) -> dict[str, str]:
        given = {role: text for role, at in self._roles.items() if (text := cells[at].strip())}
        for role in given.keys() & {"time", "scan_id", "device_id"}:
            self._whole(line, role, given[role])
        self._dates.learn(given.get("time", ""), line)
        return given

    def _whole(self, line: int, role: str, text: str) -> str:
        """A spreadsheet shortens a long number, so that different ones become the same."""
        if _ROUNDED_BY_SPREADSHEET.fullmatch(text):
            raise InputError(
                f"{self._origin.at(line)}, has the {role} {text}, whose last digits a"
                " spreadsheet has dropped: use the file as it was before, or save that column as"
                " text."
            )
        return text

    def _cell(self, cells: Sequence[str], role: str) -> str:
        return cells[self._roles[role]].strip() if role in self._roles else ""

    def _fits(self, cells: Sequence[str]) -> bool:
        return len(cells) >= len(self._header) and not any(cells[len(self._header) :])


def _named(address: str, radio: Radio | None) -> str:
    return sys.intern(BEACON_PREFIX * (radio is Radio.BLE) + address.strip())


@lru_cache(maxsize=1024)
def _as_key(text: str) -> float | str:
    """The same for one value, however it was typed."""
    value = number(text)
    return (
        value if isinstance(value, float) and not math.isnan(value) else tidy_name(text).casefold()
    )
