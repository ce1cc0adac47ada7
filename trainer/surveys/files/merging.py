"""From a file's rows to its scans, with the sightings among them merged as a worker merges them."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from heapq import merge
from operator import itemgetter

from schemas import Invalid, Skipped
from stream_app.records import DecodedRecord, DecodedSighting, Record, settled
from stream_app.settings import Settings
from stream_app.sightings import MergedScan, Merger, merge_file
from stream_app.sightings.clocks import MAX_LATENESS_MS
from stream_app.sightings.files import LONGEST_TURN
from trainer.surveys.files.rows import DecodedRow, Origin, in_batches

ROWS_THAT_SHOW_THE_ORDER = 200_000
"""About 60 MB. If this many are in the order of their times, the rest of a file is not held."""
ROWS_THAT_SHOW_A_PIPES_ORDER = 50
"""Few, since a pipe may be live."""
_LEFT_OUT = {
    "no_signal": "Leaving out {:,} sightings with no signal in dBm.",
    "too_late": "Leaving out {:,} sightings that came long after the others of their time.",
    "retimed": "Taking other receivers' times for {:,} sightings, whose own clocks seem wrong.",
}

ScanOrRefusal = DecodedRecord | Invalid | Skipped
"""A scan's `record.offset` is its line, or its first sighting's."""


class RowMerger:
    """Scans pass at once until there is a sighting.

    Rows are then held, since they may be in any order, until enough show that they are in the order
    of their times. From there on they are a stream, and only open windows are held.
    """

    def __init__(self, default_site: str = "", window_s: float | None = None) -> None:
        self._default_site, self._window_s = default_site, window_s
        self._held: list[DecodedRecord | DecodedSighting] = []
        self._held_refusals: list[tuple[int, Invalid | Skipped]] = []
        self._stream: Merger | None = None
        self._may_stream = True
        self._counts, self._receivers = Counter[str](), set[str]()

    def batches(
        self, batches: Iterable[Iterable[DecodedRow]], *, is_pipe: bool = False
    ) -> Iterator[list[ScanOrRefusal]]:
        """None is empty. The rows' end closes every window."""
        patience = ROWS_THAT_SHOW_A_PIPES_ORDER if is_pipe else ROWS_THAT_SHOW_THE_ORDER
        for rows in batches:
            yield from in_batches(iter(self._taken(rows, patience)))
        yield from in_batches(iter(self._closed()))

    def live(self, batches: Iterable[Iterable[DecodedRow]]) -> Iterator[list[ScanOrRefusal]]:
        """For rows that are arriving now. A window stays open until its tag is past it or quiet."""
        stream, now_s = self._stream or self._new_stream(), time.monotonic()
        self._stream = stream
        for rows in batches:
            yield from in_batches(iter(self._taken(rows, 0, now_s)))
        yield from in_batches(iter(self._with_refusals(stream.close_quiet(now_s))))

    def describe(self, origin: Origin) -> None:
        """Notes what became of the sightings."""
        if sightings := self._counts["sightings"]:
            receivers, scans = len(self._receivers), self._counts["scans"]
            origin.notes.append(
                f"Its {sightings:,} sightings by {receivers:,} receivers became {scans:,} scans."
            )
        for cause, note in _LEFT_OUT.items():
            if count := self._counts[cause]:
                origin.warn(note.format(count))

    def _taken(
        self, rows: Iterable[DecodedRow], patience: int, now_s: float = 0
    ) -> list[ScanOrRefusal]:
        done: list[ScanOrRefusal] = []
        held, line = self._held, 0
        for number, line, decoded in rows:
            record = Record(None, str(number), offset=line)
            for item in decoded:
                one = settled(item, record, self._default_site)
                if isinstance(one, DecodedSighting):
                    self._counts["sightings"] += 1
                    self._receivers.add(one.receiver)
                    held.append(one)
                elif not (held or self._stream):
                    done.append(one)
                elif isinstance(one, DecodedRecord):
                    held.append(one)
                else:
                    self._held_refusals.append((line, one))
        if not self._stream and self._may_stream and len(held) >= patience:
            self._may_stream = _are_in_order(held)
            self._stream = self._new_stream() if self._may_stream else None
        if stream := self._stream:
            done += self._with_refusals(stream.merge(held, now_s) + stream.keep_to_limits(line))
        return done

    def _closed(self) -> list[ScanOrRefusal]:
        stream, self._stream, self._may_stream = self._stream, None, True
        if stream:
            return self._with_refusals(stream.close_quiet(math.inf))
        if not self._held:
            return []
        return self._with_refusals(merge_file(self._held, self._window(), self._counts))

    def _with_refusals(self, scans: list[DecodedRecord]) -> list[ScanOrRefusal]:
        """Each in its place among the scans that the held rows have become."""
        self._counts["scans"] += sum(isinstance(scan, MergedScan) for scan in scans)
        placed = ((scan.record.offset, scan) for scan in scans)
        answers = [one for _, one in merge(placed, self._held_refusals, key=itemgetter(0))]
        self._held, self._held_refusals = [], []
        return answers

    def _new_stream(self) -> Merger:
        stream = Merger(self._window())
        stream.counts = self._counts
        return stream

    def _window(self) -> float:
        return self._window_s or Settings.load().sighting_window_s


def _are_in_order(rows: Iterable[DecodedRecord | DecodedSighting]) -> bool:
    """As a topic's are. One receiver's log is in order too, but another's may follow it."""
    latest_ms, turns, count, receiver = defaultdict[str, int](int), 0, 0, ""
    for one in rows:
        if isinstance(one, DecodedSighting):
            if one.time_ms is None or one.time_ms < latest_ms[one.device_id] - MAX_LATENESS_MS:
                return False
            latest_ms[one.device_id] = max(latest_ms[one.device_id], one.time_ms)
            turns, count, receiver = turns + (one.receiver != receiver), count + 1, one.receiver
    return turns * LONGEST_TURN >= count
