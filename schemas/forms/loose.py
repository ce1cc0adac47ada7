"""Wayfix's own form, loosely written: readings as lists, signals as text, and blank fields."""

import math
from collections.abc import Iterable
from typing import Any

from schemas.scan import BEACON_PREFIX, MAX_AGE_MS

Fields = dict[str, Any]
ADDRESS_KEYS = ("macAddress", "mac_address", "mac", "bssid")
SIGNAL_KEYS = ("signalStrength", "signal_strength", "rssi", "signal")
AGE_KEYS = ("age_ms", "age")
STALE_MS = 30_000
"""A reading this much older than its scan's freshest was heard somewhere else."""


def strongest_wins(pairs: Iterable[tuple[str, Any]]) -> Fields:
    """As dict(), but of the signals given for one name it keeps the strongest, not the last."""
    fields: Fields = {}
    for name, value in pairs:
        if name not in fields or _dbm(value) >= _dbm(fields[name]):
            fields[name] = value
    return fields


def tidied(fields: Fields) -> Fields:
    """What is not understood stays as it is, for the scan's own checks to name."""
    fields = {name: value for name, value in fields.items() if value != "" or name == "device_id"}
    listed = {
        radio: [one for one in readings if not str(one.get("ssid")).lower().endswith("_nomap")]
        for radio in ("wifi", "ble")
        if isinstance(readings := fields.get(radio), list)
        and all(isinstance(one, dict) for one in readings)
    }
    if listed:
        fields = _from_lists(listed, fields)
    for radio in "wifi", "ble":
        if isinstance(signals := fields.get(radio), dict):
            fields[radio] = {name: _without_unit(signal) for name, signal in signals.items()}
    if fields.get("wifi", {}) is None and fields.get("ble") is not None:
        del fields["wifi"]
    return fields


def _from_lists(listed: dict[str, list[Fields]], fields: Fields) -> Fields:
    ages = {radio: [*map(_age_ms, readings)] for radio, readings in listed.items()}
    freshest = min((age for part in ages.values() for age in part if age is not None), default=None)
    signals: dict[str, Fields] = {radio: {} for radio in listed}
    kept_ages: dict[str, float] = {}
    for radio, readings in listed.items():
        kept, prefix = signals[radio], BEACON_PREFIX * (radio == "ble")
        for reading, given in zip(readings, ages[radio], strict=True):
            name, signal = str(_first(reading, ADDRESS_KEYS) or ""), _first(reading, SIGNAL_KEYS)
            age = (freshest or 0) if given is None else given
            if age <= (freshest or 0) + STALE_MS and (
                name not in kept
                or _rank(signal, age) >= _rank(kept[name], kept_ages[prefix + name])
            ):
                kept[name], kept_ages[prefix + name] = signal, age
    if freshest is None:
        return fields | signals
    # Geolocate's `age` counts back from the request, so it also says when the scan was taken.
    is_from_request = any("age" in one for readings in listed.values() for one in readings)
    own_age = {"age_ms": freshest} if is_from_request and freshest else {}
    if freshest + STALE_MS > MAX_AGE_MS:  # These are times of some kind, and no ages.
        return own_age | fields | signals
    return own_age | fields | signals | {"reading_ages_ms": kept_ages}


def _rank(signal: object, age_ms: float) -> tuple[bool, float, float]:
    """Of one address's readings, the freshest is kept, and of those the strongest."""
    return (dbm := _dbm(signal)) > -math.inf, -age_ms, dbm


def _first(reading: Fields, keys: Iterable[str]) -> object:
    for key in keys:
        if key in reading:
            return reading[key]
    return None


def _age_ms(reading: Fields) -> float | None:
    """None for what is no age. A scan is still worth locating without it."""
    if (age := _first(reading, AGE_KEYS)) is None:
        return None
    try:
        age_ms = float(age)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return None
    return None if math.isnan(age_ms) else max(age_ms, 0)


def _without_unit(signal: object) -> object:
    if isinstance(signal, str):
        return signal.replace("\N{MINUS SIGN}", "-").lower().strip().removesuffix("dbm") or None
    return signal


def _dbm(signal: object) -> float:
    """Minus infinity for what is no reading."""
    try:
        dbm = float(_without_unit(signal))  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return -math.inf
    return dbm if dbm < 0 else -math.inf
