"""A file's rows as messages for Kafka."""

from collections.abc import Iterator
from pathlib import Path

from stream_app.service.kafka import Message
from stream_app.service.replay import to_message
from trainer.surveys.files import ScanFile


def file_messages(path: Path, site: str | None = None) -> Iterator[list[Message]]:
    for first, rows in ScanFile(path).numbered_batches():
        yield [to_message(row.value, number, site) for number, row in enumerate(rows, first)]
