"""The records in JSON text: one on each line, or else in an array or spread over lines."""

import codecs
import json
import re
from collections.abc import Callable, Iterator

from pydantic_core import to_json

from schemas.scan import MAX_NAME_LENGTH, MAX_RECORD_BYTES
from stream_app.errors import InputError
from trainer.surveys.files.rows import Origin, Row, in_batches

BLOCK_BYTES = 2 * 1024 * 1024
"""Read at once: about one batch of usual scans."""
MAX_LINE_BYTES = 2 * MAX_RECORD_BYTES
"""A dead letter holds a whole record in base64.
Anything longer is cut, and refused for its size."""
MAX_DOCUMENT_BYTES = 512 * 1024 * 1024
"""JSON that is not a line for each record is held in memory whole."""

_TOO_LARGE = "begins a record too large to read"
_DOCUMENT = re.compile(rb'\s*(\[\s*\{|\{\s*"items"\s*:|\{[ \t\r]*\n\s*")')
_BETWEEN_RECORDS = re.compile(r"[\s,]*")
_BETWEEN_ARRAYS = re.compile(r"(?:[\s,]++|\[[\s,]*+\])*+")
_PARSER = json.JSONDecoder(parse_int=str)
"""It only finds where a record ends. Python's int() would raise for thousands of digits."""

Read = Callable[[int], bytes]


class TooDeepError(json.JSONDecodeError):
    pass


def record_spans(text: str) -> Iterator[tuple[int, int, object]]:
    """Each record's start, end and outline, whether they are in an array or one after another.

    Raises `JSONDecodeError`, or `EOFError` for an array that has no end.
    """
    is_in_array, end = False, 0
    while True:
        between = _BETWEEN_RECORDS if is_in_array else _BETWEEN_ARRAYS
        if (start := between.match(text, end).end()) == len(text):  # type: ignore[union-attr]
            break
        if text[start] == "[]"[is_in_array]:
            is_in_array, end = not is_in_array, start + 1
            continue
        try:
            record, end = _PARSER.raw_decode(text, start)
        except RecursionError:
            raise TooDeepError("It is nested too deeply", text, start) from None
        yield start, end, record
    if is_in_array:
        raise EOFError


def json_batches(head: bytes, read: Read, origin: Origin) -> Iterator[list[Row]]:
    """`head` is the start of the text, which `read` will give again."""
    if not _is_document(head.removeprefix(codecs.BOM_UTF8)):
        return _lines(read)
    return in_batches(_document_rows(read, origin))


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
    text, line, counted, item = _whole(read, origin), 1, 0, 0
    try:
        for start, end, record in record_spans(text):
            line, counted = line + text.count("\n", counted, start), start
            values = [text[start:end].encode()]
            # A whole survey may be one geosubmit request, far over the limit of one record.
            if isinstance(record, dict) and isinstance(record.get("items"), list):
                request = json.loads(values[0])
                device = {"device_id": str(request.get("device_id") or "")[: MAX_NAME_LENGTH + 1]}
                values = [to_json(device | {"items": [one]}) for one in request["items"]]
            for value in values:
                item += 1
                yield Row(line, value, item=item)
    except TooDeepError as error:
        raise InputError(f"{origin.at(error.lineno)}, {_TOO_LARGE}.") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{origin.at(error.lineno)}, is not JSON: {error.msg}.") from None
    except (ValueError, RecursionError):
        raise InputError(f"{origin.at(line)}, {_TOO_LARGE}.") from None
    except EOFError:
        raise InputError(f"{origin} is cut off: its array has no end.") from None
