"""Wayfix's own form, loosely written: other names for fields, listed readings and blank values."""

from contextlib import suppress
from itertools import repeat
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from schemas.forms.ranges import listed_ranges, tidy_range
from schemas.forms.readings import (
    Fields,
    FormError,
    as_fields,
    as_name,
    is_dbm,
    listed,
    strongest_wins,
    tidy_signal,
    unreadable,
)
from schemas.scan import READING_FIELDS, Scan
from schemas.vocabulary import NAMES, READINGS, RECEIVERS, Radio, Roles

_FIELD_NAMES = {field: NAMES[field] for field in Scan.model_fields if field in NAMES} | {**READINGS}
_FIELDS = Roles(_FIELD_NAMES)
_CHECKS: dict[str, TypeAdapter[Any]] = {
    name: TypeAdapter(
        field.rebuild_annotation(),
        config=ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True),
    )
    for name, field in Scan.model_fields.items()
    if name in _FIELD_NAMES
}
_RADIOS = Radio.WIFI, Radio.BLE
_RECEIVER_ROLES = Roles(
    {"receiver": (*RECEIVERS, *NAMES["address"], "name", "id"), "signal": NAMES["signal"]}
)


def fields_meant_by(unknown: Fields) -> Fields:
    """The scan's fields that some unknown ones stand for, as `timestamp` does for `time`.

    One that cannot be what its name says stays unknown, and gets no scan refused.
    """
    meant = {}
    for field, key in _FIELDS.among(unknown).items():
        value = unknown[key]
        with suppress(FormError, ValidationError):
            if field not in READINGS:
                is_given = value or (value == 0 and field.endswith("_id"))
                meant[field] = _CHECKS[field].validate_python(value if is_given else None)
            elif _are_readings(field, value):
                meant[field] = value
    return meant


def tidied(fields: Fields) -> Fields:
    """What is not understood stays as it is, for the scan's own checks to name."""
    fields = {
        name: value
        for name, value in fields.items()
        if not (isinstance(value, str) and not value) or name == "device_id"
    }
    unknown = {name: value for name, value in fields.items() if name not in _FIELD_NAMES}
    for field, value in fields_meant_by(unknown).items():
        if fields.get(field) in (None, {}, []):
            fields[field] = value
    if "rssi" in fields:
        fields["rssi"] = tidy_signal(fields["rssi"])
    return with_signals(fields)


def _are_readings(radio: str, value: object) -> bool:
    signals = with_signals({radio: value}).get(radio)
    checked = _CHECKS[radio].validate_python(signals)
    return checked is not None and (not checked or any(map(is_dbm, checked.values())))


def with_signals(fields: Fields) -> Fields:
    """With each kind of reading by its source's name: signals in dBm, and ranges in metres."""
    lists = {
        radio: entries for radio in _RADIOS if (entries := _entries(fields.get(radio))) is not None
    }
    if lists:
        found = as_fields([one for radio in lists for one in listed(lists[radio], radio)])
        signals = {radio.value: found.pop(radio, {}) for radio in lists}
        fields = found | fields | signals
    for radio in _RADIOS:
        if isinstance(given := fields.get(radio), dict):
            fields[radio] = {name: tidy_signal(signal) for name, signal in given.items()}
    for field, from_list, tidy in (
        ("receivers", _listed_receivers, tidy_signal),
        ("ranges", listed_ranges, tidy_range),
    ):
        if (given := fields.get(field)) is None:
            continue
        if (entries := _entries(given)) is not None:
            given = from_list(entries)
        if isinstance(given, dict):
            fields[field] = {name: tidy(reading) for name, reading in given.items()}
        elif any(map(fields.get, _RADIOS)):  # The sender's own field, which is ignored.
            del fields[field]
    if fields.get("wifi", {}) is None and any(
        fields.get(one) is not None for one in READING_FIELDS
    ):
        del fields["wifi"]
    return fields


def _listed_receivers(entries: list[Fields]) -> Fields:
    signals = []
    for entry in filter(None, entries):
        keys = _RECEIVER_ROLES.among(entry)
        if "receiver" not in keys or "signal" not in keys:
            raise unreadable("receivers: a reading has no receiver or no signal", entry)
        signals.append((as_name(entry[keys["receiver"]]), entry[keys["signal"]]))
    return strongest_wins(signals)


def _entries(readings: object) -> list[Fields] | None:
    """Each reading as an object, if they are a list of objects, or objects by address."""
    if isinstance(readings, list) and all(map(isinstance, readings, repeat(dict))):
        return readings
    if not (isinstance(readings, dict) and readings):
        return None
    is_by_address = all(isinstance(one, dict) for one in readings.values())
    return [{"address": name} | one for name, one in readings.items()] if is_by_address else None
