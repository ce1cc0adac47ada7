"""Readings as devices write them: in lists, under many keys, and with signals as text."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from schemas.scan import BEACON_PREFIX, MAX_AGE_MS
from schemas.vocabulary import NAMES, Radio, Roles, radio_named

Fields = dict[str, Any]

BLANKS = frozenset(
    {"", "-", "--", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "-inf", "-infinity"}
    | {"unknown", "unavailable"}
)
"""The words that stand where a signal was not heard."""
READING_ROLES = Roles(
    {
        **{role: NAMES[role] for role in ("address", "signal", "radio", "ssid", "time")},
        "age_ms": (*NAMES["age_ms"], "age"),
    }
)
STALE_MS = 30_000
"""A reading this much older than its scan's freshest was heard somewhere else."""
KEYS_SHOWN = 8
"""In a refusal, each cut to `KEY_LENGTH_SHOWN` characters."""
KEY_LENGTH_SHOWN = 24


class FormError(ValueError):
    """A record has a known form, and something in it cannot be read."""


class TooLargeError(FormError):
    pass


@dataclass(slots=True)
class Reading:
    radio: Radio
    address: str
    signal: object
    age_ms: float | None = None
    is_age_from_request: bool = False
    """Geolocate's `age` counts back from the request, so it also says when the scan was taken."""


def strongest_wins(pairs: Sequence[tuple[str, Any]]) -> Fields:
    """As dict(), but of the signals given for one name it keeps the strongest, not the last."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        fields.clear()
        for name, value in pairs:
            if name not in fields or dbm_of(value) >= dbm_of(fields[name]):
                fields[name] = value
    return fields


def strongest_by(key: str, entries: Iterable[Fields]) -> Fields:
    """Each entry's `rssi`, by the name that it has under `key`."""
    return strongest_wins([(str(one[key]), one.get("rssi")) for one in entries if one.get(key)])


def tidy_signal(signal: object) -> object:
    """Without its unit, or None for what says "not heard". The scan's checks name anything else."""
    if isinstance(signal, str):
        text = signal.replace("\N{MINUS SIGN}", "-").lower().strip().removesuffix("dbm").rstrip()
        return None if text in BLANKS else text.removesuffix("%")
    return None if isinstance(signal, float) and not signal > -math.inf else signal


def dbm_of(signal: object) -> float:
    """Minus infinity for what is no reading."""
    try:
        dbm = float(tidy_signal(signal))  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return -math.inf
    return dbm if dbm < 0 else -math.inf


def is_dbm(signal: object) -> bool:
    return dbm_of(signal) > -math.inf


def listed(entries: Sequence[Fields], radio: Radio) -> list[Reading]:
    """The readings of a list that is under this radio's key."""
    readings, roles = [], set[str]()
    names, keys = None, dict[str, str]()
    for entry in filter(None, entries):
        if entry.keys() != names:  # Most lists spell all their entries alike.
            names, keys = entry.keys(), READING_ROLES.among(entry)
            roles.update(keys)
            if "address" not in keys and "signal" not in keys:
                raise unreadable(f"{radio}: a reading has no address or signal", entry)
        if reading := reading_of(entry, keys, radio):
            readings.append(reading)
    for role in "address", "signal":
        if names and role not in roles:
            raise unreadable(f"{radio}: the readings have no {role}", names)
    return readings


def reading_of(entry: Fields, keys: Mapping[str, str], radio: Radio | None) -> Reading | None:
    """None for one that must not be used. `keys` says which key has each role.

    Its own `type` names its radio only if `radio` does not, since WiFi has "beacon" frames too.
    """
    own_radio = radio_named(entry[keys["radio"]]) if "radio" in keys else None
    if own_radio is Radio.OTHER or ("ssid" in keys and is_opted_out(str(entry[keys["ssid"]]))):
        return None
    radio = radio or own_radio or Radio.WIFI
    address = entry[keys["address"]] if "address" in keys else None
    signal = entry[keys["signal"]] if "signal" in keys else None
    age_key = keys.get("age_ms")
    age_ms = age_of(entry[age_key]) if age_key else None
    return Reading(radio, str(address or ""), signal, age_ms, age_key == "age")


def is_opted_out(ssid: str) -> bool:
    return ssid.lower().endswith("_nomap")


def unreadable(problem: str, keys: Iterable[object]) -> FormError:
    shown = [repr(str(key)[:KEY_LENGTH_SHOWN]) for key in keys][:KEYS_SHOWN]
    return FormError(f"{problem} under a key that Wayfix knows, only {', '.join(shown)}")


def as_fields(readings: Sequence[Reading]) -> Fields:
    """A scan's `wifi` and `ble`, and the ages that its readings give."""
    freshest = min((one.age_ms for one in readings if one.age_ms is not None), default=None)
    least_ms, ages = freshest or 0, dict[str, float]()
    fields: Fields = {}
    for radio, prefix in (Radio.WIFI, ""), (Radio.BLE, BEACON_PREFIX):
        kept: Fields = {}
        for reading in readings:
            age = least_ms if reading.age_ms is None else reading.age_ms
            if reading.radio is radio and age <= least_ms + STALE_MS:
                address, signal = reading.address, reading.signal
                if address not in kept or _rank(signal, age) >= _rank(
                    kept[address], ages[prefix + address]
                ):
                    kept[address], ages[prefix + address] = signal, age
        if kept:
            fields[radio.value] = kept
    # Any longer, they are times of some kind, and no ages.
    if freshest is not None and freshest + STALE_MS <= MAX_AGE_MS:
        fields["reading_ages_ms"] = ages
    if freshest and any(one.is_age_from_request for one in readings):
        fields["age_ms"] = freshest
    return fields


def age_of(age: object) -> float | None:
    """None for what is no age. A scan is still worth locating without it."""
    try:
        number = float(age)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return None
    return None if math.isnan(number) else max(number, 0)


def _rank(signal: object, age_ms: float) -> tuple[bool, float, float]:
    """Of one address's readings, the freshest is kept, and of those the strongest."""
    return (dbm := dbm_of(signal)) > -math.inf, -age_ms, dbm
