"""Wayfix's own form, loosely written: other names for fields, listed readings and blank values."""

from contextlib import suppress
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from schemas.forms.readings import Fields, FormError, as_fields, is_dbm, listed, tidy_signal
from schemas.scan import Scan
from schemas.vocabulary import NAMES, READINGS, Radio, Roles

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


def fields_meant_by(unknown: Fields) -> Fields:
    """The scan's fields that some unknown ones stand for, as `timestamp` does for `time`.

    One that cannot be what its name says stays unknown, and gets no scan refused.
    """
    meant = {}
    for field, key in _FIELDS.among(unknown).items():
        with suppress(FormError, ValidationError):
            if field not in READINGS:
                meant[field] = _CHECKS[field].validate_python(unknown[key] or None)
            elif _are_readings(field, unknown[key]):
                meant[field] = unknown[key]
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
    return with_signals(fields)


def _are_readings(radio: str, value: object) -> bool:
    signals = with_signals({radio: value}).get(radio)
    checked = _CHECKS[radio].validate_python(signals)
    return checked is not None and (not checked or any(map(is_dbm, checked.values())))


def with_signals(fields: Fields) -> Fields:
    """With each radio's readings as dBm by address."""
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
    if fields.get("wifi", {}) is None and fields.get("ble") is not None:
        del fields["wifi"]
    return fields


def _entries(readings: object) -> list[Fields] | None:
    """Each reading as an object, if they are a list of objects, or objects by address."""
    if isinstance(readings, list) and all(isinstance(one, dict) for one in readings):
        return readings
    if not (isinstance(readings, dict) and readings):
        return None
    is_by_address = all(isinstance(one, dict) for one in readings.values())
    return [{"address": name} | one for name, one in readings.items()] if is_by_address else None
