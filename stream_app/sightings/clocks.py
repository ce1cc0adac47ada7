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
    best = max(windows, key=lambda window: (len(window.receivers), -_skew_ms(window.sightings[0])))
    trusted, tolerances_ms = list[DecodedSighting](), dict[DecodedSighting, float]()
    for window in windows:
        is_alone = len(window.receivers) == 1
        if (span_ms <= MAX_LATENESS_MS and not is_alone) or _agrees_with(window, best):
            trusted += window.sightings
        elif window.end_ms > until_ms:
            # Until its window closes, a receiver that seems ahead may only be the first to upload.
            tolerances_ms |= dict.fromkeys(window.sightings, MAX_LATENESS_MS)
        elif not window.receivers.issubset(suspected):
            tolerance_ms: float = AGREEMENT_MS if is_alone else MAX_LATENESS_MS
            tolerances_ms |= dict.fromkeys(window.sightings, tolerance_ms)
    alone = {one for window in windows if len(window.receivers) == 1 for one in window.sightings}
    corrected = []
    for one, previous, following in _with_neighbours(arrived, {*trusted}):
        nearest = min(filter(None, (previous, following)), key=partial(_arrival_gap_ms, one))
        disagreement_ms = max(
            time_of(previous) - time_of(one) if previous else 0,
            time_of(one) - time_of(following) if following else 0,
        )
        tolerance_ms = tolerances_ms.get(one, -math.inf)
        if one in alone and _is_on_time(nearest) and _arrival_gap_ms(one, nearest) <= AGREEMENT_MS:
            # Its record tells against it too. It can have been sent late, but not early.
            disagreement_ms = max(disagreement_ms, _skew_ms(one))
            if time_of(one) > (one.record_ms or 0) + AGREEMENT_MS:
                tolerance_ms = min(tolerance_ms, AGREEMENT_MS)
        if disagreement_ms > tolerance_ms:
            one.time_ms = nearest.time_ms
            corrected.append(one)
    return corrected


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


def _agrees_with(window: Window, best: Window) -> bool:
    """It has most of the same receivers, or their records bear out the times of both."""
    if 2 * len(window.receivers & best.receivers) > len(best.receivers):
        return True
    return _is_on_time(window.sightings[0]) and _is_on_time(best.sightings[0])


def _skew_ms(one: DecodedSighting) -> int:
    return 0 if one.record_ms is None else abs(time_of(one) - one.record_ms)


def _is_on_time(one: DecodedSighting) -> bool:
    """Whether its record's time bears it out, which it never does in a replay."""
    return one.record_ms is not None and _skew_ms(one) <= AGREEMENT_MS


def _arrival_gap_ms(one: DecodedSighting, other: DecodedSighting) -> int:
    return abs((one.record_ms or 0) - (other.record_ms or 0))
