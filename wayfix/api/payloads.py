"""The records in a request's body or an MQTT message, and the scans in those."""

import asyncio
import io
import json
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from schemas import Invalid, InvalidReason, Scan, Skipped
from schemas.decoding import decode
from schemas.scan import MAX_RECORD_BYTES
from trainer.surveys.files.json_text import record_spans

MAX_PAYLOAD_BYTES = 8 * 1024 * 1024
"""Over a thousand of a phone's longest scans."""
MAX_SCANS = 10_000
"""In one payload, counting what is no scan. It bounds the reply, and the time that others wait."""
BYTES_AT_ONCE = 128 * 1024
"""Decoded before other requests get a turn: about 5 ms of work."""


class PayloadError(Exception):
    """Nothing in it can be used."""

    def __init__(self, reason: InvalidReason, detail: str) -> None:
        self.why = Invalid(reason=reason, detail=detail)


class PayloadItem(NamedTuple):
    number: int
    """Its record's, from 0. A record may hold several scans."""
    value: bytes
    scan: Scan | Invalid | Skipped


def is_array(payload: bytes) -> bool:
    return _as_utf8(payload).lstrip().startswith(b"[")


async def items_in(payload: bytes, device_id: str | None) -> list[PayloadItem]:
    """From one record, an array or JSON Lines. `device_id` is for scans that name none."""
    # Most payloads are one scan, and finding where that ends would cost as much as decoding it.
    if payload.startswith(b"{") and len(payload) <= MAX_RECORD_BYTES:
        scans = decode(payload, Scan, device_id=device_id)
        if not isinstance(scans[0], Invalid):
            return [PayloadItem(0, payload, scan) for scan in scans]
    items, busy_bytes = [], 0
    for number, value in enumerate(_records(_as_utf8(payload))):
        for scan in decode(value, Scan, device_id=device_id):
            items.append(PayloadItem(number, value, scan))  # noqa: PERF401
        if len(items) > MAX_SCANS:
            raise _too_many()
        if (busy_bytes := busy_bytes + len(value)) > BYTES_AT_ONCE:
            busy_bytes = 0
            await asyncio.sleep(0)
    return items


def _as_utf8(payload: bytes) -> bytes:
    encoding = json.detect_encoding(payload)
    return payload if encoding == "utf-8" else payload.decode(encoding, "replace").encode()


def _records(payload: bytes) -> list[bytes]:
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


def _limited(records: Iterable[bytes]) -> list[bytes]:
    if len(kept := [*islice(records, MAX_SCANS + 1)]) > MAX_SCANS:
        raise _too_many()
    return kept


def _too_many() -> PayloadError:
    detail = f"over the limit of {MAX_SCANS:,} scans at once"
    return PayloadError(InvalidReason.TOO_LARGE, detail)
