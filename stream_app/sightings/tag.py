"""One tag's sightings that are not yet in a scan, and when their windows close."""

import math
from collections import Counter

from schemas.times import YEAR_2200_MS
from stream_app.records import DecodedRecord, DecodedSighting
from stream_app.sightings.clocks import (
    AGREEMENT_MS,
    MAX_LATENESS_MS,
    agreed_time_ms,
    closing_windows,
    correct_times,
)
from stream_app.sightings.labels import by_place
from stream_app.sightings.scans import ScanMaker
from stream_app.sightings.windows import Window, cut, grid_line_after, time_of

LEAST_WAIT_MS = 1500
"""After a window's end, for gateways that upload once a second, or count in whole seconds."""
WAIT_MARGIN_MS = 500
"""A tag whose sightings have come later than that waits this much longer than the latest."""
WAIT_DECAY = 0.98
"""For each window, so that a minute of punctual sightings halves the wait."""
MAX_PENDING = 5000
"""Sightings and scans of one tag, past which its windows close at once: 100 receivers that each
hear it ten times a second hold 3,500."""


class PendingTag:
    """What it gives depends on the order and times of what it is given, and on `close` alone."""

    def __init__(self, window_ms: int, counts: Counter[str]) -> None:
        self._window_ms, self._counts = window_ms, counts
        self._maker = ScanMaker(window_ms)
        self._closed_ms = self._closed_receivers = 0
        """The end of the last window that it closed, and how many receivers that had."""
        self._retry_at = 0
        """How many sightings it must hold before it looks again for windows to close."""
        self._wait_ms = LEAST_WAIT_MS
        self._suspected: dict[str, int] = {}
        """When each receiver was last given another time, if that was lately."""
        self.heard_s = 0.0
        """When its last sighting came, by its owner's clock."""
        self.released = 0
        """How many sightings and scans it has let go of, until its owner resets this."""
        self._scans: list[DecodedRecord] = []
        """The tag's own, which wait for earlier windows so that its positions stay in order."""
        self._arrived: list[DecodedSighting] = []
        self._earliest_ms = self._due_ms = YEAR_2200_MS
        self._latest_ms = 0

    def __len__(self) -> int:
        return len(self._arrived) + len(self._scans)

    @property
    def first_offset(self) -> int:
        """Of all that it holds, which always includes a sighting."""
        offset = self._arrived[0].offset
        return min(offset, self._scans[0].record.offset) if self._scans else offset

    @property
    def quiet_at_s(self) -> float:
        """When nothing more can be expected for its windows."""
        end_ms = grid_line_after(last_ms := time_of(self._arrived[-1]), self._window_ms)
        return self.heard_s + (max(end_ms - last_ms, self._window_ms / 2) + self._wait_ms) / 1000

    def add(self, one: DecodedSighting) -> list[DecodedRecord] | None:
        """The scans that it completes. None, the usual answer, says that it let go of nothing."""
        arrived, time_ms = self._arrived, one.time_ms or 0
        arrived.append(one)
        if time_ms >= self._latest_ms:
            self._latest_ms = time_ms
        elif time_ms < self._latest_ms - AGREEMENT_MS:
            self._allow_for(self._latest_ms - time_ms)
        if time_ms < self._earliest_ms:
            self._earliest_ms = time_ms
            self._due_ms = grid_line_after(time_ms, self._window_ms)
            if time_ms < self._closed_ms and one.record_ms is not None:
                self._allow_for(one.record_ms - time_ms)
        if (count := len(arrived)) >= MAX_PENDING:
            return self._close_early()
        if count < self._retry_at or time_ms - self._wait_ms < self._due_ms:
            return None
        # Looking again only once they have grown by a share keeps the work linear.
        self._retry_at = count * 5 // 4
        until_ms = agreed_time_ms(arrived) - self._wait_ms
        return self._close(until_ms) if until_ms >= self._due_ms else None

    def add_scan(self, scan: DecodedRecord) -> list[DecodedRecord]:
        self._scans.append(scan)
        if len(self) >= MAX_PENDING:
            return self._close_early()
        return self._scans_to(self._earliest_ms)

    def close(self) -> list[DecodedRecord]:
        """All of its windows."""
        return self._close(math.inf)

    def _close_early(self) -> list[DecodedRecord]:
        self._counts["over_limit"] += len(self._arrived)
        return self.close()

    def _allow_for(self, lateness_ms: int) -> None:
        if self._wait_ms - WAIT_MARGIN_MS < lateness_ms <= MAX_LATENESS_MS:
            self._wait_ms = lateness_ms + WAIT_MARGIN_MS

    def _close(self, until_ms: float) -> list[DecodedRecord]:
        windows = self._corrected_windows(until_ms)
        closing = closing_windows(windows, until_ms)
        done: list[DecodedRecord] = []
        for window in closing:
            is_labelled = window.sightings[0].label is not None
            for part in by_place(window.sightings) if is_labelled else [window.sightings]:
                scan = self._maker.scan_of(part, self._counts)
                done += [*self._scans_to(scan.time_ms or 0), scan]
            if not 0 <= self._closed_ms - window.end_ms <= MAX_LATENESS_MS:
                self._closed_ms, self._closed_receivers = window.end_ms, len(window.receivers)
            self._wait_ms = max(LEAST_WAIT_MS, int(self._wait_ms * WAIT_DECAY))
        kept = {one for window in windows if window not in closing for one in window.sightings}
        if released := len(self._arrived) - len(kept):
            self.released, self._retry_at = self.released + released, 0
        self._keep([one for one in self._arrived if one in kept])
        first_offset = self._arrived[0].offset if kept else math.inf
        return done + self._scans_to(self._earliest_ms, first_offset)

    def _corrected_windows(self, until_ms: float) -> list[Window]:
        """A few sightings that missed their window join another, and with none are left out."""
        arrived, closed_ms = self._arrived, self._closed_ms
        most_late = max(1, self._closed_receivers // 2)
        windows = [
            window
            for window in cut(arrived, self._window_ms, closed_ms)
            if window.end_ms > min(closed_ms, until_ms) or len(window.receivers) > most_late
        ]
        if not windows:
            self._counts["too_late"] += len(arrived)
            return []
        if self._suspected:
            since_ms = closed_ms - MAX_LATENESS_MS
            self._suspected = {name: at for name, at in self._suspected.items() if at >= since_ms}
        # Twice, since what one sighting shows of its receiver's clock holds for the others too.
        for _ in range(2):
            if not (corrected := correct_times(arrived, windows, until_ms, self._suspected)):
                break
            self._counts["retimed"] += len(corrected)
            self._suspected |= {one.receiver: time_of(one) for one in corrected}
            windows = cut(arrived, self._window_ms, closed_ms)
        return windows

    def _scans_to(self, time_ms: float, offset: float = 0) -> list[DecodedRecord]:
        """Those taken by that time, and those before that offset, whose clock may be ahead."""
        due = []
        while self._scans and (
            (self._scans[0].time_ms or 0) <= time_ms or self._scans[0].record.offset < offset
        ):
            due.append(self._scans.pop(0))
        self.released += len(due)
        return due

    def _keep(self, arrived: list[DecodedSighting]) -> None:
        self._arrived = arrived
        times = [*map(time_of, arrived)]
        self._earliest_ms = min(times, default=YEAR_2200_MS)
        self._latest_ms = max(times, default=0)
        self._due_ms = grid_line_after(self._earliest_ms, self._window_ms)
