"""Telling the time from several receivers' clocks, of which some may be wrong.

No clock is believed alone, and none is modelled, since it may drift or jump. A sighting whose time
the other receivers contradict takes the time of theirs that arrived next to it. Sightings that
arrive in the order of their times contradict nothing, however old they are.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from operator import attrgetter

from stream_app.records import DecodedSighting
from stream_app.sightings.windows import Window, time_of

MAX_LATENESS_MS = 10_000
"""Twice a gateway's usual time between uploads. A greater disagreement is a wrong clock."""
AGREEMENT_MS = 1000
"""Two times agree within this, as a clock in whole seconds does with a finer one."""
FEWEST_VOTING = 16
"""Sightings: enough that one receiver's repeats of an advertisement cannot fill the vote."""
_receiver_and_time = attrgetter("receiver", "time_ms")


def agreed_time_ms(arrived: Sequence[DecodedSighting]) -> int:
    """The time that most of the receivers which still hear the tag have reached."""
    voting = arrived[-max(FEWEST_VOTING, len(arrived) * 2 // 3) :]
    reached = sorted(dict[str, int](map(_receiver_and_time, voting)).values())
    last = arrived[-1]
    if len(reached) == 1 and last.receiver == arrived[0].receiver:
        return reached[0] - MAX_LATENESS_MS  # Other receivers' uploads may be on their way.
    agreed_ms = reached[(len(reached) - 1) // 2]
    # Receivers that report in turn would otherwise keep each window open for half a round.
    is_next_in_turn = 0 < time_of(last) - agreed_ms < MAX_LATENESS_MS / 2 and _is_on_time(last)
    return time_of(last) if is_next_in_turn else agreed_ms


def correct_times(
    arrived: Sequence[DecodedSighting],
    windows: Sequence[Window],
    until_ms: float,
    suspected: Collection[str],
) -> list[DecodedSighting]:
    """Returns those that it has given another time. Windows that end by `until_ms` are closing.

    `windows` lacks the sightings that came too late for their own, which always get another. So
    do those of a closing window whose receivers are all `suspected` from the windows before.
    """
    span_ms = time_of(windows[-1].sightings[-1]) - time_of(windows[0].sightings[0])
    shared = [len(window.sightings) for window in windows if len(window.receivers) > 1]
    if span_ms <= MAX_LATENESS_MS and sum(shared) == len(arrived):
        return []
    trusted, tolerances_ms = set[DecodedSighting](), dict[DecodedSighting, float]()
    best = max(windows, key=lambda window: (len(window.receivers), -_skew_ms(window.sightings[0])))
    for window in windows:
        is_alone = len(window.receivers) == 1
        has_most = 2 * len(window.receivers & best.receivers) > len(best.receivers)
        if has_most or (span_ms <= MAX_LATENESS_MS and not is_alone):
            trusted.update(window.sightings)
        elif window.end_ms > until_ms or not window.receivers.issubset(suspected):
            # Until its window closes, a receiver that seems ahead may only be the first to upload.
            is_strict = is_alone and window.end_ms <= until_ms
            tolerance_ms = AGREEMENT_MS if is_strict else MAX_LATENESS_MS
            tolerances_ms |= dict.fromkeys(window.sightings, tolerance_ms)
    last = arrived[-1]
    if time_of(last) > until_ms and _is_on_time(last) and _is_on_time(best.sightings[0]):
        trusted.add(last)  # It starts the next burst.
    alone = {one for window in windows if len(window.receivers) == 1 for one in window.sightings}
    corrected = []
    for one, previous, following in _with_neighbours(arrived, trusted):
        nearest = min(filter(None, (previous, following)), key=partial(_arrival_gap_ms, one))
        out_of_order_ms = max(
            time_of(previous) - time_of(one) if previous else 0,
            time_of(one) - time_of(following) if following else 0,
        )
        allowed_ms = tolerances_ms.get(one, -math.inf)
        if out_of_order_ms > allowed_ms or (
            one in alone and _is_mistimed(one, nearest, allowed_ms)
        ):
            one.time_ms = nearest.time_ms
            corrected.append(one)
    return corrected


def closing_windows(windows: Sequence[Window], until_ms: float) -> list[Window]:
    """Those that end by then, in the order in which they are to be answered."""
    closing = [window for window in windows if window.end_ms <= until_ms]
    if not closing or windows[-1].end_ms - closing[0].end_ms <= MAX_LATENESS_MS:
        return closing
    first = closing[0].sightings[0]
    is_alone = len(closing) == 1 and len(closing[0].receivers) == 1
    if is_alone and windows[1].end_ms - closing[0].end_ms > MAX_LATENESS_MS:
        return []  # The next window will show whether this receiver's clock is slow.
    # Any that arrived first but are far ahead: all the clocks went back, as in a second replay.
    ahead = [
        window
        for window in windows
        if time_of(last := window.sightings[-1]) > time_of(first) + MAX_LATENESS_MS
        and last.offset < first.offset
    ]
    return ahead + [window for window in closing if window not in ahead]


def _with_neighbours(
    arrived: Sequence[DecodedSighting], trusted: set[DecodedSighting]
) -> Iterator[tuple[DecodedSighting, DecodedSighting | None, DecodedSighting | None]]:
    """Each of the others, with the trusted ones that arrived just before it and just after."""
    previous, between = None, list[DecodedSighting]()
    for one in arrived:
        if one not in trusted:
            between.append(one)
            continue
        if between:
            yield from ((other, previous, one) for other in between)
            between = []
        previous = one
    yield from ((other, previous, None) for other in between)


def _is_mistimed(one: DecodedSighting, nearest: DecodedSighting, allowed_ms: float) -> bool:
    """By its record's time, if that bears out its neighbour's. It may be sent late, not early."""
    if not _is_on_time(nearest) or _arrival_gap_ms(one, nearest) > AGREEMENT_MS:
        return False
    return not -AGREEMENT_MS <= (one.record_ms or 0) - time_of(one) <= allowed_ms


def _skew_ms(one: DecodedSighting) -> int:
    return 0 if one.record_ms is None else abs(time_of(one) - one.record_ms)


def _is_on_time(one: DecodedSighting) -> bool:
    """Whether its record's time bears it out, which it never does in a replay."""
    return one.record_ms is not None and _skew_ms(one) <= AGREEMENT_MS


def _arrival_gap_ms(one: DecodedSighting, other: DecodedSighting) -> int:
    return abs((one.record_ms or 0) - (other.record_ms or 0))
