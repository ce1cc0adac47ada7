"""Wayfix's own form, loosely written: readings as lists, signals as text, and blank fields."""

import math
from collections.abc import Iterable
from typing import Any

Fields = dict[str, Any]
ADDRESS_KEYS = ("macAddress", "mac_address", "mac", "bssid")
SIGNAL_KEYS = ("signalStrength", "signal_strength", "rssi", "signal")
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
            fields[radio] = {name: _without_unit(signal) for name, signal in signals.items()}
    if fields.get("wifi", {}) is None and fields.get("ble") is not None:
        del fields["wifi"]
    return fields


def _first(reading: Fields, keys: Iterable[str]) -> object:
    return next((reading[key] for key in keys if key in reading), None)


def _age_ms(reading: Fields) -> float | None:
    age = reading.get("age")
    return max(age, 0) if isinstance(age, int | float) else None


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
