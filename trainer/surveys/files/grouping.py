"""Which rows of a long table, with a row for each reading, make one scan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise

from schemas.times import moment_ms
from stream_app.errors import InputError
from trainer.surveys.files.dates import Dates
from trainer.surveys.files.rows import Origin

LONGEST_SCAN_MS = 5000
"""A phone takes up to about four seconds to go through the channels."""
MINUTE_MS = 60_000

Heard = tuple[str, float | str | None, str, float | str | None]
"""A reading's access point, its signal, its age if it has one, and its range in metres."""


@dataclass(slots=True)
class Draft:
    """A scan as its table has it."""

    line: int
    given: dict[str, str]
    """The text of each role that its first row fills."""
    heard: list[Heard] = field(default_factory=list)
    in_columns: dict[str, float | str] = field(default_factory=dict)
    """The signals under a wide table's access points, of those that it heard."""
    ticks: float = 0
    """Its time, in whatever unit the table has."""
    time_ms: int | None = None
    """The same, if it comes from a clock that was set."""

    def addresses(self) -> set[str]:
        return {reading[0] for reading in self.heard}


Run = Sequence[Draft]
"""One device's rows at one place, grouped by their scan's id or else by their exact time."""


def scans_among(
    runs: Sequence[Run], dates: Dates, origin: Origin, *, may_count_from_boot: bool
) -> list[Draft]:
    drafts = [*chain.from_iterable(runs)]
    is_by_time = all("time" in one.given and "scan_id" not in one.given for one in drafts)
    for draft in drafts if is_by_time else ():
        time = dates.read(draft.given["time"]) or 0.0
        draft.ticks = time if isinstance(time, float) else time.timestamp()
        draft.time_ms = moment_ms(time, None)
    _require_one_scan_each(drafts, origin)
    if not is_by_time:
        return drafts
    if not _are_times_of_readings(runs, by_clock=True):
        # Microseconds since boot can look like Unix time, with readings minutes apart.
        if not (may_count_from_boot and _are_times_of_readings(runs, by_clock=False)):
            return drafts
        for draft in drafts:
            draft.time_ms = None
            del draft.given["time"]
    origin.warn("Its readings each have a time, so a scan ends where an address repeats.")
    return [scan for run in runs for scan in _joined_into_scans(run)]


def _require_one_scan_each(drafts: Sequence[Draft], origin: Origin) -> None:
    # A spreadsheet saves times as it shows them, which is often without their seconds.
    are_minutes = all(draft.time_ms and draft.time_ms % MINUTE_MS == 0 for draft in drafts)
    for draft in drafts:
        addresses = len(draft.addresses())
        if draft.given.keys() & {"scan_id", "time"}:
            is_several = (
                are_minutes
                and len({(name, dbm, metres) for name, dbm, _, metres in draft.heard})
                > 1.5 * addresses
            )
        else:
            is_several = len(draft.heard) > addresses
        if is_several:
            raise InputError(
                f"{origin.at(draft.line)}, begins several scans at one place, and nothing tells"
                " them apart: add a scan_id or time column with seconds, or name one with --column"
                " scan_id=HEADER."
            )


def _are_times_of_readings(runs: Sequence[Run], *, by_clock: bool) -> bool:
    """Successive scans hear much the same access points, where the parts of one share none."""

    def are_parts(one: Draft, other: Draft) -> bool:
        if by_clock and one.time_ms and other.time_ms:
            is_close = abs(other.time_ms - one.time_ms) <= LONGEST_SCAN_MS
        else:
            is_close = min(len(one.heard), len(other.heard)) == 1
        return is_close and one.addresses().isdisjoint(other.addresses())

    pairs = [pair for run in runs for pair in pairwise(run)]
    return 2 * sum(are_parts(*pair) for pair in pairs) > len(pairs)


def _joined_into_scans(run: Run) -> Iterator[Draft]:
    """A repeated address shows that a scan has ended: at the longest pause since it was heard."""
    first, last_heard, pauses, latest = 0, dict[str, int](), [], run[0]
    for at, draft in enumerate(run):
        pauses.append(draft.ticks - latest.ticks)
        repeated = max((last_heard.get(name, -1) for name in draft.addresses()), default=-1)
        if draft.time_ms and latest.time_ms and draft.time_ms > latest.time_ms + LONGEST_SCAN_MS:
            repeated = at - 1
        if repeated >= first:
            cut = max(range(at, repeated, -1), key=pauses.__getitem__)
            yield _joined(run[first:cut])
            first = cut
        last_heard |= dict.fromkeys(draft.addresses(), at)
        latest = draft if draft.ticks > latest.ticks else latest
    yield _joined(run[first:])


def _joined(parts: Run) -> Draft:
    latest = max(parts, key=lambda part: part.ticks)
    return Draft(parts[0].line, latest.given, [one for part in parts for one in part.heard])
