"""What a table's columns mean, going by their names."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from schemas import vocabulary
from schemas.addresses import is_cell_id
from schemas.vocabulary import (
    LATITUDES,
    LONGITUDES,
    READINGS,
    RECEIVERS,
    Radio,
    numbered_readings,
    words,
)
from stream_app.engine.model.units import Unit
from stream_app.errors import InputError
from stream_app.text import some_of
from trainer.surveys.files.options import ANCHOR_ROLES, IGNORE, ignores_coordinates
from trainer.surveys.files.ranges import RangeColumn, wide_ranges
from trainer.surveys.files.rows import Origin
from trainer.surveys.files.shapes import LONG_ROLES, RowKind, kind_and_roles
from trainer.surveys.files.signals import Column
from trainer.surveys.files.units import UNIT_SUFFIX, unit_in, unit_named

DEGREES = "EPSG:4326"
UJI_CRS = "EPSG:3857"
"""What UJIIndoorLoc's "longitude" and "latitude" really are."""
# In JSON, `scan` more often holds readings or a mode than an id.
NAMES: Mapping[str, Sequence[str]] = {
    **vocabulary.NAMES,
    "scan_id": (*vocabulary.NAMES["scan_id"], "scan"),
}
OTHER_NAMES_OF_ZONES = (
    *("zonename", "roomname", "locationname", "zoneid", "roomid", "roomnumber", "roomno"),
    *("location", "place", "area", "space", "spaceid", "locationid", "label", "class"),
)
"""These may mean something else, so they count only in a survey that has no other labels."""
ANCHOR_NAMES = (
    *("name", "anchor", "anchorname", "anchorid", *RECEIVERS, *NAMES["address"]),
    *("apname", "beacon", "node"),
)
"""What an anchors file may call its first column."""
KNOWN_NAMES = frozenset(name for names in NAMES.values() for name in names)
MAY_REPEAT = frozenset({"signal", "range", "receiver"})
"""Several columns may have one of these names, and the first that fits has the role."""
HEADERS_SHOWN = 10
"""In a message, which must stay one line."""
_LENGTH_WITH_UNIT = re.compile(
    f"((?:pos)?[xy]|(?:east|north)(?:ing)?|{'|'.join(NAMES['range'])}){UNIT_SUFFIX}"
)
_MEASURE = re.compile(
    r"(height|alt|altitude|elevation|depth|z|posz|user|userid|id|index|unnamed|spaceid"
    r"|relativeposition|heading|bearing|azimuth|yaw|pitch|roll|ori|orientation|rotation|compass"
    r"|temp|temperature|pressure|noise|snr|sinr|txpower|rsrp|rsrq|rscp"
    rf"|{vocabulary.OTHER_RADIOS}|{vocabulary.SENSORS})(m|cm|ft|c|deg|dbm|[xyz])?"
)
_QUALIFIER = re.compile(
    r"\d+|[a-z]|cm|ft|deg|db|bm|dbm|ut|rssi?|signal|strength|level|field|axis|raw|mean|avg|value"
    r"|sensor|uncalibrated|linear|serving|neighbou?r|tower|north|east|total|magnitude|intensity"
)


def plain(name: str) -> str:
    """A header without its case, spacing, punctuation, or unit."""
    name = vocabulary.plain(name)
    return length[1] if (length := _LENGTH_WITH_UNIT.fullmatch(name)) else name


class NumberedPair(NamedTuple):
    """Columns such as `mac1` and `rssi1`."""

    address: int
    signal: int
    radio: Radio | None


@dataclass(frozen=True)
class ColumnRoles:
    kind: RowKind
    roles: dict[str, int]
    transmitters: dict[int, Radio]
    """Those that the user says are access points or beacons."""
    pairs: list[NumberedPair]
    ranged: list[RangeColumn]
    unused: list[int]
    """Those whose names say that they are no access point."""
    others: list[int]
    crs: str | None
    unit: Unit | None

    @classmethod
    def of(
        cls,
        columns: Sequence[Column],
        named: Sequence[tuple[str, str]],
        origin: Origin,
        *,
        is_survey: bool,
    ) -> Self:
        header = [column.name for column in columns]
        names = [plain(name) for name in header]
        named = [pair for pair in named if pair[0] not in ANCHOR_ROLES]
        given = [(role, at) for role, wanted in named for at in called(wanted, header)]
        found = _roles(columns, names, given, origin)
        kind, roles = kind_and_roles(found, columns, {role for role, _ in given})
        _require_named(roles, named, header, origin)
        if is_survey and ignores_coordinates(named):
            given += [(IGNORE, roles.pop(axis)) for axis in "xy" if axis in roles]
        if is_survey and roles.keys().isdisjoint({"x", "y", "zone"}):
            taken = {*roles.values(), *(at for _, at in given)}
            zones = (at for name in OTHER_NAMES_OF_ZONES for at in _all(name, names))
            if free_zones := [at for at in zones if at not in taken]:
                roles["zone"] = free_zones[0]
        transmitters = {at: Radio(role) for role, at in given if role in READINGS}
        ignored = {at for role, at in given if role == IGNORE}
        taken = {*roles.values(), *transmitters}
        free = {name: at for at, name in enumerate(header) if at not in taken and at not in ignored}
        pairs = [
            NumberedPair(free[address], free[signal], radio)
            for address, signal, radio in numbered_readings(free)
            if kind is RowKind.SCAN and not columns[free[address]].holds_dbm
        ]
        taken.update(at for pair in pairs for at in pair[:2])
        ranged = []
        if kind is RowKind.SCAN:
            said = {at for role, at in given if role == "range"}
            ranged = wide_ranges(columns, free.values(), said)
        elif "range" in roles:
            at = roles["range"]
            ranged = [RangeColumn(at, roles["address"], unit_named(header[at]))]
        taken.update(at for one in ranged for at in one[:2] if isinstance(at, int))
        rest = [at for at in range(len(header)) if at not in taken]
        is_wide = kind is RowKind.SCAN and not pairs
        unused = ignored | _other_measures(header, names) if is_wide else set(rest)
        return cls(
            kind,
            roles,
            transmitters,
            pairs,
            ranged,
            [at for at in rest if at in unused],
            [at for at in rest if at not in unused],
            *_system(header, names, roles, origin),
        )


