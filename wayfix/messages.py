"""A file's rows as messages for Kafka."""

from collections.abc import Iterable, Iterator
from itertools import chain

from schemas import Invalid, LabelledScan, Scan, Sighting
from stream_app.kafka.replay import row_messages
from stream_app.records import DecodedRecord, Message, message_of
from stream_app.sightings import MergedScan
from trainer.surveys.files.merging import RowMerger
from trainer.surveys.files.rows import DecodedRow, Row
from trainer.surveys.files.scan_file import ScanFile


class FileMessages:
    """Labels that can be read only once are checked as they go. `require_labels` checks others."""

    def __init__(self, file: ScanFile, site: str | None = None) -> None:
        self._file, self._site = file, site
        self.has_sightings = False
        """Among the rows that have been read."""

    def __iter__(self) -> Iterator[list[Message]]:
        file, site = self._file, self._site
        batches = file.numbered_batches()
        for first, rows in batches:
            self.has_sightings = self.has_sightings or any(map(_is_sighting, rows))
            # A pipe may be live, so its sightings go as they come.
            if self.has_sightings and file.can_be_read_again:
                yield from _window_by_window(chain([(first, rows)], batches), file.kind, site)
                return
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
            if isinstance(label, Invalid) and isinstance(row.decode(Scan)[0], Scan | Sighting):
                raise file.no_labelled_scan(row, label)


def _is_sighting(row: Row) -> bool:
    return b'"receiver"' in row.value and isinstance(row.decode(Scan)[0], Sighting)


def _window_by_window(
    batches: Iterable[tuple[int, list[Row]]], kind: type[Scan], site: str | None
) -> Iterator[list[Message]]:
    """Each window's sightings go together, so that workers merge them as `locate` does.

    Otherwise that would depend on the order of the rows, and on how slowly they are sent.
    """
    others: list[Message] = []

    def usable(first: int, rows: list[Row]) -> Iterator[DecodedRow]:
        for number, row in enumerate(rows, first):
            decoded = row.decode(kind, number)
            if all(isinstance(one, Sighting | Scan) for one in decoded):
                yield number, row.line, decoded
            else:
                others.extend(row_messages(row.value, row.key, number, site, kind))

    for scans in RowMerger(site or "").batches(usable(*batch) for batch in batches):
        merged = (scan for scan in scans if isinstance(scan, DecodedRecord))
        yield others + [message for scan in merged for message in _messages_of(scan, site)]
        others.clear()
    yield others


def _messages_of(scan: DecodedRecord, site: str | None) -> list[Message]:
    # Without times, a worker could not tell one window's sightings from the next's.
    if isinstance(scan, MergedScan) and scan.time_ms is not None:
        return [one.as_message() for one in scan.sightings]
    return [message_of(scan.scan, site, {"scan_id": scan.scan_id})]
