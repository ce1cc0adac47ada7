"""The records in a request's body or an MQTT message, and the scans in those."""

import asyncio
import io
import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

from schemas import Invalid, InvalidReason, Scan, Skipped
from schemas.decoding import decode
from trainer.surveys.files.json_text import record_spans

MAX_PAYLOAD_BYTES = 8 * 1024 * 1024
"""Over a thousand of a phone's longest scans."""
MAX_SCANS = 10_000
"""In one payload, counting what is no scan. It bounds the reply, and the time that others wait."""
# A larger payload takes over about 5 ms, so it is decoded on another thread while requests go on.
SMALL_PAYLOAD_BYTES = 128 * 1024
FEW_RECORDS = 256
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
    scan: Scan | Invalid | Skipped


def is_array(payload: bytes) -> bool:
    return _as_utf8(payload).lstrip().startswith(b"[")


async def items_in(payload: bytes, device_id: str | None) -> list[PayloadItem]:
    """From one record, an array or JSON Lines. `device_id` is for scans that name none."""
    if len(payload) <= SMALL_PAYLOAD_BYTES:
        # Most are one scan, and finding where that ends would cost as much as decoding it.
        if payload.startswith(b"{"):
            items = _decoded([payload], device_id)
            if not isinstance(items[0].scan, Invalid):
                return items
        if len(records := _records(payload)) <= FEW_RECORDS:
            return _decoded(records, device_id)
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(_DECODING, lambda: _decoded(_records(payload), device_id))


def _decoded(records: list[bytes], device_id: str | None) -> list[PayloadItem]:
    items = []
    for number, value in enumerate(records):
        scans = decode(value, Scan, device_id=device_id)
        items += [PayloadItem(number, value, scan) for scan in scans]
        if len(items) > MAX_SCANS:
            raise _too_many()
    return items


def _as_utf8(payload: bytes) -> bytes:
    encoding = json.detect_encoding(payload)
    return payload if encoding == "utf-8" else payload.decode(encoding, "replace").encode()


def _records(payload: bytes) -> list[bytes]:
    payload = _as_utf8(payload)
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
