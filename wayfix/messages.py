"""A file's rows as messages for Kafka."""

from collections.abc import Iterator
from pathlib import Path

from schemas import Scan
from stream_app.kafka.replay import row_message
from stream_app.records import Message
from trainer.surveys.files.columns import ColumnNames
from trainer.surveys.files.scan_file import ScanFile


def file_messages(
    path: Path, site: str | None = None, columns: ColumnNames = (), kind: type[Scan] = Scan
) -> Iterator[list[Message]]:
    for first, rows in ScanFile(path, columns, kind).numbered_batches():
        yield [row_message(row.value, row.key, at, site) for at, row in enumerate(rows, first)]
