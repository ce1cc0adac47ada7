"""When a device counts as silent: by its own rhythm, leaving out Wayfix's outages."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

SILENT_AFTER_INTERVALS = 3.5
"""Two lost reports in a row are not yet a silence."""
SOONEST_SILENCE_MS = 60_000
"""A device that roams between access points may be off the network for half of this."""
FIRST_SILENCE_MS = 2 * 3600_000
"""Until a device's rhythm is known. Tags commonly report at least hourly."""
BURST_SHARE = 0.1
"""Scans within this share of a pause after its end are one report, as from a tag that wakes."""
HALF_LIFE_MS = 24 * 3600_000
"""Of an interval that is not seen again, so a tag that is quick only while it moves keeps it."""
MOST_RECOVERY_MS = 60_000
"""Devices take a while to connect again, so an outage counts for up to this much longer."""
EVERY_SITE = ""
"""An outage's site, if it is of all of them. No site has this name."""


class Rhythm(Struct, array_like=True, gc=False):
    """The longest interval that a device has lately left twice in a row, so never one silence."""

    last_ms: int
    pause_ms: int = 0
    pause_end_ms: int = 0
    interval_ms: float = 0

    def observe(self, time_ms: int) -> None:
        gap_ms, self.last_ms = time_ms - self.last_ms, max(time_ms, self.last_ms)
        if gap_ms > 0 and time_ms - self.pause_end_ms > BURST_SHARE * self.pause_ms:
            faded_ms = self.interval_ms * 0.5 ** ((time_ms - self.pause_end_ms) / HALF_LIFE_MS)
            self.interval_ms = max(faded_ms, min(gap_ms, self.pause_ms))
            self.pause_ms, self.pause_end_ms = gap_ms, time_ms


def silence_ms(scans: Rhythm, arrivals: Rhythm) -> int:
    """A device that sends its scans in batches is as slow as those."""
    if not scans.interval_ms:
        return FIRST_SILENCE_MS
    interval_ms = max(scans.interval_ms, arrivals.interval_ms)
    return max(SOONEST_SILENCE_MS, int(SILENT_AFTER_INTERVALS * interval_ms))


class Outage(NamedTuple):
    """A time in which a site's scans may not have got through."""

    site: str
    since_ms: int
    until_ms: int


class Outages:
    def __init__(self, outages: Iterable[Outage] = ()) -> None:
        self._outages = sorted(outages, key=lambda one: one.since_ms)
        self._sites = {one.site for one in self._outages}
        self._spans: dict[str, list[tuple[int, int]]] = {}

    def deadline_ms(self, site: str, start_ms: int, wait_ms: int) -> int:
        """When Wayfix will have been working for `wait_ms` since the start."""
        spans, deadline_ms = self._spans_of(site), start_ms + wait_ms
        for index in range(bisect_right(spans, start_ms, key=lambda one: one[1]), len(spans)):
            since_ms, until_ms = spans[index]
            if since_ms > deadline_ms:
                break
            deadline_ms += until_ms - max(since_ms, start_ms)
        return deadline_ms

    def _spans_of(self, site: str) -> list[tuple[int, int]]:
        """In order, with no overlaps. Sites with no outage of their own share one list."""
        site = site if site in self._sites else EVERY_SITE
        if site not in self._spans:
            spans = self._spans[site] = []
            for own_site, since_ms, until_ms in self._outages:
                if own_site in {site, EVERY_SITE}:
                    end_ms = until_ms + min(MOST_RECOVERY_MS, until_ms - since_ms)
                    if spans and since_ms <= spans[-1][1]:
                        spans[-1] = spans[-1][0], max(spans[-1][1], end_ms)
                    else:
                        spans.append((since_ms, end_ms))
        return self._spans[site]
