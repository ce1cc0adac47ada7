"""Wayfix's own form, loosely written: other names for fields, listed readings and blank values."""

from collections.abc import Iterable
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from schemas.forms.readings import Fields, FormError, as_fields, is_dbm, listed, tidy_signal
from schemas.scan import Scan
from schemas.vocabulary import NAMES, READINGS, Radio, keys_by_role, plain_key

_FIELD_NAMES = {field: NAMES[field] for field in Scan.model_fields if field in NAMES} | {**READINGS}
_SYNONYMS = frozenset(name for names in _FIELD_NAMES.values() for name in names)
_CHECKS: dict[str, TypeAdapter[Any]] = {
    name: TypeAdapter(
        field.rebuild_annotation(),
        config=ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True),
    )
    for name, field in Scan.model_fields.items()
    if name in _FIELD_NAMES
}
_RADIOS = Radio.WIFI, Radio.BLE


def has_synonyms(keys: Iterable[str]) -> bool:
    """Whether any of these keys, which are none of a scan's own, stands for one that is."""
    return not _SYNONYMS.isdisjoint(map(plain_key, keys))


def tidied(fields: Fields) -> Fields:
    """What is not understood stays as it is, for the scan's own checks to name."""
    fields = {
        name: value
        for name, value in fields.items()
        if not (isinstance(value, str) and not value) or name == "device_id"
    }
    others = [name for name in fields if name not in _FIELD_NAMES]
    for field, key in keys_by_role(others, _FIELD_NAMES).items():
        if fields.get(field) is None and _can_be(field, fields[key]):
            fields[field] = fields[key]
    return _with_signals(fields)


def _can_be(field: str, value: object) -> bool:
    """An unknown field must not get a scan refused, only because its name is like a known one."""
    try:
        if field in READINGS:
            value = _with_signals({field: value}).get(field)
            if not isinstance(value, dict) or (value and not any(map(is_dbm, value.values()))):
                return False
        _CHECKS[field].validate_python(value)
    except (FormError, ValidationError):
        return False
    return True


def _with_signals(fields: Fields) -> Fields:
    """With each radio's readings as dBm by address."""
    lists = {
        radio: entries for radio in _RADIOS if (entries := _entries(fields.get(radio))) is not None
    }
    if lists:
        found = as_fields([one for radio in lists for one in listed(lists[radio], radio)])
        for radio in _RADIOS:
            given = {} if radio in lists else fields.get(radio)
            if radio in lists or radio in found:
                fields[radio.value] = found.pop(radio, {}) | (
                    given if isinstance(given, dict) else {}
                )
        fields = found | fields
    for radio in _RADIOS:
        if isinstance(signals := fields.get(radio), dict):
            fields[radio] = {name: tidy_signal(signal) for name, signal in signals.items()}
    if fields.get("wifi", {}) is None and fields.get("ble") is not None:
        del fields["wifi"]
    return fields


def _entries(readings: object) -> list[Fields] | None:
    """Each reading as an object, if they are a list of objects, or objects by address."""
    if isinstance(readings, list) and all(isinstance(one, dict) for one in readings):
        return readings
    if (
        isinstance(readings, dict)
        and readings
        and all(isinstance(one, dict) for one in readings.values())
    ):
        return [{"address": name} | one for name, one in readings.items()]
    return None
