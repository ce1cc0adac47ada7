"""How the default recipe reads signals: its scales, and what it does to a scan first."""

import math
from typing import NamedTuple, Self, TypeVar

import numpy as np

from stream_app.engine.arrays import Floats, Ints, Mask, starts_of
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.inputs.sparse_rows import UNKNOWN
from stream_app.engine.runtime.kernels import Runner, in_kernels, kernel

FAINTEST_DBM = -109
"""Just under what any radio reports. It is level 0."""
RANGE_DB = 80
"""From there up to -29 dBm, which a device hears beside an access point. That is level 1."""
LEAST_LEVEL = 0.05
"""The faintest reading still counts for more than silence."""
STRONGEST_MARGIN_DB = 4
"""The most by which a scan's strongest reading may exceed its second, so that one hotspot or moved
access point can be outvoted. It was set on the public surveys."""
# Phones list what they heard up to 30 s ago. These two were set on the mall's training walks.
HALF_WEIGHT_AGE_S = 8
"""A reading this much older than its scan's freshest counts half."""
RANKED_DB_PER_S = 2
"""When a scan's strongest readings are picked, an old one ranks as this much weaker."""
MOST_READINGS = 96
"""Only a scan's strongest are read, and any that tie with the last. Each costs time, and faint or
old ones say little."""
FAINT_SQUARE = 0.01
"""A scan counts as half faint when the squared length of its strong view is this. That is one
reading at about -72 dBm."""
TINY = 1e-12
"""Starts a sum that is divided by, for a scan with no known readings."""

Values = TypeVar("Values", float, Floats)


@in_kernels
def level(dbm: Values) -> Values:
    """From near 0, for the faintest signal that a radio hears, to 1 beside an access point."""
    return np.minimum(np.maximum((dbm - FAINTEST_DBM) / RANGE_DB, LEAST_LEVEL), 1)  # type: ignore[no-any-return]


@in_kernels
def strength(dbm: Values) -> Values:
    """The level squared. It favours strong readings, which say the most about where a device is."""
    return level(dbm) ** 2


@in_kernels
def freshness(age_s: Values) -> Values:
    """A reading's weight, falling from 1 like a Cauchy kernel."""
    return 1 / (1 + (age_s / HALF_WEIGHT_AGE_S) ** 2)  # type: ignore[return-value]


class HeardReadings(NamedTuple):
    """`Readings`, where kernels run."""

    starts: Ints
    columns: Ints
    dbm: Floats
    age_s: Floats

    @classmethod
    def of(cls, readings: Readings, runner: Runner) -> Self:
        age_s = readings.age_s
        return cls(
            runner.from_numpy(readings.starts, np.int64),
            runner.from_numpy(readings.columns, np.int64),
            runner.from_numpy(readings.dbm),
            runner.zeros(len(readings.dbm)) if age_s is None else runner.from_numpy(age_s),
        )


class ReadingChoice(NamedTuple):
    """Which of each scan's readings are read: the strongest of those that the model knows."""

    is_kept: Mask
    # These have an entry for each scan.
    kept: Ints
    known: Ints
    strongest_column: Ints
    most_dbm: Floats
    """No reading counts for more."""

    @classmethod
    def of(cls, heard: HeardReadings, runner: Runner, most: int) -> Self:
        scans = len(heard.starts) - 1
        choice = cls(
            is_kept=runner.zeros(len(heard.dbm), dtype=np.bool_),
            kept=runner.zeros(scans, dtype=np.int64),
            known=runner.zeros(scans, dtype=np.int64),
            strongest_column=runner.zeros(scans, dtype=np.int64),
            most_dbm=runner.zeros(scans),
        )
        tallies = runner.scratch(scans, 1 - FAINTEST_DBM, dtype=np.int64)
        runner.run(_choose, scans, heard, most, tallies, choice)
        return choice


class PreparedScans(NamedTuple):
    """The chosen readings, as the network and the radio map take them."""

    starts: Ints
    columns: Ints
    dbm: Floats
    weights: Floats
    every: Floats
    """One of the network's two views, in each of which a scan has unit length, so that a phone's
    gain matters little. Every reading counts in this one."""
    strong: Floats
    """Strong readings rule the other."""
    faintness: Floats
    """For each scan. Unit length hides that one heard next to nothing, as in a lift."""

    @classmethod
    def of(cls, heard: HeardReadings, choice: ReadingChoice, runner: Runner) -> Self:
        starts = starts_of(runner.to_numpy(choice.kept))
        scans, count = len(starts) - 1, int(starts[-1])
        prepared = cls(
            starts=runner.from_numpy(starts, np.int64),
            columns=runner.zeros(count, dtype=np.int64),
            dbm=runner.zeros(count),
            weights=runner.zeros(count),
            every=runner.zeros(count),
            strong=runner.zeros(count),
            faintness=runner.zeros(scans),
        )
        runner.run(_prepare, scans, heard, choice, prepared)
        return prepared


