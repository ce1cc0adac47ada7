"""A file's rows as messages for Kafka."""

from collections.abc import Iterator

from schemas import Invalid, LabelledScan, Scan
from stream_app.kafka.replay import row_messages
from stream_app.records import Message
from trainer.surveys.files.rows import Row
from trainer.surveys.files.scan_file import ScanFile


def file_messages(file: ScanFile, site: str | None = None) -> Iterator[list[Message]]:
    """Labels that can be read only once are checked as they go. `require_labels` checks others."""
    for first, rows in file.numbered_batches():
        if file.kind is LabelledScan and not file.can_be_read_again:
            _require_labels(file, rows)
        yield [
            message
            for number, row in enumerate(rows, first)
            for message in row_messages(row.value, row.key, number, site, file.kind)
        ]


def require_labels(file: ScanFile) -> None:
    """Before any is sent, or they would only show as dead letters at the next retraining."""
    for rows in file.batches() if file.can_be_read_again else ():
        _require_labels(file, rows)


def _require_labels(file: ScanFile, rows: list[Row]) -> None:
    for row in rows:
        for label in row.decode(LabelledScan):
            if isinstance(label, Invalid) and isinstance(row.decode(Scan)[0], Scan):
                raise file.no_labelled_scan(row, label)
