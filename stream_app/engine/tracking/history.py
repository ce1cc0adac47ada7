"""What is remembered of each device: its last few single-scan answers."""

import time
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_app.engine.arrays import Floats, Mask

WINDOW = 7
"""A scan, and the six before it."""
SILENCE_MS = 60_000
LEAST_INTERVAL_MS = 250
"""No radio scans faster, so closer times say when scans were uploaded, not when they were taken."""
MAX_DEVICES = 200_000
FORGET_AFTER_S = 300

ENTRY = np.dtype(
    [
        ("time_ms", np.int64),
        ("hash", np.uint32),
        ("moved_m", np.float32),
        ("xy", np.complex64),
        ("radius_m", np.float32),
        ("cells", np.int16, 2),
        ("chances", np.float32, 2),
    ]
)
Entries = NDArray[Any]
_NO_HISTORY = bytes(WINDOW * ENTRY.itemsize)  # At time 0, which is a long silence ago.
_BYTES = np.dtype((np.void, ENTRY.itemsize))  # Moved as a whole, not field by field.


class Windows(NamedTuple):
    entries: Entries
    """A column for each scan, with its own step on top of its device's earlier ones."""
    is_recent: Mask
    stale_s: Floats
    """For a cached scan, the time since it was first sent. Otherwise 0."""


class History:
    """Devices are forgotten a generation at a time, so that none needs a clock of its own."""

    def __init__(self) -> None:
        self._recent: dict[Hashable, bytes] = {}
        self._older: dict[Hashable, bytes] = {}
        self._began = time.monotonic()

    def __len__(self) -> int:
        return len(self._recent.keys() | self._older.keys())

    def expire(self, now: float) -> None:
        if 2 * len(self._recent) >= MAX_DEVICES or now - self._began >= FORGET_AFTER_S:
            self._older = self._recent if now - self._began < 2 * FORGET_AFTER_S else {}
            self._recent, self._began = {}, now

    def extend(self, devices: Sequence[Hashable], new: Entries) -> Windows:
        """Adds the steps in order. One at time 0 joins no track."""
        self.expire(time.monotonic())
        recent, older = self._recent, self._older
        slots = {device: slot for slot, device in enumerate(dict.fromkeys(devices))}
        stored = b"".join([recent.get(one) or older.get(one, _NO_HISTORY) for one in slots])
        table = np.frombuffer(stored + new.tobytes() + _NO_HISTORY, ENTRY)
        first, nothing = len(slots) * WINDOW, len(table) - 1

        latest = list(range(0, first, WINDOW))
        last_ms, last_hash = (table[name][:first:WINDOW].tolist() for name in ("time_ms", "hash"))
        earlier, tops = [nothing] * len(new), np.arange(first, first + len(new))
        arrivals = map(slots.__getitem__, devices), new["time_ms"].tolist(), new["hash"].tolist()
        for row, (slot, time_ms, hash_) in enumerate(zip(*arrivals, strict=True)):
            gap_ms = time_ms - last_ms[slot]
            if not time_ms or -SILENCE_MS <= gap_ms < 0:
                continue  # A late scan is answered alone, and does not drag the track back.
            if hash_ == last_hash[slot] and 0 <= gap_ms <= SILENCE_MS:
                tops[row] = latest[slot]  # A cached scan is no new evidence.
                continue
            if LEAST_INTERVAL_MS <= gap_ms <= SILENCE_MS:
                earlier[row] = latest[slot]
            latest[slot], last_ms[slot], last_hash[slot] = first + row, time_ms, hash_

        links = np.concatenate([np.arange(1, first + 1), earlier, [nothing] * WINDOW])
        links[WINDOW - 1 : first : WINDOW] = nothing
        rows = [np.concatenate([tops, latest])]
        for _ in range(WINDOW - 1):
            rows.append(links[rows[-1]])
        for_scans, for_devices = np.split(np.stack(rows), [len(new)], axis=1)
        kept = table.view(_BYTES)[for_devices.T.ravel()].view((np.void, len(_NO_HISTORY)))
        recent.update(zip(slots, kept.tolist(), strict=True))

        entries = table.view(_BYTES)[for_scans.ravel()].view(ENTRY).reshape(WINDOW, -1)
        times = entries["time_ms"]
        is_recent = (times[0] - times <= SILENCE_MS) & (times > 0)
        is_recent[0] = True
        return Windows(entries, is_recent, (new["time_ms"] - times[0]).astype(np.float32) / 1000)
