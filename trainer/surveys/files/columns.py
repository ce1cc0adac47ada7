"""What a table's columns mean, going by their names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from stream_app.engine.model.units import Unit
from stream_app.errors import InputError
from trainer.surveys.files.units import UNIT_SUFFIX, unit_in

ColumnNames = Sequence[tuple[str, str]]
"""Pairs of a role and the header that the user says has it."""

DEGREES = "EPSG:4326"
UJI_CRS = "EPSG:3857"
"""What UJIIndoorLoc's "longitude" and "latitude" really are."""
IGNORE = "ignore"
LONGITUDES = ("lon", "lng", "long", "longitude")
# Where a file has several names for one role, the first in this order has it.
NAMES: Mapping[str, Sequence[str]] = {
    "x": ("x", "posx", "easting", "east", *LONGITUDES),
    "y": ("y", "posy", "northing", "north", "lat", "latitude"),
    "floor": ("floor", "floorid", "storey", "level"),
    "building": ("building", "buildingid"),
    "zone": ("zone", "room"),
    "device_id": ("deviceid", "device", "phoneid"),
    "device_type": ("devicetype",),
    "site": ("site",),
    "scan_id": ("scanid", "scan"),
    "time": ("time", "timestamp", "datetime"),
    "address": (
        "mac",
        "macaddress",
        "bssid",
        "ap",
        "apid",
        "accesspoint",
        "transmitter",
        "address",
    ),
    "signal": ("rssi", "rss", "rssidbm", "dbm", "signal", "signalstrength", "signaldbm", "level"),
    "radio": ("radio", "technology", "kind", "type"),
    "ssid": ("ssid",),
    "age_ms": ("agems",),
}
LONG_ROLES = ("address", "signal", "radio", "ssid", "age_ms")
KNOWN_NAMES = frozenset(name for names in NAMES.values() for name in names)
_AXIS_WITH_UNIT = re.compile(f"((?:pos)?[xy]|(?:east|north)(?:ing)?){UNIT_SUFFIX}")
_MEASURES = re.compile(
    r"(height|alt|altitude|elevation|depth|z|posz|user|userid|id|index|unnamed\d*|spaceid"
    r"|relativeposition|heading|bearing|azimuth|yaw|pitch|roll|temp|temperature|pressure|noise"
    r"|snr|txpower|(acc|accel|gyro|mag|magnetic)[xyz]?)(m|cm|ft|c|deg|dbm)?"
)


def plain(name: str) -> str:
    """A header without its case, spacing, punctuation, or unit."""
    name = re.sub(r"[(\[].*|[\W_]", "", name.lower())
    return axis[1] if (axis := _AXIS_WITH_UNIT.fullmatch(name)) else name


def column_names(options: Sequence[str] | None) -> ColumnNames:
    pairs = [
        (role.strip(), name) for role, _, name in (one.partition("=") for one in options or ())
    ]
    for role, name in pairs:
        if not name or role not in {*NAMES, IGNORE}:
            roles = ", ".join([*NAMES, IGNORE])
            raise InputError(f"--column takes ROLE=HEADER, where ROLE is one of {roles}.")
    return pairs


@dataclass(frozen=True)
class ColumnRoles:
    roles: dict[str, int]
    unused: list[int]
    """Those whose names say that they are no access point."""
    others: list[int]
    crs: str | None
    unit: Unit | None

    @classmethod
    def of(cls, header: Sequence[str], named: ColumnNames, path: Path) -> Self:
        names = [plain(name) for name in header]
        given = [(role, at) for role, wanted in named for at in _called(wanted, header)]
        roles = {role: at for role, at in given if role != IGNORE}
        taken = {at for _, at in given}
        for role, choices in NAMES.items():
            free = [at for name in choices for at in _all(name, names) if at not in taken]
            if free and role not in roles:
                if len(free) > 1 and names[free[0]] == names[free[1]]:
                    raise InputError(f"{path} has more than one column called {header[free[0]]}.")
                roles[role] = free[0]
                taken.add(free[0])
        if not {"address", "signal"} <= roles.keys():
            # In a wide table, an access point may be called anything.
            taken -= {roles.pop(role) for role in LONG_ROLES if role in roles}
        for role, wanted in named:
            # One of several files may have the usual header for what another calls otherwise.
            if role not in {*roles, IGNORE}:
                raise InputError(f"{path} has no column called {wanted!r} to be the {role}.")

        not_signals = KNOWN_NAMES - {name for role in LONG_ROLES for name in NAMES[role]}
        rest = [at for at in range(len(header)) if at not in roles.values()]
        is_unused = [
            "address" in roles
            or at in taken
            or names[at] in not_signals
            or bool(_MEASURES.fullmatch(names[at]))
            for at in rest
        ]
        crs, unit = None, None
        if {"x", "y"} <= roles.keys():
            unit = unit_in(header[roles["x"]], header[roles["y"]], path)
        if "x" in roles and names[roles["x"]] in LONGITUDES and not unit:
            crs = UJI_CRS if {"wap001", "buildingid", "phoneid"} <= set(names) else DEGREES
        return cls(
            roles,
            [at for at, unused in zip(rest, is_unused, strict=True) if unused],
            [at for at, unused in zip(rest, is_unused, strict=True) if not unused],
            crs,
            unit,
        )

    @property
    def is_long(self) -> bool:
        """It has a row for each reading, not for each scan."""
        return "address" in self.roles


def _called(wanted: str, header: Sequence[str]) -> list[int]:
    return _all(wanted.strip().casefold(), [name.casefold() for name in header])


def _all(name: str, names: Sequence[str]) -> list[int]:
    return [at for at, other in enumerate(names) if other == name]
