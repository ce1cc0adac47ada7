"""From a table to anchors, with a row for each."""

import re
import shlex
from itertools import islice

from pydantic import ValidationError

from schemas import vocabulary
from schemas.anchor import MAX_ANCHORS, Anchor
from schemas.decoding import invalid_from
from schemas.forms.readings import BLANKS
from stream_app.engine.model.units import METRES, Unit
from stream_app.errors import InputError
from stream_app.text import printable, some_of
from trainer.surveys.files.cells import CellReader
from trainer.surveys.files.columns import ANCHOR_NAMES, DEGREES, HEADERS_SHOWN, ColumnRoles, called
from trainer.surveys.files.layout import NOT_DEGREES, could_be_degrees
from trainer.surveys.files.options import ANCHOR_ROLES, ReadOptions
from trainer.surveys.files.range_headers import range_header
from trainer.surveys.files.rows import Origin
from trainer.surveys.files.sheets import Sheet
from trainer.surveys.files.signals import Column
from trainer.surveys.files.sparse_cells import Cells
from trainer.surveys.files.totals import SUMS
from trainer.surveys.files.units import UNIT_SUFFIX, unit_named

PLACE_ROLES = ("x", "y", "floor", "building")
HEADERS = {
    "name": (*ANCHOR_NAMES, "id", "device", "deviceid", "label"),
    "z": ("z", "posz", "height", "mountingheight"),
    "bias": ("bias", "rangebias", "rangeoffset"),
}
"""For each of `ANCHOR_ROLES`, in order of preference. A unit may follow."""
ROWS_SAMPLED = 200
"""Enough to tell a column of signals or of addresses."""


class AnchorTable:
    def __init__(self, sheet: Sheet, options: ReadOptions, origin: Origin) -> None:
        self._header, self._origin, self._cells = sheet.header, origin, CellReader(sheet, origin)
        self._rows = list(islice(sheet.rows, MAX_ANCHORS + 1))
        sample = [cells for _, cells in self._rows[:ROWS_SAMPLED] if not self._cells.misfit(cells)]
        self._columns = Column.each(sheet.header, sample)
        # The same options serve the survey, which may have other headers.
        named = [pair for pair in options.columns if called(pair[1], sheet.header)]
        place = ColumnRoles.of(
            Column.each(sheet.header, []),
            [pair for pair in named if pair[0] in PLACE_ROLES],
            origin,
            is_survey=False,
        )
        self.crs, self.unit = place.crs, place.unit
        self._roles = {role: at for role, at in place.roles.items() if role in PLACE_ROLES}
        for role in ANCHOR_ROLES:
            given = [at for one, name in named if one == role for at in called(name, sheet.header)]
            if found := given or self._usual_columns(role):
                self._roles[role] = found[0]
        self.z_unit = self._unit_of("z") or self.unit
        self._bias_unit_m = (self._unit_of("bias") or METRES).metres or 1
        self._require_anchors_columns()
        self._warn_of_guesses()

    def anchors(self) -> list[Anchor]:
        first: dict[str, tuple[int, Anchor]] = {}
        for line, cells in self._rows:
            anchor = self._anchor(line, cells)
            earlier_line, earlier = first.setdefault(anchor.canonical_name, (line, anchor))
            if earlier_line == line:
                continue
            again = f"{printable(anchor.name)}, as {self._origin.row_word} {earlier_line} does"
            if earlier != anchor.model_copy(update={"name": earlier.name}):
                raise InputError(
                    f"{self._origin.at(line)}, names {again}: give each anchor one row."
                )
            self._origin.warn(f"Leaving out {self._origin.row_word} {line}, which has {again}.")
        self._cells.warn_of_named_floors()
        return [anchor for _, anchor in first.values()]

    def _usual_columns(self, role: str) -> list[int]:
        names = [vocabulary.plain(name) for name in self._header]
        unit = "" if role == "name" else f"(?:{UNIT_SUFFIX})?"
        return [
            at
            for usual in HEADERS[role]
            for at, name in enumerate(names)
            if re.fullmatch(usual + unit, name) and at not in self._roles.values()
        ]

    def _require_anchors_columns(self) -> None:
        origin, roles = self._origin, self._roles
        if not self._rows:
            raise InputError(f"{origin} has no anchors: give each a row with its name, x and y.")
        readings = [
            column.name
            for at, column in enumerate(self._columns)
            if at not in roles.values() and (column.holds_dbm or range_header(column.name))
        ]
        names = self._columns[roles["name"]].texts if "name" in roles else None
        if readings and (names is None or 2 * len(names) <= names.total()):
            raise InputError(
                f"{origin} has readings under {some_of(readings)}, as a survey does. An anchors"
                " file has one row for each anchor, with its name, x, y and floor: give a survey"
                " without --anchors."
            )
        if missing := [role for role in ("name", "x", "y") if role not in roles]:
            raise InputError(
                f"{origin} has no column that Wayfix knows as the anchors'"
                f" {' or '.join(missing)}, only {some_of(self._header, HEADERS_SHOWN)}: pass"
                f" {' '.join(f'--column {role}=HEADER' for role in missing)}."
            )
        if len(self._rows) > MAX_ANCHORS:
            raise InputError(f"{origin} is over the limit of {MAX_ANCHORS:,} anchors.")

    def _warn_of_guesses(self) -> None:
        origin, roles = self._origin, self._roles
        found = ", ".join(f"{role} from {self._header[at]!r}" for role, at in roles.items())
        origin.notes.insert(0, f"It has a row for each anchor, with {found}.")
        if self.crs == DEGREES and not could_be_degrees(self._columns, roles):
            self.crs = None
            origin.warn(NOT_DEGREES)
        if "floor" not in roles:
            origin.warn("It has no column of floors, so every anchor is on floor 0.")
        addresses = [column for column in self._columns if column.holds_addresses]
        if addresses and self._columns[roles["name"]] not in addresses:
            origin.warn(
                f"Taking names from {self._header[roles['name']]!r}. If devices report addresses,"
                f" pass --column {shlex.quote('name=' + printable(addresses[0].name))}."
            )

    def _anchor(self, line: int, cells: Cells) -> Anchor:
        place = self._origin.at(line)
        if problem := self._cells.misfit(cells):
            raise InputError(f"{place}, is no anchor: {problem}.")
        given = {role: text for role, at in self._roles.items() if (text := cells[at].strip())}
        for role in "z", "bias":  # Data frames write a blank as NaN.
            if given.get(role, "").lower() in BLANKS:
                given.pop(role, None)
        for role in "name", "x", "y", "floor":
            if role in self._roles and role not in given:
                raise InputError(f"{place}, has nothing under {self._header[self._roles[role]]!r}.")
        if line == self._rows[-1][0] and vocabulary.plain(given["name"]) in SUMS:
            raise InputError(f"{place}, is a row of totals, and no anchor: delete it.")
        numbers = {
            role: self._cells.plain_number(line, role, given[role])
            for role in ("x", "y", "z", "bias")
            if role in given
        }
        bias = numbers.pop("bias", None)
        fields = {
            "name": self._cells.whole(line, "name", given["name"]),
            "floor": self._cells.floor(line, given.get("floor", "0")),
            "building": given.get("building", ""),
            "bias_m": bias and bias * self._bias_unit_m,
        }
        try:
            return Anchor.model_validate(fields | numbers)
        except ValidationError as error:
            raise InputError(f"{place}, is no anchor: {invalid_from(error).detail}.") from None

    def _unit_of(self, role: str) -> Unit | None:
        return unit_named(self._header[self._roles[role]]) if role in self._roles else None
