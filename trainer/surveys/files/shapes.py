"""What one row of a table is: a scan, a reading of a scan, or a sighting."""

from collections.abc import Collection, Sequence
from enum import StrEnum

from schemas.addresses import is_address
from schemas.vocabulary import plain
from trainer.surveys.files.signals import Column

LONG_ROLES = ("address", "signal", "radio", "ssid", "age_ms", "receiver", "range")
"""Those that a wide table does not have, since its access points may be called anything."""
TAGS = ("tag", "tagid", "tagmac", "tagname", "tagaddress", "asset", "assetid")
"""Other names for the device, beside receivers or ranges."""
FIXED_TRANSMITTERS = frozenset({"bssid", "ap", "apid", "apmac", "accesspoint"})
"""Under these, an address is no tag's."""
MOST_SIGNALS_OF_A_READING = 2
"""Columns of dBm in a row for one reading, such as its latest signal and its best."""


class RowKind(StrEnum):
    SCAN = "scan"
    READING = "reading"
    SIGHTING = "sighting"


def kind_and_roles(
    found: dict[str, int], columns: Sequence[Column], named: Collection[str]
) -> tuple[RowKind, dict[str, int]]:
    """The kind of the rows, and the roles that apply to it. The user has `named` some."""
    roles = dict(found)
    if {"receiver", "range"} & roles.keys() and _has_access_points(roles, columns):
        roles = {
            role: at
            for role, at in roles.items()
            if role in named or role not in {"receiver", "range"}
        }
    if "receiver" in roles and "receiver" not in named and not _has_fixed_receivers(roles, columns):
        del roles["receiver"]
    if roles.keys().isdisjoint({"address", "receiver"}) or roles.keys().isdisjoint(
        {"signal", "range"}
    ):
        return RowKind.SCAN, {role: at for role, at in roles.items() if role not in LONG_ROLES}
    if "device_id" not in roles and not roles.keys().isdisjoint({"receiver", "range"}):
        tags = [at for at, column in enumerate(columns) if plain(column.name) in TAGS]
        tags += [roles["address"]] if {"address", "receiver"} <= roles.keys() else []
        roles |= {"device_id": tags[0]} if tags else {}
    if "receiver" not in roles:
        return RowKind.READING, roles
    # Beside its signal, a receiver's "distance" is nearly always worked out from that signal.
    is_guess = "range" in roles and plain(columns[roles["range"]].name).startswith("dist")
    if is_guess and "signal" in roles and "range" not in named:
        del roles["range"]
    if "range" in roles or ("scan_id" in roles and "time" not in roles):
        roles["address"] = roles.pop("receiver")
        return RowKind.READING, roles
    unused = "address", "radio", "ssid", "age_ms"
    return RowKind.SIGHTING, {role: at for role, at in roles.items() if role not in unused}


def _has_access_points(roles: dict[str, int], columns: Sequence[Column]) -> bool:
    """Whether it has a column for each, whatever else it has."""
    others = [one for at, one in enumerate(columns) if at not in roles.values() and one.holds_dbm]
    return len(others) > MOST_SIGNALS_OF_A_READING or any(is_address(one.name) for one in others)


def _has_fixed_receivers(roles: dict[str, int], columns: Sequence[Column]) -> bool:
    """A phone's scans may name its gateway, or call the phone itself the receiver."""
    if "address" not in roles:
        return True
    addresses = columns[roles["address"]]
    if "ssid" in roles or plain(addresses.name) in FIXED_TRANSMITTERS:
        return False
    devices = columns[roles.get("device_id", roles["address"])]
    return len(columns[roles["receiver"]].texts) * len(devices.texts) > len(addresses.texts)
