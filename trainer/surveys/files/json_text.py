"""The records in JSON text: one on each line, or else in an array or spread over lines."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from itertools import islice

from pydantic_core import to_json

from schemas.scan import MAX_NAME_LENGTH, MAX_RECORD_BYTES
from stream_app.errors import InputError
from trainer.surveys.files.rows import Origin, Row

ROWS_PER_BATCH = 4096
"""Enough to hide the fixed cost of a call to the engine, with bounded memory."""
BLOCK_BYTES = 2 * 1024 * 1024
"""Read at once: about one batch of usual scans."""
MAX_LINE_BYTES = 2 * MAX_RECORD_BYTES
"""A dead letter holds a whole record in base64.
Anything longer is cut, and refused for its size."""
MAX_DOCUMENT_BYTES = 512 * 1024 * 1024
"""JSON that is not a line for each record is held in memory whole."""

_DOCUMENT = re.compile(rb'\s*(\[\s*\{|\{\s*"items"\s*:|\{[ \t\r]*\n\s*")')
_BETWEEN_RECORDS = re.compile(r"[\s,]*")
_PARSER = json.JSONDecoder(parse_int=str)
"""It only finds where a record ends. Python's int() would raise for thousands of digits."""

Read = Callable[[int], bytes]


def json_batches(head: bytes, read: Read, origin: Origin) -> Iterator[list[Row]]:
    """`head` is the start of the text, which `read` will give again."""
    if not _is_document(head.removeprefix(codecs.BOM_UTF8)):
        return _lines(read)
    return in_batches(_document_rows(read, origin))


def in_batches(rows: Iterator[Row]) -> Iterator[list[Row]]:
    while batch := list(islice(rows, ROWS_PER_BATCH)):
        yield batch


def _is_document(head: bytes) -> bool:
    if _DOCUMENT.match(head):
        return True
    text = head.decode(errors="replace").lstrip()
    try:
        return "\n" in text[: _PARSER.raw_decode(text)[1]]
    except (ValueError, RecursionError):
        return False


def _lines(read: Read) -> Iterator[list[Row]]:
    unfinished, number = b"", 1
    while (block := read(BLOCK_BYTES)) or unfinished:
        *lines, unfinished = (unfinished + (block or b"\n")).split(b"\n")
        unfinished = unfinished[:MAX_LINE_BYTES]
        if number == 1 and lines:
            lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
        rows = [Row(at, line) for at, line in enumerate(lines, number) if line.strip()]
        number += len(lines)
        yield from in_batches(iter(rows))


def _whole(read: Read, origin: Origin) -> str:
    content = bytearray()
    while block := read(BLOCK_BYTES):
        content += block
        if len(content) > MAX_DOCUMENT_BYTES:
            raise InputError(
                f"{origin} is one JSON document over the limit of {MAX_DOCUMENT_BYTES >> 20} MiB:"
                " write a line for each record."
            )
    return content.decode("utf-8-sig")


def _document_rows(read: Read, origin: Origin) -> Iterator[Row]:
    text, is_in_array = _whole(read, origin), False
    line, counted, end, item = 1, 0, 0, 0
    while (start := end + len(_BETWEEN_RECORDS.match(text, end)[0])) < len(text):  # type: ignore[index]
        line, counted = line + text.count("\n", counted, start), start
        if text[start] == "[]"[is_in_array]:
            is_in_array, end = not is_in_array, start + 1
            continue
        try:
            record, end = _PARSER.raw_decode(text, start)
            values = [text[start:end].encode()]
            # A whole survey may be one geosubmit request, far over the limit of one record.
            if isinstance(record, dict) and isinstance(record.get("items"), list):
                request = json.loads(values[0])
                device = {"device_id": str(request.get("device_id") or "")[: MAX_NAME_LENGTH + 1]}
                values = [to_json(device | {"items": [one]}) for one in request["items"]]
        except json.JSONDecodeError as error:
            raise InputError(f"{origin.at(error.lineno)}, is not JSON: {error.msg}.") from None
        except (ValueError, RecursionError):
            raise InputError(f"{origin.at(line)}, begins a record too large to read.") from None
        for value in values:
            item += 1
            yield Row(line, value, item=item)
    if is_in_array:
        raise InputError(f"{origin} is cut off: its array has no end.")