class ReadScans(NamedTuple):
    """Scans at each step of reading them."""

    heard: HeardReadings
    choice: ReadingChoice
    prepared: PreparedScans

    @classmethod
    def of(cls, readings: Readings, runner: Runner, most: int = MOST_READINGS) -> Self:
        heard = HeardReadings.of(readings, runner)
        choice = ReadingChoice.of(heard, runner, most)
        return cls(heard, choice, PreparedScans.of(heard, choice, runner))


@kernel
def _choose(
    first: int, end: int, heard: HeardReadings, most: int, tallies: Ints, out: ReadingChoice
) -> None:
    for scan in range(first, end):
        start, stop = heard.starts[scan], heard.starts[scan + 1]
        columns, dbm = heard.columns[start:stop], heard.dbm[start:stop]
        out.strongest_column[scan], out.most_dbm[scan] = _strongest_and_cap(columns, dbm)
        is_kept, count = out.is_kept[start:stop], 0
        for at in range(len(columns)):
            is_kept[at] = columns[at] != UNKNOWN
            count += is_kept[at]
        out.known[scan] = out.kept[scan] = count
        if count > most:
            ranked = dbm, heard.age_s[start:stop], out.most_dbm[scan]
            out.kept[scan] = _keep_strongest(is_kept, *ranked, most, tallies[first])


@kernel
def _prepare(
    first: int, end: int, heard: HeardReadings, choice: ReadingChoice, out: PreparedScans
) -> None:
    for scan in range(first, end):
        start, stop = out.starts[scan], out.starts[scan + 1]
        columns, dbm = out.columns[start:stop], out.dbm[start:stop]
        weights, reading, at = out.weights[start:stop], heard.starts[scan], 0
        # A reading that is not kept is written over, which is quicker than a branch.
        while at < len(columns):
            columns[at] = heard.columns[reading]
            dbm[at] = min(heard.dbm[reading], choice.most_dbm[scan])
            weights[at] = freshness(heard.age_s[reading])
            at += choice.is_kept[reading]
            reading += 1
        every, strong = out.every[start:stop], out.strong[start:stop]
        out.faintness[scan] = _fill_views(every, strong, dbm, weights)


@in_kernels
def _strongest_and_cap(columns: Ints, dbm: Floats) -> tuple[int, float]:
    """The column of the strongest known reading, and the most that any may count for."""
    column, best, second = 0, -math.inf, float(FAINTEST_DBM)
    for at in range(len(columns)):
        if columns[at] != UNKNOWN:
            second = max(second, min(best, dbm[at]))
            if dbm[at] >= best:
                column, best = columns[at], dbm[at]
    return column, second + STRONGEST_MARGIN_DB


@in_kernels
def _keep_strongest(
    is_kept: Mask, dbm: Floats, age_s: Floats, most_dbm: float, most: int, tally: Ints
) -> int:
    """Returns how many. It is a counting sort, with a histogram by whole decibels in `tally`."""
    for weakness in range(len(tally)):
        tally[weakness] = 0
    for at in range(len(dbm)):
        tally[_weakness(min(dbm[at], most_dbm), age_s[at])] += is_kept[at]
    weakest, kept = 0, tally[0]
    while kept < most:
        weakest += 1
        kept += tally[weakest]
    for at in range(len(dbm)):
        is_kept[at] &= _weakness(min(dbm[at], most_dbm), age_s[at]) <= weakest
    return int(kept)


@in_kernels
def _weakness(dbm: float, age_s: float) -> int:
    return max(int(min(-FAINTEST_DBM, RANKED_DB_PER_S * age_s - dbm)), 0)


@in_kernels
def _fill_views(every: Floats, strong: Floats, dbm: Floats, weights: Floats) -> float:
    """Returns the scan's faintness."""
    every_square = strong_square = TINY
    for at in range(len(dbm)):
        every[at] = level(dbm[at]) * weights[at]
        strong[at] = every[at] * strength(dbm[at])
        every_square += every[at] ** 2
        strong_square += strong[at] ** 2
    every_scale, strong_scale = 1 / math.sqrt(every_square), 1 / math.sqrt(strong_square)
    for at in range(len(dbm)):
        every[at] *= every_scale
        strong[at] *= strong_scale
    return FAINT_SQUARE / (FAINT_SQUARE + strong_square)
