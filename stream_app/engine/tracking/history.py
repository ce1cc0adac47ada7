"""What is remembered of each device: its last few single-scan answers.

A device's answers are one bytes object, the newest first, so 100,000 devices make no more Python
objects than that. To extend a batch's devices at once, their stored entries and the new ones are
put in one table, in which each entry links to its device's entry before it. Following those links
six times, for all scans together, gives each scan its window.
"""

import time
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_app.engine.arrays import Floats, Ints, Mask

WINDOW = 7
"""A scan and the six before it.
Each one more adds to every scan's time and every device's memory."""
SILENCE_MS = 60_000
"""After this long, a device may be anywhere on the site, so its track starts again."""
LEAST_INTERVAL_MS = 250
"""No radio scans faster, so closer times say when scans were uploaded, not when they were taken."""
MAX_DEVICES = 200_000
"""In both generations together. At about 0.5 kB each, that is 100 MB for a site."""
GENERATION_S = 300
"""Well over SILENCE_MS, so that a backlog's delay does not cost a device its track."""

ENTRY = np.dtype(
    [
        ("time_ms", np.int64),  # 0 for a scan that has no time or no fix.
        ("hash", np.uint32),  # Of the readings.
        ("moved_m", np.float32),
        ("xy", np.complex64),
        ("radius_m", np.float32),
        ("cells", np.int16, 2),  # The likeliest and the second likeliest.
        ("chances", np.float32, 2),
    ]
)
Entries = NDArray[Any]
_NO_HISTORY = bytes(WINDOW * ENTRY.itemsize)  # At time 0, which is a long silence ago.
# NumPy copies opaque bytes faster than it copies an entry field by field.
_ENTRY_BYTES = np.dtype((np.void, ENTRY.itemsize))
_WINDOW_BYTES = np.dtype((np.void, WINDOW * ENTRY.itemsize))


class Windows(NamedTuple):
    entries: Entries
    """A column for each scan. Row 0 is its own entry, and each further row is one scan earlier."""
    is_recent: Mask
    stale_s: Floats
    """For a cached scan, the time since it was first sent. Otherwise 0."""


class _Links(NamedTuple):
    """Rows of the table, which has each device's stored window, the new entries, and blanks."""

    previous: Ints
    """For each row of the table, the entry before it in its track, or a blank."""
    of_scan: Ints
    """The row at which each scan's window starts."""
    of_device: Ints
    """The row of each device's newest entry."""


class History:
    """A two-generation cache: a device that is silent for a whole generation is dropped with it."""

    def __init__(self) -> None:
        self._recent: dict[Hashable, bytes] = {}
        self._older: dict[Hashable, bytes] = {}
        self._began = time.monotonic()

    def __len__(self) -> int:
        return len(self._recent.keys() | self._older.keys())

    def expire(self, now: float) -> None:
        if 2 * len(self._recent) >= MAX_DEVICES or now - self._began >= GENERATION_S:
            self._older = self._recent if now - self._began < 2 * GENERATION_S else {}
            self._recent, self._began = {}, now

    def extend(self, devices: Sequence[Hashable], new: Entries) -> Windows:
        """Adds the entries in order, and gives each its window. One at time 0 joins no track."""
        self.expire(time.monotonic())
        recent, older = self._recent, self._older
        slots = {device: slot for slot, device in enumerate(dict.fromkeys(devices))}
        stored = b"".join([recent.get(one) or older.get(one, _NO_HISTORY) for one in slots])
        table = np.frombuffer(stored + new.tobytes() + _NO_HISTORY, ENTRY)

        links = _link(table, [*map(slots.__getitem__, devices)], len(slots))
        rows = [np.concatenate([links.of_scan, links.of_device])]
        for _ in range(WINDOW - 1):
            rows.append(links.previous[rows[-1]])
        for_scans, for_devices = np.split(np.stack(rows), [len(new)], axis=1)

        kept = table.view(_ENTRY_BYTES)[for_devices.T.ravel()].view(_WINDOW_BYTES)
        recent.update(zip(slots, kept.tolist(), strict=True))
        entries = table.view(_ENTRY_BYTES)[for_scans.ravel()].view(ENTRY).reshape(WINDOW, -1)
        times = entries["time_ms"]
        is_recent = (times[0] - times <= SILENCE_MS) & (times > 0)
        is_recent[0] = True
        return Windows(entries, is_recent, (new["time_ms"] - times[0]).astype(np.float32) / 1000)


def _link(table: Entries, slot_of_scan: Sequence[int], devices: int) -> _Links:
    """Decides whether each scan continues its device's track, repeats it or restarts it."""
    first_new, blank = devices * WINDOW, len(table) - 1
    newest = list(range(0, first_new, WINDOW))
    last_ms, last_hash = (table[name][:first_new:WINDOW].tolist() for name in ("time_ms", "hash"))
    times_ms, hashes = (table[name][first_new:-WINDOW].tolist() for name in ("time_ms", "hash"))
    before_new, of_scan = [blank] * len(hashes), first_new + np.arange(len(hashes))
    for scan, (slot, time_ms, hash_) in enumerate(zip(slot_of_scan, times_ms, hashes, strict=True)):
        gap_ms = time_ms - last_ms[slot]
        if not time_ms or -SILENCE_MS <= gap_ms < 0:
            continue  # A late scan is answered alone, and does not drag the track back.
        if hash_ == last_hash[slot] and 0 <= gap_ms <= SILENCE_MS:
            of_scan[scan] = newest[slot]  # A cached scan is no new evidence.
            continue
        if LEAST_INTERVAL_MS <= gap_ms <= SILENCE_MS:
            before_new[scan] = newest[slot]
        newest[slot], last_ms[slot], last_hash[slot] = first_new + scan, time_ms, hash_
    # A stored entry comes after the one in the next row, unless it is the oldest of its window.
    previous = np.concatenate([np.arange(1, first_new + 1), before_new, [blank] * WINDOW])
    previous[WINDOW - 1 : first_new : WINDOW] = blank
    return _Links(previous, of_scan, np.array(newest))