def _system(
    header: Sequence[str], names: Sequence[str], roles: Mapping[str, int], origin: Origin
) -> tuple[str | None, Unit | None]:
    """The coordinate system or the unit that the headers of x and y imply."""
    crs, unit = None, None
    if {"x", "y"} <= roles.keys():
        unit = unit_in(header[roles["x"]], header[roles["y"]], origin)
        x_words, y_words = ({*words(header[roles[axis]])} for axis in "xy")
        if x_words & {*LATITUDES} or y_words & {*LONGITUDES}:
            origin.warn("Its x is called latitude or its y longitude: x must be the longitude.")
    if "x" in roles and names[roles["x"]] in LONGITUDES and not unit:
        crs = UJI_CRS if {"wap001", "buildingid", "phoneid"} <= set(names) else DEGREES
    return crs, unit


def _roles(
    columns: Sequence[Column],
    names: Sequence[str],
    given: Sequence[tuple[str, int]],
    origin: Origin,
) -> dict[str, int]:
    roles, taken = {role: at for role, at in given if role in NAMES}, {at for _, at in given}
    has_addresses = "address" in roles or not {*NAMES["address"], *RECEIVERS}.isdisjoint(names)
    for role, choices in NAMES.items():
        free = [at for name in choices for at in _all(name, names) if at not in taken]
        if role == "floor" and has_addresses:  # Android calls a signal its `level`.
            free = [at for at in free if not columns[at].holds_dbm]
        if role in {"receiver", "range"}:  # An access point may be called "Gateway".
            free = [at for at in free if not columns[at].holds_dbm or unit_named(columns[at].name)]
        if role == "range":  # Some apps call a beacon's range "near" or "far".
            free = [at for at in free if columns[at].words <= columns[at].numbers.total()]
        if role == "signal":  # Some tools give a percentage too.
            free.sort(key=lambda at: columns[at].holds_dbm, reverse=True)
        if free and role not in roles:
            if len(free) > 1 and names[free[0]] == names[free[1]] and role not in MAY_REPEAT:
                header = columns[free[0]].name
                raise InputError(f"{origin} has more than one column called {header}.")
            roles[role] = free[0]
            taken.add(free[0])
    return roles


def _require_named(
    roles: dict[str, int], named: Sequence[tuple[str, str]], header: Sequence[str], origin: Origin
) -> None:
    """One of several files may have the usual header for what another calls otherwise."""
    for role, wanted in named:
        # Ranges may have a column for each anchor, and a receiver may have become the address.
        is_used = role == "range" or (role == "receiver" and "address" in roles)
        if role in NAMES and role not in roles and not (is_used and called(wanted, header)):
            if called(wanted, header):
                raise InputError(
                    f"{origin} needs columns of addresses and of signals to have a row for each"
                    " reading: pass --column address=HEADER --column signal=HEADER."
                )
            raise InputError(
                f"{origin} has no column called {wanted!r} to be the {role}, only"
                f" {some_of(header, HEADERS_SHOWN)}."
            )


def _other_measures(header: Sequence[str], names: Sequence[str]) -> set[int]:
    """The columns that are named like something else than an access point."""
    not_signals = KNOWN_NAMES - {name for role in LONG_ROLES for name in NAMES[role]}
    # A vector, such as a magnetometer's, has a column for each axis: `mx`, `my` and `mz`.
    axes = Counter(name[:-1] for name in set(names) if name.endswith(("x", "y", "z")))
    vectors = {stem for stem, count in axes.items() if count == len("xyz")} - {*NAMES["address"]}
    return {
        at
        for at, name in enumerate(names)
        if name in not_signals
        or (
            name[:-1] in vectors
            and name.endswith(("x", "y", "z"))
            and not vocabulary.radio_named(name)
        )
        or _MEASURE.fullmatch(name)
        or is_cell_id(header[at])
        or _is_measure(words(re.sub(r"[(\[].*", "", header[at])))
    }


def _is_measure(words_: Sequence[str]) -> bool:
    """As "Magnetic field X" is, and "AP by the compass" is not."""
    rest = [word for word in words_ if not _QUALIFIER.fullmatch(word)]
    return bool(rest) and all(map(_MEASURE.fullmatch, rest))


def called(wanted: str, header: Sequence[str]) -> list[int]:
    return _all(wanted.strip().casefold(), [name.casefold() for name in header])


def _all(name: str, names: Sequence[str]) -> list[int]:
    return [at for at, other in enumerate(names) if other == name] if name in names else []
