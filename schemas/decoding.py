"""From a record's bytes to its scans or sightings, or to the reasons why it has none."""

import codecs
import re
from collections.abc import Callable, Mapping
from typing import TypeVar, cast

from pydantic import ValidationError
from pydantic_core import to_json

from schemas.dead_letter import Invalid, InvalidReason, Skipped
from schemas.duplicates import has_no_duplicate_readings, parsed, parsed_simply
from schemas.forms.loose import fields_meant_by, tidied
from schemas.forms.readings import Fields, FormError, TooLargeError
from schemas.forms.scans import in_own_form
from schemas.scan import MAX_RECORD_BYTES, READING_FIELDS, LabelledScan, Scan
from schemas.sighting import LabelledSighting, Sighting
from schemas.vocabulary import READINGS

ScanT = TypeVar("ScanT", bound=Scan)
Decoded = list[ScanT | Sighting | Invalid | Skipped]
"""Never empty. Most records hold one scan, and some systems put several in one."""

MAX_FIELD_LENGTH = 80
"""Characters of a field's path in a message. The path may hold a key of any length."""
MAX_NESTING = 200
"""Levels: the limit of pydantic's JSON parser."""
MAX_CONTAINERS = 10_000
"""Objects and arrays in a record. Each costs far more to read than its two bytes suggest."""
USUAL_SIGHTING_BYTES = 320
"""A longer record is not searched for `receiver` before it is parsed, which would slow scans."""
_LISTED_WIFI = re.compile(rb'"wifi": ?\[')
_SIGHTING_OF = {
    Scan: Sighting.__pydantic_validator__,
    LabelledScan: LabelledSighting.__pydantic_validator__,
}


def decode(
    value: bytes | None,
    kind: type[ScanT],
    key: bytes | None = None,
    record_id: object = None,
    device_id: str | None = None,
) -> Decoded[ScanT]:
    """Of several scans, those with no id get `record_id` and their number.

    `key` names the device only for a form that has no place for one, and `device_id` for any scan
    that names none. A sighting must have a label if `kind` must.
    """
    if value is None or (len(value) > MAX_CONTAINERS and _limit_passed(value)):
        return [_unread(value)]
    value = value.removeprefix(codecs.BOM_UTF8)
    named = _with_device(value, device_id) if device_id else value
    may_be_sighting = len(named) <= USUAL_SIGHTING_BYTES and named.find(b'"receiver"') > 0
    if may_be_sighting and (sighting := _plain_sighting(_SIGHTING_OF[kind].validate_json, named)):
        return [sighting]
    # Readings in a list would only fail the pass below, after it had parsed them all.
    if value.find(b"[") > 0 and _LISTED_WIFI.search(value) and (fields := parsed_simply(value)):
        return _from_any_form(fields, kind, key, record_id, device_id)
    # Nearly every record is in Wayfix's own form, which pydantic parses and checks in one pass.
    try:
        scan: ScanT = kind.__pydantic_validator__.validate_json(named, extra="allow")
    except ValidationError as error:
        if (why := invalid_from(error)).reason is not InvalidReason.SCHEMA:
            # A place in the text must be given as it was sent.
            is_moved = named is not value and why.reason is InvalidReason.DECODE
            return decode(value, kind) if is_moved else [why]
    else:
        # An unknown field may be another name for the device, which the slower way finds.
        is_plain = not scan.__pydantic_extra__ or (named is value and _take_up_synonyms(scan))
        if is_plain and has_no_duplicate_readings(scan, named):
            return [scan]
    return _from_any_form(parsed(value), kind, key, record_id, device_id)


def from_fields(
    fields: object, kind: type[ScanT], key: bytes | None = None, record_id: object = None
) -> Decoded[ScanT]:
    """The same from parsed JSON."""
    may_be_sighting = type(fields) is dict and "receiver" in fields
    if may_be_sighting and (
        sighting := _plain_sighting(_SIGHTING_OF[kind].validate_python, fields)
    ):
        return [sighting]
    try:
        scan: ScanT = kind.__pydantic_validator__.validate_python(fields, extra="allow")
    except ValidationError:
        return _from_any_form(fields, kind, key, record_id)
    if not scan.__pydantic_extra__ or _take_up_synonyms(scan):
        return [scan]
    return _from_any_form(fields, kind, key, record_id)


