"""Merging a stream's sightings, in bounded memory."""

import heapq
import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from operator import attrgetter

from schemas.times import now_ms
from stream_app.records import DecodedRecord, DecodedSighting
from stream_app.sightings.tag import PendingTag

# Past any of these limits, the oldest windows close early. No sighting is lost by that.
MAX_HELD = 400_000
"""Sightings and scans: more than arrive in a window and its wait at a worker's top rate."""
MAX_TAGS = 50_000
"""With an open window. As many quiet ones are remembered."""
MAX_OFFSETS_HELD = 250_000
"""In a partition. It bounds what a crash repeats, and lets commits move on through a backlog."""
REMEMBERED_S = 120
"""How long a quiet tag's late sightings are known to be late, and its receivers' rhythms kept."""

OUTCOMES = "merged", "no_signal", "too_late", "retimed", "over_limit"
"""Each sighting has one of the first three in the end, and may have one of the others before."""

_Key = tuple[int, str, str]
"""A partition, a site and a device."""


class _TagQueue:
    """A partition's open tags, by a value that grows. An entry is renewed when it is on top."""

    def __init__(self, open_tags: dict[_Key, PendingTag], value_of: str) -> None:
        self._open = open_tags
        self._value_of: Callable[[PendingTag], float] = attrgetter(value_of)
        self._heap: list[tuple[float, _Key]] = []
        self._queued: set[_Key] = set()

    def __len__(self) -> int:
        """With some that have closed since."""
        return len(self._heap)

    def add(self, key: _Key) -> None:
        if key not in self._queued:
            self._queued.add(key)
            heapq.heappush(self._heap, (-math.inf, key))

    def first(self) -> tuple[float, _Key] | None:
        while self._heap:
            value, key = self._heap[0]
            if (tag := self._open.get(key)) is None:
                self._queued.remove(heapq.heappop(self._heap)[1])
            elif (current := self._value_of(tag)) != value:
                heapq.heapreplace(self._heap, (current, key))
            else:
                return value, key
        return None


class Merger:
    """Seconds are on any one clock that does not go back. They only say when a tag is quiet."""

    def __init__(self, window_s: float) -> None:
        self._window_ms = round(window_s * 1000)
        self.counts = Counter[str]()
        """Sightings by each of `OUTCOMES`, until the caller clears it."""
        self.held = 0
        """How many sightings and scans it holds."""
        self.last_scan_held: dict[int, int] = {}
        """The offset of the last scan that had to wait for its tag's windows, by partition."""
        self._open: dict[_Key, PendingTag] = {}
        self._quiet: OrderedDict[_Key, PendingTag] = OrderedDict()
        self._by_offset = defaultdict[int, _TagQueue](lambda: _TagQueue(self._open, "first_offset"))
        self._by_quiet = defaultdict[int, _TagQueue](lambda: _TagQueue(self._open, "quiet_at_s"))

    def merge(
        self, decoded: Iterable[DecodedRecord | DecodedSighting], now_s: float
    ) -> list[DecodedRecord]:
        """The scans that are complete, each device's in order. Offsets must grow by partition."""
        done: list[DecodedRecord] = []
        open_tags, taken = self._open, 0
        for one in decoded:
            if isinstance(one, DecodedSighting):
                key = one.partition, one.site, one.device_id
                if (tag := open_tags.get(key)) is None:
                    tag = self._opened(key)
                if one.time_ms is None:
                    one.time_ms = now_ms()
                tag.heard_s = now_s
                scans = tag.add(one)
            elif not open_tags:
                done.append(one)
                continue
            else:
                key = one.record.partition, one.site, one.scan.device_id
                if (tag := open_tags.get(key)) is None:
                    done.append(one)
                    continue
                self.last_scan_held[key[0]] = one.record.offset
                scans = tag.add_scan(one)
            taken += 1
            if scans is not None:
                done += scans
                self._note_released(key, tag)
        self.held += taken
        while self._quiet and (
            len(self._quiet) > MAX_TAGS
            or next(iter(self._quiet.values())).heard_s < now_s - REMEMBERED_S
        ):
            self._quiet.popitem(last=False)
        return done

    def close_quiet(self, read_through_s: float, partition: int = 0) -> list[DecodedRecord]:
        """The last windows of the tags that had gone quiet by that time.

        All that had reached the partition by then must have been given to `merge`.
        """
        done = []
        while (first := self._by_quiet[partition].first()) and first[0] <= read_through_s:
            done += self._closed(first[1])
        return done

    def keep_to_limits(self, read_to: int, partition: int = 0) -> list[DecodedRecord]:
        """Closes the partition's oldest windows while too much is held.

        One with under half of the average partition's tags is spared another's flood.
        """
        done, queue = [], self._by_offset[partition]
        while first := queue.first():
            has_many = 2 * len(queue) * len(self._by_offset) >= len(self._open)
            if has_many and (self.held > MAX_HELD or len(self._open) > MAX_TAGS):
                self.counts["over_limit"] += len(self._open[first[1]])
            elif first[0] >= read_to - MAX_OFFSETS_HELD:
                break
            done += self._closed(first[1])
        self._by_quiet[partition].first()  # It drops the tags that have closed.
        return done

    def first_offset(self, partition: int) -> float:
        """Of all that it holds from the partition, or infinity."""
        first = self._by_offset[partition].first()
        return first[0] if first else math.inf

    def _opened(self, key: _Key) -> PendingTag:
        tag = self._quiet.pop(key, None)
        tag = self._open[key] = PendingTag(self._window_ms, self.counts) if tag is None else tag
        self._by_offset[key[0]].add(key)
        self._by_quiet[key[0]].add(key)
        return tag

    def _closed(self, key: _Key) -> list[DecodedRecord]:
        tag = self._open[key]
        scans = tag.close()
        self._note_released(key, tag)
        return scans

    def _note_released(self, key: _Key, tag: PendingTag) -> None:
        """A tag that now holds nothing becomes a quiet one."""
        self.held -= tag.released
        tag.released = 0
        if not len(tag):
            self._quiet[key] = self._open.pop(key)
