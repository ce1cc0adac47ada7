"""The records in a request's body or an MQTT message, and the scans in those."""

import asyncio
import io
import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import NamedTuple, TypeGuard

import msgspec

from schemas import Invalid, InvalidReason, Scan, Sighting
from schemas.decoding import decode
from schemas.forms.scans import MARKS_OF_RECEIVERS, heard_by_receivers
from trainer.surveys.files.json_text import record_spans
from wayfix.api.receivers.named import NamedTags
from wayfix.api.receivers.reports import ReceiversForm, Unused, named_in

MAX_PAYLOAD_BYTES = 8 * 1024 * 1024
"""Over a thousand of a phone's longest scans."""
MAX_SCANS = 10_000
"""In one payload, counting what is no scan. It bounds the reply, and the time that others wait."""
MAX_REPORTED_SCANS = 100_000
"""Of named tags, in one record that is known to come from receivers. Its sender cannot split it."""
# A larger payload takes over about 5 ms, so it is decoded on another thread while requests go on.
SMALL_PAYLOAD_BYTES = 128 * 1024
FEW_RECORDS = 256
MOST_COMMAS = 1_000_000
"""In an array that is split at once. Each may start an item, which takes 50 bytes."""
_ARRAY, _VALUE = msgspec.json.Decoder(list[msgspec.Raw]), msgspec.json.Decoder(msgspec.Raw)
_DECODING = ThreadPoolExecutor(1, "decoding")
"""One at a time, since a payload's scans take far more memory than its bytes."""


class PayloadError(Exception):
    """Nothing in it can be used."""

    def __init__(self, reason: InvalidReason, detail: str) -> None:
        self.why = Invalid(reason=reason, detail=detail)


class PayloadItem(NamedTuple):
    number: int
    """Its record's, from 0. A record may hold several scans."""
    value: bytes
    """The record, or nothing if the scan must be written afresh."""
    scan: Scan | Sighting | Unused


def is_of_a_tag(scan: object) -> TypeGuard[Scan | Sighting]:
    """Whether it holds only what receivers heard."""
    if isinstance(scan, Scan):
        return bool(scan.receivers) and not (scan.wifi or scan.ble or scan.ranges)
    return isinstance(scan, Sighting)


def is_array(payload: bytes) -> bool:
    return _as_utf8(payload).lstrip().startswith(b"[")


async def items_in(payload: bytes, device_id: str | None, tags: NamedTags) -> list[PayloadItem]:
    """From one record, an array or JSON Lines. `device_id` is for scans that name none."""
    if len(payload) <= SMALL_PAYLOAD_BYTES:
        # Most are one scan, and finding where that ends would cost as much as decoding it.
        if payload.startswith(b"{"):
            items = _decoded([payload], device_id, tags)
            if not isinstance(items[0].scan, Invalid):
                return items
        if len(records := _records(payload)) <= FEW_RECORDS:
            return _decoded(records, device_id, tags)
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(
        _DECODING, lambda: _decoded(_records(payload), device_id, tags)
    )


async def items_reported(payload: bytes, form: ReceiversForm, tags: NamedTags) -> list[PayloadItem]:
    """From one record whose route or topic says its form. There are none if it is in another."""
    if len(payload) <= SMALL_PAYLOAD_BYTES:
        found = named_in(payload, form, tags)
    else:
        loop = asyncio.get_running_loop()
        found = await loop.run_in_executor(_DECODING, named_in, payload, form, tags)
    if found and len(found) > MAX_REPORTED_SCANS:
        raise _too_many(MAX_REPORTED_SCANS)
    return [PayloadItem(0, b"", scan) for scan in found or ()]


def _decoded(records: list[bytes], device_id: str | None, tags: NamedTags) -> list[PayloadItem]:
    items = []
    for number, value in enumerate(records):
        may_have_passers_by = any(map(value.__contains__, MARKS_OF_RECEIVERS))
        if may_have_passers_by and (found := named_in(value, heard_by_receivers, tags)):
            items += [PayloadItem(number, b"", scan) for scan in found]
        else:
            for scan in decode(value, Scan, device_id=device_id):
                is_renamed = is_of_a_tag(scan) and _give_tags_id(scan, tags)
                items.append(PayloadItem(number, b"" if is_renamed else value, scan))
        if len(items) > MAX_SCANS:
            raise _too_many(MAX_SCANS)
    return items


def _give_tags_id(scan: Scan | Sighting, tags: NamedTags) -> bool:
    """Whether that changed it."""
    if is_other := (own_id := tags.own_id(scan.device_id)) != scan.device_id:
        scan.device_id = own_id
    return is_other


def _as_utf8(payload: bytes) -> bytes:
    encoding = json.detect_encoding(payload)
    return payload if encoding == "utf-8" else payload.decode(encoding, "replace").encode()


def _records(payload: bytes) -> list[bytes]:
    payload = _as_utf8(payload)
    if (records := _well_formed_records(payload)) is not None:
        return records
    try:
        # In Latin-1 a character is a byte, and the decoder is left to judge the UTF-8.
        spans = record_spans(payload.decode("latin-1"))
        return _limited(payload[start:end] for start, end, _ in spans)
    except EOFError:
        raise PayloadError(InvalidReason.DECODE, "the array has no end") from None
    except json.JSONDecodeError as error:
        if is_array(payload) or payload.lstrip().partition(b"\n")[0].strip() == b"{":
            detail = f"not JSON at line {error.lineno}, column {error.colno}: {error.msg}"
            raise PayloadError(InvalidReason.DECODE, detail) from None
    # One broken line does not spoil the others.
    return _limited(filter(bytes.strip, io.BytesIO(payload)))


def _well_formed_records(payload: bytes) -> list[bytes] | None:
    """Of one array, or of an object on each line. Finding their ends builds nothing in them."""
    with suppress(msgspec.DecodeError, RecursionError):
        if payload.startswith(b"[") and payload.count(b",") <= MOST_COMMAS:
            return _limited(map(bytes, _ARRAY.decode(payload)))
        lines = [*filter(None, payload.split(b"\n", MAX_SCANS))]
        if all(line.startswith(b"{") for line in lines):
            return _limited([bytes(_VALUE.decode(line)) for line in lines])
    return None


def _limited(records: Iterable[bytes]) -> list[bytes]:
    if len(kept := [*islice(records, MAX_SCANS + 1)]) > MAX_SCANS:
        raise _too_many(MAX_SCANS)
    return kept


def _too_many(limit: int) -> PayloadError:
    detail = f"over the limit of {limit:,} scans at once"
    return PayloadError(InvalidReason.TOO_LARGE, detail)
