"""What the names of things mean, whether they are a table's headers or a JSON object's keys."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple, TypeVar

T = TypeVar("T")

LONGITUDES = ("lon", "lng", "long", "longitude", "currentlongitude")
LATITUDES = ("lat", "latitude", "currentlatitude")
RECEIVERS = (
    *("receiver", "receiverid", "receivermac", "receivername", "receiveraddress"),
    *("gateway", "gatewayid", "gatewaymac", "gatewayname", "gw", "gwid", "gwmac"),
    *("reader", "readerid", "sniffer", "snifferid"),
)
"""A `sensor` or a `scanner` is as often the device that moves, so neither is among them."""
# Where there are several names for one role, the first in this order has it.
NAMES: Mapping[str, Sequence[str]] = {
    "x": ("x", "posx", "labelx", "easting", "east", *LONGITUDES),
    "y": ("y", "posy", "labely", "northing", "north", *LATITUDES),
    "floor": ("floor", "floorid", "labelfloor", "floornumber", "floorno", "storey", "level"),
    "building": ("building", "buildingid", "labelbuilding"),
    "zone": ("zone", "labelzone", "room"),
    "device_id": ("deviceid", "device", "phoneid"),
    "device_type": ("devicetype",),
    "site": ("site",),
    "scan_id": ("scanid",),
    "time": ("time", "timestamp", "datetime", "timestampms", "ts", "firstseen"),
    "address": (
        *("macaddress", "mac", "bssid", "macaddr", "apmac", "beaconid"),
        *("ap", "apid", "accesspoint", "transmitter", "address", "addr"),
        *("anchor", "anchorid", "anchormac", "anchorname"),
    ),
    "signal": (
        *("signalstrength", "rssi", "rss", "rssidbm", "signaldbm", "dbm"),
        *("signallevel", "signal", "strength", "level"),
    ),
    "radio": ("radio", "radiotype", "technology", "kind", "type"),
    "ssid": ("ssid", "essid"),
    "age_ms": ("agems",),
    "receiver": RECEIVERS,
    "range": ("range", "distance", "dist", "rtt", "rttrange", "rttdistance", "measureddistance"),
}
READINGS: Mapping[str, Sequence[str]] = {
    "wifi": ("wifi", "wlan", "accesspoints", "aps", "networks"),
    "ble": ("ble", "bluetooth", "beacons"),
}
"""The keys under which a scan may have each radio's readings."""
OTHER_RADIOS = "cells?|cellular|gsm|gprs|umts|w?cdma|hspa|lte|nr|nbiot"
SENSORS = (
    "acc|acce|accel|accelerometer|acceleration|gravity|gyro|gyroscope"
    "|mag|magn|magnet|magnetic|magnetometer|geomag|geomagnetic"
)
MAX_MEANINGFUL_LENGTH = 64
"""A longer name means nothing, so that what is remembered of names stays small."""
REMEMBERED_NAMES = 4096
"""Far more than all of a site's devices use."""

_WORDS = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|\d+")
_NOT_LETTERS = re.compile(r"[(\[].*|[\W_]")


class Radio(StrEnum):
    WIFI = "wifi"
    BLE = "ble"
    OTHER = "other"
    """A mobile network's, or a sensor that is no radio. Its readings are left out."""


# The first that matches a name's words decides, so "WiFi beacons" are WiFi.
_RADIO_WORDS = (
    (
        Radio.BLE,
        re.compile(r"\b(ble|blue ?tooth|bt\b|btle\b|br edr|i ?beacon|altbeacon|eddystone)"),
    ),
    (Radio.WIFI, re.compile(r"\b(wi ?fi|wlan)")),
    (Radio.BLE, re.compile("beacon")),
    (Radio.OTHER, re.compile(rf"\b({OTHER_RADIOS}|{SENSORS})\b|^[34] g$")),
)
_RADIO_IN_KEY = re.compile(r"^(wifi|wlan|ble|bluetooth|beacon|ap)(?=.)")


class _Meanings(dict[str, T | None]):
    """Remembers what it has worked out, since devices send the same few names again and again."""

    def __init__(self, meaning: Callable[[str], T | None]) -> None:
        self._meaning = meaning

    def __missing__(self, name: object) -> T | None:
        if not isinstance(name, str) or len(name) > MAX_MEANINGFUL_LENGTH:
            return None
        if len(self) >= REMEMBERED_NAMES:
            self.clear()
        meaning = self[name] = self._meaning(name)
        return meaning


def words(name: str) -> list[str]:
    """Whether they are set apart by punctuation or by case, as in `bleBeaconIds`."""
    return [word.lower() for word in _WORDS.findall(name)]


def plain(name: str) -> str:
    """Without its case, spacing and punctuation, and without what it has in brackets."""
    return _NOT_LETTERS.sub("", name.lower())


plain_key = _Meanings(plain).__getitem__


class Roles:
    """Finds which keys of a JSON object have some roles."""

    def __init__(self, names: Mapping[str, Sequence[str]]) -> None:
        ranked = {name: (rank, role) for role in names for rank, name in enumerate(names[role])}
        self._ranked = _Meanings(lambda key: ranked.get(plain(key)))

    def among(self, keys: Iterable[str]) -> dict[str, str]:
        """The key for each role that any has."""
        found: dict[str, str] = {}
        for key in keys:
            if ranked := self._ranked[key]:
                role = ranked[1]
                if role not in found or ranked < (self._ranked[found[role]] or ranked):
                    found[role] = key
        return found


def radio_named(text: object) -> Radio | None:
    """The radio that a key or a value speaks of, as "BLE Scan" does and "b/g/n" does not."""
    return _RADIOS[text] if isinstance(text, str) else None


def _radio_named(text: str) -> Radio | None:
    spaced = " ".join(words(text))
    return next((radio for radio, pattern in _RADIO_WORDS if pattern.search(spaced)), None)


_RADIOS = _Meanings(_radio_named)


class _NumberedKey(NamedTuple):
    role: str
    number: str
    radio: Radio | None


def _numbered_key(key: str) -> _NumberedKey | None:
    if not (number := re.search(r"\d+", name := plain(key))):
        return None
    name = name.replace(number[0], "", 1)
    for role in "address", "signal":
        if name in NAMES[role] or _RADIO_IN_KEY.sub("", name) in NAMES[role]:
            return _NumberedKey(role, number[0], radio_named(key))
    return None


_NUMBERED_KEYS = _Meanings(_numbered_key)


def numbered_readings(keys: Iterable[str]) -> list[tuple[str, str, Radio | None]]:
    """The address's key, the signal's and the radio, for pairs such as `mac1` and `rssi1`."""
    found = {numbered: key for key in keys if (numbered := _NUMBERED_KEYS[key])}
    return [
        (key, signal_key, radio)
        for (role, number, radio), key in found.items()
        if role == "address"
        and (
            signal_key := found.get(_NumberedKey("signal", number, radio))
            or found.get(_NumberedKey("signal", number, None))
        )
    ]
