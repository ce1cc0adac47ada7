"""Other systems' scans, and loosely written ones, recognised by shape and put in Wayfix's form."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from schemas.dead_letter import Skipped

Fields = dict[str, Any]

ADDRESS_KEYS = ("macAddress", "mac_address", "mac", "bssid")
SIGNAL_KEYS = ("signalStrength", "signal_strength", "rssi", "signal")
STALE_MS = 30_000
"""A reading this much older than its scan's freshest was heard somewhere else."""

_BEACONS = re.compile(r"(?<![a-z])ble|bluetooth|beacon", re.IGNORECASE)
_ADDRESS = re.compile(r"(?:[0-9a-f]{2}[:-]?){6}", re.IGNORECASE)


def in_own_form(fields: Fields, key: str | None) -> Fields | Skipped:
    """`key` is the record's, and names the device for a form that has no place for its id."""
    if not fields.keys() & {"wifi", "ble"}:
        if isinstance(device := fields.get("deviceInfo"), dict) and "devEui" in device:
            if not (radios := _radios_in(fields.get("object"))):
                return Skipped(detail="a ChirpStack event with no WiFi or Bluetooth readings")
            fields = fields | _from_chirpstack(fields, device) | radios
        elif fields.keys() & {"wifiAccessPoints", "bluetoothBeacons"}:
            fields = ({"device_id": key} if key else {}) | fields
            fields["wifi"] = fields.get("wifiAccessPoints") or []
            fields["ble"] = fields.get("bluetoothBeacons")
        elif isinstance(fields.get("s"), dict):
            fields = fields | _from_find3(fields)
    return _tidied(fields)


def strongest_wins(pairs: Iterable[tuple[str, Any]]) -> Fields:
    """As dict(), but of the signals given for one name it keeps the strongest, not the last."""
    fields: Fields = {}
    for name, value in pairs:
        if name not in fields or _dbm(value) >= _dbm(fields[name]):
            fields[name] = value
    return fields


def _from_find3(fields: Fields) -> Fields:
    own = {
        "device_id": fields.get("d"),
        "site": fields.get("f") or None,
        "time": fields.get("t"),
        "wifi": fields["s"].get("wifi") or {},
        "ble": fields["s"].get("bluetooth"),
    }
    if fields.get("l") and isinstance(label := fields.get("label"), dict):
        own["label"] = {"zone": fields["l"]} | label
    return own


def _from_chirpstack(fields: Fields, device: Fields) -> Fields:
    tags = device.get("tags")
    return {
        "device_id": device["devEui"],
        "device_type": device.get("deviceProfileName"),
        "scan_id": fields.get("deduplicationId") or None,
        "site": (tags.get("site") or None) if isinstance(tags, dict) else None,
    }


def _radios_in(decoded: object) -> dict[str, list[Fields]]:
    """Readings anywhere in a codec's output, since each operator names its keys."""
    radios: dict[str, list[Fields]] = {}
    for radio, reading in _readings_in(decoded, "wifi"):
        radios.setdefault(radio, []).append(reading)
    return radios


def _readings_in(part: object, radio: str) -> Iterator[tuple[str, Fields]]:
    if isinstance(part, list):
        for item in part:
            if isinstance(item, dict) and item.keys() & ADDRESS_KEYS:
                yield radio, item
            else:
                yield from _readings_in(item, radio)
    elif isinstance(part, dict):
        for name, item in part.items():
            if _ADDRESS.fullmatch(str(name)) and not isinstance(item, dict | list):
                yield radio, {"mac": name, "rssi": item}
            else:
                yield from _readings_in(item, "ble" if _BEACONS.search(str(name)) else radio)


def _tidied(fields: Fields) -> Fields:
    """What is not understood stays as it is, for the scan's own checks to name."""
    fields = {name: value for name, value in fields.items() if value != "" or name == "device_id"}
    listed = {
        radio: [one for one in readings if not str(one.get("ssid")).lower().endswith("_nomap")]
        for radio in ("wifi", "ble")
        if isinstance(readings := fields.get(radio), list)
        and all(isinstance(one, dict) for one in readings)
    }
    ages = [age for part in listed.values() for one in part if (age := _age_ms(one)) is not None]
    if (freshest := min(ages, default=0)) and "age_ms" not in fields:
        fields["age_ms"] = freshest
    for radio, readings in listed.items():
        fields[radio] = strongest_wins(
            (str(_first(one, ADDRESS_KEYS) or ""), _first(one, SIGNAL_KEYS))
            for one in readings
            if (_age_ms(one) or 0) <= freshest + STALE_MS
        )
    for radio in "wifi", "ble":
        if isinstance(signals := fields.get(radio), dict):
            fields[radio] = {name: _plain(signal) for name, signal in signals.items()}
    if fields.get("wifi", {}) is None and fields.get("ble") is not None:
        del fields["wifi"]
    return fields


def _first(reading: Fields, keys: Iterable[str]) -> object:
    return next((reading[key] for key in keys if key in reading), None)


def _age_ms(reading: Fields) -> float | None:
    age = reading.get("age")
    return max(age, 0) if isinstance(age, int | float) else None


def _plain(signal: object) -> object:
    if isinstance(signal, str):
        return signal.replace("\N{MINUS SIGN}", "-").lower().strip().removesuffix("dbm") or None
    return signal


def _dbm(signal: object) -> float:
    """Minus infinity for what is no reading."""
    try:
        dbm = float(_plain(signal))  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return -math.inf
    return dbm if dbm < 0 else -math.inf
