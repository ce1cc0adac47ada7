"""Which rows of a long table, with a row for each reading, make one scan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

LONGEST_SCAN_MS = 5000
"""A phone takes up to about four seconds to go through the channels."""
MINUTE_MS = 60_000

Heard = tuple[str, float | str | None, str]
"""A reading's access point, its signal, and its age if it has one."""


@dataclass(slots=True)
class Draft:
    """A scan as its table has it."""

    line: int
    given: dict[str, str]
    """The text of each role that its first row fills."""
    heard: list[Heard] = field(default_factory=list)
    ticks: float = 0
    """Its time, in whatever unit the table has."""
    time_ms: int | None = None
    """The same, if it comes from a clock that was set."""

    def addresses(self) -> set[str]:
        return {address for address, _, _ in self.heard}

    def repeats(self) -> int:
        """How many readings are of an address that it has already, at another signal."""
        return len({reading[:2] for reading in self.heard}) - len(self.addresses())


def are_times_of_readings(runs: Sequence[Sequence[Draft]]) -> bool:
    """Each run is one device's drafts at one place, which were grouped by their exact times.

    Successive scans hear much the same access points, where the parts of one scan share none.
    """
    pairs = [pair for run in runs for pair in pairwise(run)]
    apart = sum(
        _are_close(*pair) and not pair[0].addresses() & pair[1].addresses() for pair in pairs
    )
    return 2 * apart > len(pairs)


def joined_into_scans(run: Sequence[Draft]) -> Iterator[Draft]:
    """A repeated address shows that a scan has ended: at the longest pause since it was heard."""
    first, last_heard, pauses, latest = 0, dict[str, int](), [], run[0].ticks
    for at, draft in enumerate(run):
        pauses.append(draft.ticks - latest)
        latest = max(latest, draft.ticks)
        repeated = max((last_heard.get(name, -1) for name in draft.addresses()), default=-1)
        if draft.time_ms and pauses[at] > LONGEST_SCAN_MS:
            repeated = at - 1
        if repeated >= first:
            cut = max(range(at, repeated, -1), key=pauses.__getitem__)
            yield _joined(run[first:cut])
            first = cut
        last_heard |= dict.fromkeys(draft.addresses(), at)
    yield _joined(run[first:])


def are_whole_minutes(drafts: Sequence[Draft]) -> bool:
    """As a spreadsheet leaves times that it has shown without their seconds."""
    return all(draft.time_ms and draft.time_ms % MINUTE_MS == 0 for draft in drafts)


def _are_close(one: Draft, other: Draft) -> bool:
    if one.time_ms and other.time_ms:
        return abs(other.time_ms - one.time_ms) <= LONGEST_SCAN_MS
    return min(len(one.heard), len(other.heard)) == 1


def _joined(parts: Sequence[Draft]) -> Draft:
    latest = max(parts, key=lambda part: part.ticks)
    heard = [reading for part in parts for reading in part.heard]
    return Draft(parts[0].line, latest.given, heard, latest.ticks, latest.time_ms)
