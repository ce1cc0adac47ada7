"""Where a table has its labels and its signals, told from its header and its first rows."""

import shlex
import statistics
from collections.abc import Mapping, Sequence
from operator import itemgetter

from schemas.addresses import is_address
from schemas.headers import bare_name
from schemas.scan import BEACON_PREFIX, NOT_HEARD
from schemas.vocabulary import Radio
from stream_app.errors import InputError
from stream_app.text import printable, some_of
from trainer.surveys.files.columns import (
    ANCHOR_NAMES,
    DEGREES,
    HEADERS_SHOWN,
    NAMES,
    ColumnRoles,
    plain,
)
from trainer.surveys.files.options import ReadOptions, ignores_coordinates
from trainer.surveys.files.range_headers import RECEIVERS_PREFIX
from trainer.surveys.files.ranges import RangeReader, why_no_ranges
from trainer.surveys.files.rows import Origin
from trainer.surveys.files.shapes import MOST_SIGNALS_OF_A_READING, RowKind
from trainer.surveys.files.signals import (
    Column,
    SignalsByText,
    fillers_among,
    holding_signals,
    number,
)
from trainer.surveys.files.sparse_cells import Cells

MAX_DEGREES = {"x": 360, "y": 90}
RANGES_CURE = "If they are ranges, head them like 'ap1 range (m)', or pass --column range=HEADER."
NOT_DEGREES = "Its coordinates are not degrees, so they are metres unless --crs says."


