"""Cutting a tag's sightings into windows, by their times alone."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import attrgetter

from stream_app.records import DecodedSighting

# Receivers report one advertisement at slightly different times. That burst is kept together.
BURST_GAP = 1 / 16
"""Of a window: the longest gap within a burst."""
BURST_LENGTH = 1 / 8
"""Of a window: how far a burst may run past its end."""
SHORTEST_WINDOW = 1 / 2
"""Of a window. One that opens just before a grid line stays open past it."""

time_of: Callable[[DecodedSighting], int] = attrgetter("time_ms")
"""By now every sighting has a time."""
receiver_of: Callable[[DecodedSighting], str] = attrgetter("receiver")
offset_of: Callable[[DecodedSighting], int] = attrgetter("offset")


@dataclass(slots=True, eq=False)
class Window:
    sightings: list[DecodedSighting]
    """In the order of their times."""
    end_ms: int
    receivers: set[str]


def grid_line_after(time_ms: int, window_ms: int) -> int:
    """Windows end at multiples of their length, so every reader of a topic cuts the same ones."""
    return time_ms - time_ms % window_ms + window_ms


def cut(sightings: Iterable[DecodedSighting], window_ms: int, closed_ms: int) -> list[Window]:
    """No window spans `closed_ms`, up to which the tag has been answered."""
    ordered = sorted(sightings, key=time_of)
    times = [*map(time_of, ordered)]
    shortest_ms, gap_ms = round(SHORTEST_WINDOW * window_ms), round(BURST_GAP * window_ms)
    overrun_ms, count = round(BURST_LENGTH * window_ms), len(times)
    windows, start = [], 0
    while start < count:
        first_ms = times[start]
        end_ms = max(grid_line_after(first_ms, window_ms), first_ms + shortest_ms)
        limit_ms = end_ms + overrun_ms
        if first_ms < closed_ms:
            end_ms, limit_ms = min(end_ms, closed_ms), min(limit_ms, closed_ms)
        stop = bisect_left(times, end_ms, start)
        while stop < count and times[stop] < limit_ms and times[stop] < times[stop - 1] + gap_ms:
            end_ms, stop = times[stop] + 1, stop + 1
        part = ordered[start:stop]
        windows.append(Window(part, end_ms, {*map(receiver_of, part)}))
        start = stop
    return windows
