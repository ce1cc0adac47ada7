"""Which scans a sample keeps.

Room is shared out among groups of devices by max-min fairness: each group's first scan comes before
any group's second. A scan's priority depends on its own group's scans, so no group can push another
below an equal share. A group's own scans take turns by day, and within a day by place.
"""

from collections.abc import Iterable
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from stream_app.engine.arrays import Doubles, Ints

GROUPS = 256
"""Few enough that a group holds many devices at a large site, and enough that three devices are in
three groups 99 times in 100."""
KEPT_DAYS = 14
"""After the day on which a scan arrived: two weeks show what is there on every working day."""
BYTES_PER_SCAN = 2048
"""Room for 250 readings. A larger scan counts as more than one."""
LARGEST_SHARE = 1 / 3
"""Of a sample's room, for one group. The three devices that healing needs can then fill it."""
REPEAT_COST = 7
"""What a group's scan adds to its later ones from the same place, beside the 1 that it adds to all.
So a parked device keeps an eighth as many as one that goes everywhere."""
HALF_SHARE_DAYS = 3
"""A day that arrived this long ago has half of today's room, since healing can use only what came
after a change."""

ENTRY = np.dtype(
    [
        ("day", ">u2"),  # When it was taken, since 1970 in UTC.
        ("group", "u1"),
        ("checksum", ">u4"),  # Of its packed readings.
        ("arrival_day", ">u2"),
        ("place", ">u2"),  # A hash of its strongest access point's name.
        ("bytes", ">u2"),
        ("draw", ">f4"),  # Random. Among scans that are alike in all else, the lowest are kept.
    ]
)
"""All that is known of a sampled scan without unpacking it. It is big-endian, so that entries sort
as their bytes do."""
Entries = NDArray[np.void]


def groups_of(device_ids: Iterable[str]) -> Ints:
    return np.fromiter(map(crc32, map(str.encode, device_ids)), np.int64) % GROUPS


def are_current(entries: Entries, today: int) -> NDArray[np.bool_]:
    return np.asarray(entries["arrival_day"] >= today - KEPT_DAYS)


def room_of(entries: Entries) -> Doubles:
    """What each takes, counted in scans."""
    return np.asarray(np.maximum(1, entries["bytes"] / BYTES_PER_SCAN))


def selected(entries: Entries, most_scans: int, today: int) -> Ints:
    """The rows to keep, the least dispensable first. Of a scan that came twice, the first stays."""
    rows = np.flatnonzero(are_current(entries, today))
    identity = _key(entries[rows], "day", "group", "checksum")
    rows = rows[np.unique(identity, return_index=True)[1]]
    rows = _in_turn(entries, rows[entries["draw"][rows].argsort(kind="stable")], today)
    ordered = entries[rows]
    room = room_of(ordered)
    priority = _running_total(ordered, room, "group")
    priority += REPEAT_COST * (_running_total(ordered, room, "group", "place") - room)
    order = priority.argsort(kind="stable")
    is_within_share = priority[order] <= np.ceil(LARGEST_SHARE * most_scans)
    return np.asarray(rows[order[is_within_share & (room[order].cumsum() <= most_scans)]])


def _in_turn(entries: Entries, rows: Ints, today: int) -> Ints:
    """So that a group's days take turns, and each day's places, the least sampled first."""

    def rank(*fields: str) -> Doubles:
        return _running_total(entries[rows], np.ones(len(rows)), *fields)

    repeat = rank("group", "day", "place")
    order = repeat.argsort(kind="stable")
    rows, repeat = rows[order], repeat[order]
    rows = rows[np.lexsort([rank("place"), repeat])]
    age_days = (today - entries["arrival_day"][rows].astype(np.int64)).clip(min=0)
    turn = rank("group", "day") * (1 + age_days / HALF_SHARE_DAYS)
    return np.asarray(rows[np.lexsort([~entries["day"][rows], turn])])


def _key(entries: Entries, *fields: str) -> NDArray[Any]:
    key = np.zeros(len(entries), np.int64)
    for field in fields:
        key = key << 8 * ENTRY[field].itemsize | entries[field]
    return key


def _running_total(entries: Entries, values: Doubles, *fields: str) -> Doubles:
    """For each entry, the sum of its value and those of earlier entries with the same fields."""
    key = _key(entries, *fields)
    order = key.argsort(kind="stable")
    sums = values[order].cumsum()
    is_first = np.diff(key[order], prepend=-1) != 0
    totals = np.empty(len(key))
    totals[order] = sums - np.maximum.accumulate((sums - values[order]) * is_first)
    return totals