def _from_any_form(
    fields: object,
    kind: type[ScanT],
    key: bytes | None,
    record_id: object,
    device_id: str | None = None,
) -> Decoded[ScanT]:
    if not isinstance(fields, Mapping):
        return [Invalid(reason=InvalidReason.SCHEMA, detail="a scan must be a JSON object")]
    try:
        scans = in_own_form({**fields}, key.decode(errors="backslashreplace") if key else None)
    except FormError as error:
        return [_invalid_form(error)]
    if isinstance(scans, Skipped):
        return [scans]
    if len(scans) > 1 and record_id is not None:
        for number, scan in enumerate(scans, 1):
            scan["scan_id"] = scan.get("scan_id") or f"{record_id}:{number}"
    return [_checked(scan, kind, device_id) for scan in scans]


def _plain_sighting(validate: Callable[..., Sighting], record: object) -> Sighting | None:
    """None unless it is a sighting whatever its unknown fields mean."""
    try:
        sighting = validate(record, extra="allow")
    except ValidationError:
        return None
    if unknown := sighting.__pydantic_extra__:
        # Readings, in any form, come in an object or an array.
        nested = (name for name, field in unknown.items() if isinstance(field, Mapping | list))
        if any(name != "label" for name in nested) or fields_meant_by(unknown):
            return None
    return sighting


def _with_device(value: bytes, device_id: str) -> bytes:
    if not value.startswith(b'{"') or b'"device_id"' in value:
        return value
    return b'{"device_id":%s,%s' % (to_json(device_id), value[1:])


def _unread(value: bytes | None) -> Invalid:
    if value is None:
        return Invalid(reason=InvalidReason.DECODE, detail="the record is null")
    detail = f"the record is over the limit of {_limit_passed(value)}"
    return Invalid(reason=InvalidReason.TOO_LARGE, detail=detail)


def _limit_passed(value: bytes) -> str | None:
    if len(value) > MAX_RECORD_BYTES:
        return f"{MAX_RECORD_BYTES // 1024} KiB"
    # Deleting a rare byte is ten times quicker than counting it.
    if len(value) - len(value.replace(b"{", b"").replace(b"[", b"")) > MAX_CONTAINERS:
        return f"{MAX_CONTAINERS:,} objects and arrays, or of {MAX_NESTING} levels"
    return None


def _take_up_synonyms(scan: Scan) -> bool:
    """False if it has readings under another name, which must be checked with the rest."""
    if not (meant := fields_meant_by(scan.__pydantic_extra__ or {})):
        return True
    for field, value in meant.items():
        if getattr(scan, field) is None:
            setattr(scan, field, value)
    return meant.keys().isdisjoint(READINGS)


def _checked(given: Fields, kind: type[ScanT], device_id: str | None) -> ScanT | Sighting | Invalid:
    try:
        fields = tidied(given)
        if device_id and fields.get("device_id") in (None, ""):
            fields["device_id"] = device_id
        is_scan = any(fields.get(name) is not None for name in READING_FIELDS)
        if is_scan or given.keys().isdisjoint(("receiver", "rssi")):
            return kind.model_validate(fields)
        blank = {"rssi": None} if "rssi" in given else {}
        return cast("Sighting", _SIGHTING_OF[kind].validate_python(blank | fields))
    except FormError as error:
        return _invalid_form(error)
    except ValidationError as error:
        return invalid_from(error)


def _invalid_form(error: FormError) -> Invalid:
    reason = InvalidReason.TOO_LARGE if isinstance(error, TooLargeError) else InvalidReason.SCHEMA
    return Invalid(reason=reason, detail=str(error))


def invalid_from(error: ValidationError) -> Invalid:
    """The first thing wrong with an input, without quoting its values."""
    errors = error.errors(include_url=False, include_input=False)
    first, path = errors[0], errors[0]["loc"]
    if path[:1] == ("time",):  # It failed as a number and then as a date, which says more.
        first, path = errors[1], path[:1]
    message = first["msg"].removeprefix("Value error, ")
    if first["type"] == "json_invalid":
        if "recursion limit" in message:
            detail = f"the record is nested over the limit of {MAX_NESTING} levels"
            return Invalid(reason=InvalidReason.TOO_LARGE, detail=detail)
        return Invalid(reason=InvalidReason.DECODE, detail=message)
    field = ".".join(map(str, path))[:MAX_FIELD_LENGTH]
    too_long = first["type"] in {"too_long", "string_too_long"}
    return Invalid(
        reason=InvalidReason.TOO_LARGE if too_long else InvalidReason.SCHEMA,
        detail=f"{field}: {message}" if field else message,
    )
