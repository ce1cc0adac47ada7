"""A worker's merging of sightings, and where in each partition another worker can take it up.

Tags' windows overlap in a partition, so any offset cuts through some that were delivered. A worker
that started there would answer their ends alone, and worse. It therefore starts earlier, makes the
same windows again, and leaves out those that end before the committed offset.
"""

import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import NamedTuple, Self

from schemas.times import now_ms
from stream_app.records import DecodedRecord, DecodedSighting, Record
from stream_app.service import metrics
from stream_app.sightings import MergedScan, Merger

NOTE_PREFIX = "wayfix-sightings"
"""Starts the text that Kafka keeps beside a committed offset."""


class Bookmark(NamedTuple):
    """Offsets in one partition, from the lowest to the highest."""

    reread_from: int
    """Every window that reaches `committed` starts at this or later."""
    committed: int
    """All before it has been answered."""
    scans_to: int
    """All before it but sightings has been answered."""
    taken_to: int
    """All before it has been answered, or waits for a window to close."""

    @property
    def note(self) -> str:
        if self.reread_from == self.scans_to:
            return ""
        return f"{NOTE_PREFIX} {self.reread_from} {self.scans_to}"

    @classmethod
    def of(cls, committed: int, note: str) -> Self:
        """Any other note, such as that of a tool which moved the offset, is ignored."""
        with suppress(ValueError):
            prefix, first, last = note.split()
            if prefix == NOTE_PREFIX and 0 <= int(first) <= committed <= int(last):
                return cls(int(first), committed, int(last), int(last))
        return cls(committed, committed, committed, committed)


class _PartitionState:
    """How far it has been read, and what was held after each batch."""

    def __init__(self, first_offset: int, resumed: Bookmark | None) -> None:
        # A partition that starts before its bookmark is not the one that the bookmark was for.
        is_resumed = resumed is not None and resumed.reread_from <= first_offset
        self.resumed = resumed if resumed and is_resumed else Bookmark.of(0, "")
        self.read_to = first_offset
        self._checkpoints = [(first_offset, first_offset)]
        """After each batch: how far it had read, and the first offset that it still held."""

    def bookmark(self, held_from: int, scans_to: int, taken_to: int) -> Bookmark:
        if (self.read_to, held_from) != self._checkpoints[-1]:
            self._checkpoints.append((self.read_to, held_from))
        reread_from = committed = max(held_from, self.resumed.committed)
        # Once for the windows that reach it, and again for those whose ends decide their starts.
        for _ in range(2):
            at = max(0, bisect_right(self._checkpoints, reread_from, key=itemgetter(0)) - 1)
            reread_from = min(reread_from, self._checkpoints[at][1])
        del self._checkpoints[:at]
        scans_to = max(scans_to, self.resumed.scans_to)
        return Bookmark(reread_from, committed, scans_to, max(taken_to, scans_to))


class Merging:
    def __init__(self, window_s: float) -> None:
        self._window_s = window_s
        self.resume({})

    def resume(self, bookmarks: Mapping[int, Bookmark]) -> None:
        """Drops all that it holds. None of it was committed, so it is read again."""
        self._bookmarks, self._merger = bookmarks, Merger(self._window_s)
        self._partitions: dict[int, _PartitionState] = {}
        metrics.HELD_SIGHTINGS.set(0)

    @property
    def has_open_windows(self) -> bool:
        return self._merger.held > 0

    def note_read(self, partition: int, first_offset: int, last_offset: int) -> None:
        if partition not in self._partitions:
            self._partitions[partition] = _PartitionState(
                first_offset, self._bookmarks.get(partition)
            )
        self._partitions[partition].read_to = last_offset + 1

    def was_answered(self, record: Record) -> bool:
        """Whether it is read again only for the sake of any sighting in it."""
        state = self._partitions.get(record.partition)
        return state is not None and record.offset < state.resumed.scans_to

    def merge(
        self,
        decoded: Sequence[DecodedRecord | DecodedSighting],
        read_through_s: Mapping[int, float],
    ) -> list[DecodedRecord]:
        """`read_through_s` is a time for some partitions, by which all they held has been read."""
        merger, read_ms = self._merger, now_ms()
        for one in decoded:
            # A receiver that writes straight to Kafka stamps its records by its own clock.
            if type(one) is DecodedSighting and (one.record_ms or 0) > read_ms:
                one.record_ms = read_ms
        scans = merger.merge(decoded, time.monotonic())
        for partition, state in self._partitions.items() if merger.held else ():
            scans += merger.keep_to_limits(state.read_to, partition)
            if partition in read_through_s:
                scans += merger.close_quiet(read_through_s[partition], partition)
        self._count(merger.counts)
        return [scan for scan in scans if type(scan) is not MergedScan or self._is_new(scan)]

    def bookmarks(self, waiting_from: Mapping[int, int]) -> dict[int, Bookmark]:
        """`waiting_from` has the first offset of any scans that wait for their site."""
        bookmarks = {}
        for partition, state in self._partitions.items():
            taken_to = waiting_from.get(partition, state.read_to)
            held_from = int(min(taken_to, self._merger.first_offset(partition)))
            may_hold_scans = self._merger.last_scan_held.get(partition, -1) >= held_from
            scans_to = held_from if may_hold_scans else taken_to
            bookmarks[partition] = state.bookmark(held_from, scans_to, taken_to)
        return bookmarks

    def _is_new(self, scan: MergedScan) -> bool:
        state = self._partitions.get(scan.record.partition)
        committed = state.resumed.committed if state else 0
        sightings, scan.sightings = scan.sightings, []  # It may yet wait long for its site.
        return any(one.offset >= committed for one in sightings)

    def _count(self, counts: Counter[str]) -> None:
        for outcome, count in counts.items():
            metrics.SIGHTINGS.labels(outcome).inc(count)
        counts.clear()
        metrics.HELD_SIGHTINGS.set(self._merger.held)