class Layout:
    def __init__(
        self,
        header: Sequence[str],
        sample: Sequence[Cells],
        options: ReadOptions,
        origin: Origin,
        *,
        is_survey: bool,
    ) -> None:
        self._header, self._origin = header, origin
        self._columns = Column.each(header, sample)
        columns = ColumnRoles.of(self._columns, options.columns, origin, is_survey=is_survey)
        self.kind, self.roles, self.pairs = columns.kind, dict(columns.roles), columns.pairs
        self.crs, self.unit, self.ranged = columns.crs, columns.unit, columns.ranged
        self._drop_estimated_distances(sample, options)
        self._describe()
        self.ranges = RangeReader(self.ranged, self._columns, origin)

        listed = [pair.signal for pair in self.pairs]
        listed += [self.roles["signal"]] if "signal" in self.roles else []
        candidates = {at: self._columns[at] for at in listed or columns.others}
        own = {at: self._columns[at] for at in columns.transmitters}
        self._fillers = fillers_among((candidates | own).values(), is_wide=not listed)
        self.signals = SignalsByText(self._fillers)
        found = sorted({*holding_signals(candidates, self._fillers), *own})
        self.transmitters = {
            at: BEACON_PREFIX * (columns.transmitters.get(at) is Radio.BLE) + self._name(at)
            for at in ([] if listed else found)
        }
        """The access point or beacon of each column that is one."""
        ignored = sorted({*columns.unused, *columns.others} - {*found})
        if sample and not self.ranged:
            self._require_signals(found, [*candidates.values()], ignored)
        if not columns.transmitters and not self.ranged:
            self._require_not_long(ignored)
        self.has_zones_alone = is_survey and self.roles.keys() & {"x", "y", "zone"} == {"zone"}
        if self.has_zones_alone:
            self._note_zones_alone([at for at in columns.others if at in ignored])
        elif is_survey:
            self._require_labels([*ignored, *self.transmitters], options)
        self._warn_of_guesses(found, ignored)

    @property
    def has_androids_names(self) -> bool:
        """Those of its `ScanResult`, whose timestamp is microseconds since the phone started."""
        names = {role: plain(self._header[at]) for role, at in self.roles.items()}
        return (names.get("signal"), names.get("time")) == ("level", "timestamp")

    def _name(self, at: int) -> str:
        """Beside ranges, an access point must have the name that its ranges have."""
        header = self._header[at]
        if header.startswith(RECEIVERS_PREFIX):
            return header.removeprefix(RECEIVERS_PREFIX)
        return bare_name(header) if self.ranged else header

    def _drop_estimated_distances(self, sample: Sequence[Cells], options: ReadOptions) -> None:
        if {"range", "signal"} - self.roles.keys() or "range" in dict(options.columns):
            return
        reading = itemgetter(*(self.roles[role] for role in ("address", "signal", "range")))
        if why := why_no_ranges([*map(reading, sample)]):
            header, self.ranged = self._header[self.roles.pop("range")], []
            self._origin.warn(
                f"Ignoring {header!r}, which {why}. If it holds measured ranges, pass --column"
                f" {_quoted('range', header)}."
            )

    def _describe(self) -> None:
        shape = f"a row for each {self.kind}"
        found = ", ".join(f"{role} from {self._header[at]!r}" for role, at in self.roles.items())
        self._origin.notes.insert(0, f"It has {shape}" + (f", with {found}." if found else "."))
        if self.unit:
            self._origin.notes.append(f"Its x and y are in {self.unit.name}.")

    def _require_signals(
        self, found: Sequence[int], candidates: Sequence[Column], ignored: Sequence[int]
    ) -> None:
        if not found and self._lists_anchors():
            raise InputError(
                f"{self._origin} has no column of signals in dBm, such as -61, and looks like a"
                " list of anchors: pass it to `wayfix train --anchors`."
            )
        percentages = [one.name for one in candidates if one.holds_percentages]
        if len(percentages) > len(found) and not any(self._columns[at].holds_dbm for at in found):
            raise InputError(
                f"{self._origin} has no column of signals in dBm, such as -61. The numbers under"
                f" {some_of(percentages)} are all positive, and look like percent: export dBm."
                f" {RANGES_CURE}"
            )
        if not found:
            unused = [self._header[at] for at in ignored if self._columns[at].holds_dbm]
            cure = f" If {some_of(unused)} is one, pass --column wifi=HEADER." * bool(unused)
            raise InputError(f"{self._origin} has no column of signals in dBm, such as -61.{cure}")

    def _lists_anchors(self) -> bool:
        """Each row has a place, and a name of its own."""
        names = (one for one in self._columns if plain(one.name) in ANCHOR_NAMES)
        is_named = any(len(one.texts) == one.texts.total() for one in names)
        return is_named and self.kind is RowKind.SCAN and {"x", "y"} <= self.roles.keys()

    def _require_not_long(self, ignored: Sequence[int]) -> None:
        """A long table with unknown headers would pass for a wide one with a column or two."""
        signals = [self._header[at] for at in self.transmitters]
        if not 0 < len(signals) <= MOST_SIGNALS_OF_A_READING or any(map(is_address, signals)):
            return
        addresses = [
            self._header[at]
            for at in ignored
            if self._columns[at].holds_addresses or plain(self._header[at]) in NAMES["address"]
        ]
        if addresses or plain(signals[0]) in NAMES["signal"]:
            address = _quoted("address", addresses[0] if addresses else "HEADER")
            raise InputError(
                f"{self._origin} seems to have a row for each reading: pass --column {address}"
                f" --column {_quoted('signal', signals[0])}. If it has a row for each scan, pass"
                f" --column {_quoted('wifi', signals[0])}."
            )

    def _numeric(self, columns: Sequence[int]) -> list[str]:
        return [
            self._header[at]
            for at in columns
            if self._columns[at].numbers
            and not self._columns[at].words
            and at not in self.transmitters
        ]

    def _note_zones_alone(self, unknown: Sequence[int]) -> None:
        note = "Its labels are zones alone, so positions will have no x and y."
        if len(numeric := self._numeric(unknown)) < len("xy"):
            self._origin.notes.append(note)
        else:
            self._origin.warn(
                f"{note} If they are among {some_of(numeric, HEADERS_SHOWN)}, pass"
                " --column x=HEADER --column y=HEADER."
            )

    def _require_labels(self, others: Sequence[int], options: ReadOptions) -> None:
        if not (missing := [axis for axis in "xy" if axis not in self.roles]):
            return
        if ignores_coordinates(options.columns):
            raise InputError(
                f"{self._origin} has no column that Wayfix knows as the zone: pass --column"
                " zone=HEADER."
            )
        cure = " ".join(f"--column {axis}=HEADER" for axis in missing)
        numeric = self._numeric(others)
        if len(numeric) < len(missing):
            numeric = [
                self._header[at] for at in sorted(others) if not is_address(self._header[at])
            ]
        candidates = f" The candidates are {some_of(numeric, HEADERS_SHOWN)}." * bool(numeric)
        raise InputError(
            f"{self._origin} has no column that Wayfix knows as {' or '.join(missing)}: pass"
            f" {cure}.{candidates}"
            + " For room names alone, pass --column zone=HEADER."
            * (len(missing) > 1)
        )

    def _warn_of_guesses(self, found: Sequence[int], ignored: Sequence[int]) -> None:
        warn = self._origin.warn
        if self.crs == DEGREES and not could_be_degrees(self._columns, self.roles):
            self.crs = None
            warn(NOT_DEGREES)
        if "x" in self.roles and "floor" not in self.roles:
            warn(
                "It has no column of floors, so every scan is on floor 0 unless --column names one."
            )
        if self._fillers:
            fillers = [f"{value:g}" for value in self._fillers]
            warn(f"Taking {some_of(fillers)} to mean 'not heard'.")
        elif any(number(text) == NOT_HEARD for at in found for text in self._columns[at].texts):
            self._origin.notes.append(f"Taking {NOT_HEARD} to mean 'not heard'.")
        if ignored:
            names = [self._header[at] or f"column {at + 1}" for at in ignored]
            warn(f"Ignoring what is no access point: {some_of(names, HEADERS_SHOWN)}.")
        if lengths := [name for name in self._numeric(ignored) if plain(name) in NAMES["range"]]:
            warn(f"If {lengths[0]!r} holds ranges, pass --column {_quoted('range', lengths[0])}.")
        if self.kind is RowKind.SIGHTING and "device_id" not in self.roles:
            warn("It has no column of tags, so all are one unless --column device_id names one.")


def could_be_degrees(columns: Sequence[Column], roles: Mapping[str, int]) -> bool:
    """By the middle value, which no stray one moves."""
    return not any(
        (values := [*columns[roles[axis]].numbers.elements()])
        and statistics.median(map(abs, values)) > most
        for axis, most in MAX_DEGREES.items()
        if axis in roles
    )


def _quoted(role: str, header: str) -> str:
    return shlex.quote(f"{role}={printable(header)}")
