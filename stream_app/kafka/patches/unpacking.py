"""Aiokafka unpacks a compressed batch whole, and 85 kB of zstd can hold a gigabyte.

Here one batch has a limit, and so has one call of `getmany`, or many batches that are each under
their limit would add up. `fetching` deals with both errors.
"""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import cramjam
import numpy as np
from aiokafka.codec import snappy_decode
from aiokafka.consumer.fetcher import Fetcher
from aiokafka.record import default_records
from aiokafka.record._crecords import default_records as compiled_records
from aiokafka.record.util import decode_varint

MAX_BATCH_BYTES = 64 << 20
"""By default, a broker takes batches of 1 MiB as packed."""
MAX_CALL_BYTES = 32 << 20
"""Past this, one call unpacks no further batch."""
USUAL_RATIO = 64
"""A buffer of this many times the packed size is tried first, since a small one is quicker."""
OBJECT_BYTES = 100
"""What a record or a header takes as Python's objects. An empty header is 2 bytes in a batch."""
COUNT_OBJECTS_FROM_BYTES = 4 << 20
"""Below this, the worst case does no harm, and counting would slow every scan down."""

_unpacked_bytes: ContextVar[int | None] = ContextVar("unpacked_bytes", default=None)


class BatchTooLargeError(Exception):
    pass


class CallFullError(Exception):
    pass


def patch() -> None:
    fetched_records = Fetcher.fetched_records

    async def fetched_within_limit(*arguments: Any, **options: Any) -> object:  # noqa: ANN401
        token = _unpacked_bytes.set(0)
        try:
            return await fetched_records(*arguments, **options)
        finally:
            _unpacked_bytes.reset(token)

    Fetcher.fetched_records = fetched_within_limit
    codecs = {name: partial(_into_buffer, name) for name in ("gzip", "lz4", "zstd")}
    # Snappy's format cannot pack more than about 21 bytes into one.
    for name, codec in (codecs | {"snappy": snappy_decode}).items():
        for parser in compiled_records, default_records:
            setattr(parser, f"{name}_decode", partial(_unpack, codec))


def _unpack(codec: Callable[[bytes], bytes | None], packed: bytes) -> bytes:
    so_far = _unpacked_bytes.get()
    if so_far is not None and so_far > MAX_CALL_BYTES:
        raise CallFullError
    records = codec(packed)
    size = MAX_BATCH_BYTES + 1 if records is None else len(records)
    if records and (so_far or 0) + size > COUNT_OBJECTS_FROM_BYTES:
        size = _size_as_objects(records)
    if so_far is not None:
        _unpacked_bytes.set(so_far + size)
    if records is None or size > MAX_BATCH_BYTES:
        raise BatchTooLargeError
    return records


def _into_buffer(codec: str, packed: bytes) -> bytes | None:
    """None if it does not fit. Pages of the buffer that stay unwritten take no memory."""
    for size in min(USUAL_RATIO * len(packed), MAX_BATCH_BYTES), MAX_BATCH_BYTES:
        buffer = np.empty(size, np.uint8)
        with suppress(cramjam.DecompressionError):
            return buffer[: getattr(cramjam, codec).decompress_into(packed, buffer)].tobytes()
    return None


def _size_as_objects(records: bytes) -> int:
    """Counts no further than the limit."""
    size, start = len(records), 0
    while start < len(records) and size <= MAX_BATCH_BYTES:
        length, at = decode_varint(records, start)
        start = at + max(length, 0)
        for _field in "attributes", "time", "offset":
            _, at = decode_varint(records, at)
        for _field in "key", "value":
            length, at = decode_varint(records, at)
            at += max(length, 0)
        size += OBJECT_BYTES * (1 + decode_varint(records, at)[0])
    return size
