"""From a record's bytes to a scan, and the defaults that a scan takes from its record."""

import codecs
import json
import math
from collections.abc import Mapping
from typing import TypeVar

from pydantic import ValidationError

from schemas.dead_letter import Invalid, InvalidReason, Skipped
from schemas.forms.scans import in_own_form, strongest_wins
from schemas.scan import MAX_NAME_LENGTH, MAX_RECORD_BYTES, Scan

ScanT = TypeVar("ScanT", bound=Scan)

MAX_FIELD_LENGTH = 80
MAX_NESTING = 200
"""The limit of pydantic's JSON parser."""


def decode(
    value: bytes | None, kind: type[ScanT], key: bytes | None = None
) -> ScanT | Invalid | Skipped:
    if value is None:
        return Invalid(reason=InvalidReason.DECODE, detail="the record is null")
    if len(value) > MAX_RECORD_BYTES:
        detail = f"the record is over the limit of {MAX_RECORD_BYTES // 1024} KiB"
        return Invalid(reason=InvalidReason.TOO_LARGE, detail=detail)
    value = value.removeprefix(codecs.BOM_UTF8)
    try:
        scan: ScanT = kind.__pydantic_validator__.validate_json(value)
    except ValidationError as error:
        if (why := refusal(error)).reason is not InvalidReason.SCHEMA:
            return why
    else:
        # A parser keeps only the last of a repeated key, and then the commas do not add up.
        readings = len(scan.wifi)
        commas = readings + len(scan.__pydantic_fields_set__) - 2
        if (readings and value.count(b",") == commas) or _repeats_nothing(scan, value):
            return scan
    fields = json.loads(value, object_pairs_hook=strongest_wins, parse_int=_integer)
    return from_fields(fields, kind, key)


def from_fields(
    fields: object, kind: type[ScanT], key: bytes | None = None
) -> ScanT | Invalid | Skipped:
    """A scan from parsed JSON, in any form that Wayfix knows."""
    if isinstance(fields, dict):
        fields = in_own_form(fields, key.decode(errors="backslashreplace") if key else None)
        if isinstance(fields, Skipped):
            return fields
    elif not isinstance(fields, Mapping):
        return Invalid(reason=InvalidReason.SCHEMA, detail="a scan must be a JSON object")
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        return refusal(error)


def _repeats_nothing(scan: Scan, value: bytes) -> bool:
    for field, signals in (b'"wifi"', scan.wifi), (b'"ble"', scan.ble):
        start = value.find(b"{", value.find(field)) if signals else 0
        if signals and value.count(b",", start, value.find(b"}", start)) + 1 != len(signals):
            return False
    return True


def _integer(digits: str) -> float:
    return int(digits) if len(digits) <= MAX_NAME_LENGTH else math.inf


def refusal(error: ValidationError) -> Invalid:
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


def derived_scan_id(topic: str, partition: int, offset: int) -> str:
    # A topic's name may be 249 characters long, and the id must stay a valid one.
    return f"{topic[:200]}:{partition}:{offset}"
