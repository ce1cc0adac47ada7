"""Telling the time from several receivers' clocks, of which some may be wrong.

No clock is believed alone, and none is modelled, since it may drift or jump. A sighting whose time
the other receivers contradict takes the time of theirs that arrived next to it. Sightings that
arrive in the order of their times contradict nothing, however old they are.
"""

import math
from collections.abc import Sequence
from itertools import accumulate

from stream_app.records import DecodedSighting
from stream_app.sightings.windows import Window, time_of

MAX_LATENESS_MS = 10_000
"""Twice a gateway's usual time between uploads. A greater disagreement is a wrong clock."""
AGREEMENT_MS = 1000
"""Two times agree within this, as a clock in whole seconds does with a finer one."""
FEWEST_VOTING = 16
"""Sightings: enough that one receiver's repeats of an advertisement cannot fill the vote."""


def agreed_time_ms(arrived: Sequence[DecodedSighting]) -> int:
    """The time that most of the receivers which still hear the tag have reached."""
    voting = arrived[-max(FEWEST_VOTING, len(arrived) * 2 // 3) :]
    reached = sorted({one.receiver: time_of(one) for one in voting}.values())
    last = arrived[-1]
    if len(reached) == 1 and last.receiver == arrived[0].receiver:
        return reached[0] - MAX_LATENESS_MS  # Other receivers' uploads may be on their way.
    agreed_ms = reached[(len(reached) - 1) // 2]
    # Receivers that report in turn would otherwise keep each window open for half a round.
    is_next_in_turn = 0 < time_of(last) - agreed_ms < MAX_LATENESS_MS / 2 and _is_on_time(last)
    return time_of(last) if is_next_in_turn else agreed_ms


def correct_times(
    arrived: Sequence[DecodedSighting], windows: Sequence[Window], until_ms: float
) -> list[DecodedSighting]:
    """Returns those that it has given another time. Windows that end by `until_ms` are closing.

    A window is trusted if it has most of the receivers of the one that has most.
    `windows` lacks the sightings that came too late for their own, which always get another.
    """
    best = max(windows, key=lambda window: (len(window.receivers), -_skew_ms(window.sightings[0])))
    trusted: set[DecodedSighting] = set()
    tolerances_ms: dict[DecodedSighting, int] = {}
    for window in windows:
        if 2 * len(window.receivers & best.receivers) > len(best.receivers):
            trusted.update(window.sightings)
        else:
            # Until its window closes, a receiver that seems ahead may only be the first to upload.
            is_alone = len(window.receivers) == 1 and window.end_ms <= until_ms
            tolerance_ms = AGREEMENT_MS if is_alone else MAX_LATENESS_MS
            tolerances_ms |= dict.fromkeys(window.sightings, tolerance_ms)
    if len(trusted) == len(arrived):
        return []
    marks = [one if one in trusted else None for one in arrived]
    before = accumulate(marks, _latest)
    after = reversed([*accumulate(reversed(marks), _latest)])
    corrected = []
    for one, previous, following in zip(arrived, before, after, strict=True):
        if one not in trusted:
            neighbours = [other for other in (previous, following) if other]
            nearest = min(neighbours, key=lambda other: _arrival_gap_ms(one, other))
            disagreement_ms = max(
                time_of(previous) - time_of(one) if previous else 0,
                time_of(one) - time_of(following) if following else 0,
                _skew_ms(one) if _is_on_time(nearest) and _arrive_together(one, nearest) else 0,
            )
            if disagreement_ms > tolerances_ms.get(one, -math.inf):
                one.time_ms = nearest.time_ms
                corrected.append(one)
    return corrected


def _latest(
    earlier: DecodedSighting | None, later: DecodedSighting | None
) -> DecodedSighting | None:
    return later or earlier


def _skew_ms(one: DecodedSighting) -> int:
    return 0 if one.record_ms is None else abs(time_of(one) - one.record_ms)


def _is_on_time(one: DecodedSighting) -> bool:
    """Whether its record's time bears it out, which it never does in a replay."""
    return one.record_ms is not None and _skew_ms(one) <= AGREEMENT_MS


def _arrival_gap_ms(one: DecodedSighting, other: DecodedSighting) -> int:
    return abs((one.record_ms or 0) - (other.record_ms or 0))


def _arrive_together(one: DecodedSighting, other: DecodedSighting) -> bool:
    return _arrival_gap_ms(one, other) <= AGREEMENT_MS
