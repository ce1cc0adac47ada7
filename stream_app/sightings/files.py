"""Merging a whole file's sightings, whose rows may be in any order and may have no times."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise
from operator import itemgetter

from schemas.times import YEAR_2000_MS
from stream_app.records import DecodedRecord, DecodedSighting
from stream_app.sightings.clocks import MAX_LATENESS_MS
from stream_app.sightings.scans import MAX_CARRIED_MS
from stream_app.sightings.tag import PendingTag
from stream_app.sightings.windows import time_of

LONGEST_TURN = 8
"""Rows. Where one receiver has more in a row on average, the file is made of receivers' logs."""
MOST_STEPS_BACK = 0.1
"""Of its rows. With more that go back on their own receiver's time, a file is in no order."""


def merge_file(
    decoded: Iterable[DecodedRecord | DecodedSighting],
    window_s: float,
    counts: Counter[str] | None = None,
) -> list[DecodedRecord]:
    """The scans, in the order of their records' offsets but each tag's in the order of time.

    A tag with no times gets scans with none. `counts` is added to, as `Merger.counts` is.
    """
    window_ms, counts = round(window_s * 1000), Counter() if counts is None else counts
    sightings = defaultdict[tuple[str, str], list[DecodedSighting]](list)
    scans = defaultdict[tuple[str, str], list[DecodedRecord]](list)
    for one in decoded:
        if isinstance(one, DecodedRecord):
            scans[one.site, one.scan.device_id].append(one)
        else:
            own = sightings[one.site, one.device_id]
            if own and one.label == own[-1].label:
                one.label = own[-1].label  # A label is most of a sighting's memory.
            own.append(one)
    for key, own in sightings.items():
        merged = _tag_scans(own, window_ms, counts)
        if key in scans:
            merged = sorted(merged + scans[key], key=lambda scan: scan.time_ms or 0)
        scans[key] = merged
    placed = [
        pair
        for own_scans in scans.values()
        for pair in zip(sorted(scan.record.offset for scan in own_scans), own_scans, strict=True)
    ]
    return [scan for _, scan in sorted(placed, key=itemgetter(0))]


def _tag_scans(
    rows: list[DecodedSighting], window_ms: int, counts: Counter[str]
) -> list[DecodedRecord]:
    first_ms = next((one.time_ms for one in rows if one.time_ms is not None), None)
    if first_ms is None:
        rows = _timed_by_rounds(rows, window_ms)
    else:
        previous_ms = first_ms
        for one in rows:  # A receiver with no clock was heard when the row before it was.
            previous_ms = one.time_ms = one.time_ms or previous_ms
        if not _shows_wrong_clock(rows):
            rows.sort(key=time_of)
    tag = PendingTag(window_ms, counts)
    scans = [scan for one in rows for scan in tag.add(one) or ()] + tag.close()
    if first_ms is None:
        for scan in scans:
            scan.time_ms = scan.scan.time = None
    return scans


def _shows_wrong_clock(rows: list[DecodedSighting]) -> bool:
    """Whether the rows are in the order of their arrival, and their times are far from that."""
    times = [*map(time_of, rows)]
    # Times go back just once where two files were joined.
    if sum(earlier - later > MAX_LATENESS_MS for earlier, later in pairwise(times)) <= 1:
        return False
    last_ms, steps_back = dict[str, int](), 0
    for one, time_ms in zip(rows, times, strict=True):
        steps_back += time_ms < last_ms.get(one.receiver, 0)
        last_ms[one.receiver] = time_ms
    return steps_back <= MOST_STEPS_BACK * len(rows) and not _are_logs(rows)


def _are_logs(rows: list[DecodedSighting]) -> bool:
    """Whether one receiver's rows come after another's."""
    turns = 1 + sum(one.receiver != other.receiver for one, other in pairwise(rows))
    return turns == len({one.receiver for one in rows}) or turns * LONGEST_TURN < len(rows)


def _timed_by_rounds(rows: list[DecodedSighting], window_ms: int) -> list[DecodedSighting]:
    """Gives a window to each round, which ends when a receiver comes again or the label changes."""
    if _are_logs(rows):
        rows = _interleaved(rows)
    # Rounds are so far apart that nothing is carried from one to the next.
    time_ms, step_ms, heard = YEAR_2000_MS, MAX_CARRIED_MS + window_ms, set[str]()
    for previous, one in zip(rows[:1] + rows, rows, strict=False):
        comes_again = one.receiver in heard and one.receiver != previous.receiver
        if comes_again or one.label != previous.label:
            time_ms, heard = time_ms + step_ms, set()
        heard.add(one.receiver)
        one.time_ms = time_ms
    return rows


def _interleaved(rows: list[DecodedSighting]) -> list[DecodedSighting]:
    """At each label, every receiver's rows are spread evenly over the same time."""
    logs = defaultdict[str, dict[str, list[DecodedSighting]]](lambda: defaultdict(list))
    for one in rows:
        logs[repr(one.label)][one.receiver].append(one)
    placed = [
        ((number, at / len(log)), one)
        for number, by_receiver in enumerate(logs.values())
        for log in by_receiver.values()
        for at, one in enumerate(log)
    ]
    return [one for _, one in sorted(placed, key=itemgetter(0))]
