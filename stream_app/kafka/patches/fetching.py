"""Aiokafka stops at a batch that it cannot read, at every start, and so serves no partition.

A fetch that fails is taken up again at that batch, so that others cost nothing more:

- Kafka takes any bytes as a header's name, and aiokafka only UTF-8. The batch is read again with
  aiokafka's parser in Python, which can be made to replace what is not.
- A batch that is too large to unpack becomes one `OversizedBatch`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self, SupportsIndex

from aiokafka import ConsumerRecord
from aiokafka.consumer import fetcher
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords, _MemoryRecordsPy

from stream_app.kafka.patches.unpacking import BatchTooLargeError, CallFullError


@dataclass
class OversizedBatch(ConsumerRecord):  # type: ignore[misc]
    """Stands in for a batch's records. It has their last offset, and the packed batch as value."""

    first_offset: int


def patch() -> None:
    fetcher.MemoryRecords, fetcher.PartitionRecords = _Fetched, _ResumingRecords


class _Fetched(MemoryRecords):  # type: ignore[misc]
    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self.content = content


class _ResumingRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    _records: Any
    _records_iterator: Iterator[ConsumerRecord]
    next_fetch_offset: int

    def __iter__(self) -> Iterator[ConsumerRecord]:
        return self._records_iterator  # Aiokafka's own costs a call for each record.

    def _unpack_records(self) -> Iterator[ConsumerRecord]:
        content = self._records.content
        while True:
            try:
                yield from super()._unpack_records()
            except UnicodeDecodeError:
                self._records = _FetchedAgain(content, self.next_fetch_offset)
            except BatchTooLargeError:
                self._records = _FetchedAgain(content, self.next_fetch_offset)
                yield self._skip(self._records.next_batch())
            except CallFullError:
                return  # The rest is fetched again.
            else:
                return

    def _skip(self, batch: "_LenientBatch") -> OversizedBatch:
        self.next_fetch_offset, packed = batch.next_offset, bytes(batch._buffer)
        return OversizedBatch(
            *self._tp,
            offset=batch.next_offset - 1,
            timestamp=batch.max_timestamp,
            timestamp_type=batch.timestamp_type,
            key=None,
            value=packed,
            checksum=None,
            serialized_key_size=-1,
            serialized_value_size=len(packed),
            headers=(),
            first_offset=batch.base_offset,
        )


class _FetchedAgain(_MemoryRecordsPy):  # type: ignore[misc]
    def __init__(self, content: bytes, from_offset: int) -> None:
        super().__init__(content)
        while _LenientBatch(self._next_slice).next_offset <= from_offset:
            self._cache_next()

    def next_batch(self) -> "_LenientBatch":
        batch = _LenientBatch(self._next_slice)
        self._cache_next()
        return batch


class _LenientBatch(_DefaultRecordBatchPy):  # type: ignore[misc]
    _buffer: bytearray

    def __iter__(self) -> Self:
        super().__iter__()  # Decompresses.
        self._buffer = _LenientBytes(self._buffer)
        return self


class _LenientBytes(bytearray):
    def __getitem__(self, at: SupportsIndex | slice) -> Any:  # noqa: ANN401
        part = super().__getitem__(at)
        return _LenientBytes(part) if isinstance(at, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
