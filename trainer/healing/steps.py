"""The order of healing's steps, from recent scans or from newer labels."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stream_app.engine.arrays import Doubles, Ints, Mask, starts_of
from stream_app.engine.drift.quorum import LEAST_CHANGE
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.frame import Frame
from trainer.healing.change_days import outdated
from trainer.healing.changes import AccessPointChanges
from trainer.healing.comparison import ChangeEvidence, Comparison
from trainer.healing.expectation import has_any, hearings
from trainer.healing.imputation import imputed
from trainer.healing.moved_anchors import moved_anchors
from trainer.healing.pairing import by_labels, by_signals, signatures
from trainer.healing.recent import RecentScans
from trainer.healing.witnesses import FEWEST_HEARINGS, Witnesses, sums_by
from trainer.surveys.points import apart_by_cell
from trainer.surveys.survey import Survey

PASSES = 3
"""Each matches the scans afresh, without what the last found changed, and with the successors."""
FEWEST_SCANS_IN_A_CELL = 30
"""For its changes to be reason enough to heal."""
BRIDGED_SHARE = 0.75
"""Of older scans. The rest stay as they were, in case newer labels are only one device's."""


class HealedSurvey(NamedTuple):
    survey: Survey
    changes: AccessPointChanges
    detail: str
    """A sentence on what was found."""
    since_day: int = 0
    """Recent scans from before it predate the change."""


def heal(
    survey: Survey, recent: RecentScans, frame: Frame, denied: Sequence[str] = ()
) -> HealedSurvey:
    recent = recent.evened(rng := np.random.default_rng(0))
    names = AccessPoints.among([*survey.access_points.names, *recent.heard(FEWEST_HEARINGS)])
    older, points = survey.readings_for(names), _points_of(survey, frame)
    newer = recent.readings_for(names).known().without(names.columns(denied))
    witnesses = Witnesses.of(recent)
    if not witnesses.are_enough:
        return HealedSurvey(survey, AccessPointChanges(), "Too few.")

    evidence = _compared(older, points, newer, witnesses, len(names), 1)[0]
    is_unsurveyed = np.bincount(older.columns, minlength=len(names)) == 0
    chance = evidence.by_older.chance + evidence.by_peers.chance * is_unsurveyed
    is_outdated = outdated(hearings(newer, len(names)), chance, witnesses)
    since_day = int(np.median(recent.day[is_outdated])) + 1 if is_outdated.any() else 0
    scans = np.flatnonzero(~is_outdated)
    newer, witnesses = newer.take(scans), witnesses.take(scans)
    if not witnesses.are_enough:
        return HealedSurvey(survey, AccessPointChanges(), "Too few.")

    evidence, found = _compared(older, points, newer, witnesses, len(names), PASSES)
    share = _changed_share(evidence, found, survey.cell)
    import os

    if os.environ.get("DBG"):
        print("outdated", is_outdated.mean().round(2), share)
    if share < LEAST_CHANGE:
        return HealedSurvey(
            survey, AccessPointChanges(), "The access points are as the survey has them."
        )
    levelled = replace(
        newer, dbm=newer.dbm - evidence.by_older.offset_db[newer.rows].astype(np.float32)
    )
    healed = imputed(
        older,
        levelled,
        evidence.pairing.donors,
        found,
        may_change=np.ones(len(older), bool),
        rng=rng,
    )

    def named(columns):
        return [names.names[at] for at in columns]

    changes = AccessPointChanges(
        gone=named(np.flatnonzero(found.is_gone)),
        new=named(np.flatnonzero(found.is_new)),
        moved=named(np.flatnonzero(found.is_moved)),
        replaced=dict(
            zip(named(found.replacements.old), named(found.replacements.new), strict=True)
        ),
        surveyed_scans=int((healed.hashes() != older.hashes()).sum()),
        recent_scans=len(newer),
    )
    whole = Survey.joined([replace(survey, access_points=names, readings=healed)])
    return HealedSurvey(whole, changes, f"Healed {changes}.", since_day)


def _compared(older, points, newer, witnesses, count, passes):
    is_shared = np.bincount(older.columns, minlength=count) > 0
    is_shared &= witnesses.of_any_day().bear_out(hearings(newer, count))
    is_same, is_usable, renamed = is_shared, is_shared, older
    for _ in range(passes):
        pairing = by_signals(
            signatures(renamed, is_usable), points, signatures(newer, is_usable), witnesses
        )
        evidence = ChangeEvidence.of(older, newer, pairing, witnesses, is_same)
        found = Comparison.of(evidence)
        is_same = is_shared & ~found.is_doubtful
        is_usable = is_same.copy()
        is_usable[found.replacements.new] = True
        renamed = found.replacements.applied_to(older, np.ones(len(older), bool), count)
    return evidence, found


def _changed_share(evidence: ChangeEvidence, found: Comparison, cell: Ints) -> float:
    """Of the strength that was heard or expected, in the cell where that is most."""
    matches, by_older = evidence.pairing.matches, evidence.by_older
    in_cell = sums_by(cell, matches.T)
    both = in_cell @ (by_older.strength + by_older.expected)
    is_busy = in_cell.sum(axis=1) >= FEWEST_SCANS_IN_A_CELL
    return float(((both @ found.is_changed)[is_busy] / both.sum(axis=1)[is_busy]).max(initial=0))


def bridged(parts: Sequence[Survey], frame: Frame) -> Survey:
    """The parts, the oldest first, as one survey, with each brought up to date by the later."""
    survey = Survey.joined(parts)
    points, rng = _points_of(survey, frame), np.random.default_rng(0)
    updated = [
        _bridged(survey, points, np.arange(first, end), np.arange(end, len(survey)), rng)
        for first, end in pairwise(starts_of(np.array([*map(len, parts)])))
    ]
    return replace(survey, readings=Readings.joined(updated))


def _bridged(
    survey: Survey, points: Doubles, old: Ints, new: Ints, rng: np.random.Generator
) -> Readings:
    older, newer = survey.readings.take(old), survey.readings.take(new)
    if not len(new):
        return older
    if (ranges := older.ranges) and newer.ranges:
        moved = moved_anchors(ranges, points[old], newer.ranges, points[new])
        older = older.with_ranges(ranges.keep(~np.isin(ranges.columns, moved)))
    pairing, every = (
        by_labels(points[old], points[new], rng),
        np.ones(len(survey.access_points), bool),
    )
    found = Comparison.of(
        ChangeEvidence.of(older, newer, pairing, Witnesses.of_labels(len(new)), every)
    )
    return imputed(
        older,
        newer,
        pairing.donors,
        found,
        may_change=rng.random(len(old)) < BRIDGED_SHARE,
        rng=rng,
    )


def _points_of(survey: Survey, frame: Frame) -> Doubles:
    """A zone with no coordinates is one spot, apart from all others as a floor is."""
    zone = (np.unique(survey.zone, return_inverse=True)[1] + 1) * ~survey.is_placed
    metres = np.nan_to_num(frame.to_metres(survey.xy))
    return apart_by_cell(metres, survey.cell + len(survey.cells) * zone)
