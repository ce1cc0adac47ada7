"""The order of healing's steps, from recent scans or from newer labels."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from stream_app.engine.arrays import Doubles, Ints, starts_of
from stream_app.engine.drift.quorum import FEWEST_DAYS, FEWEST_DEVICES, LEAST_CHANGE
from stream_app.engine.drift.summary import FEWEST_SCANS
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.frame import Frame
from trainer.healing.changes import AccessPointChanges
from trainer.healing.detection import FoundChanges
from trainer.healing.evidence import ChangeEvidence
from trainer.healing.expectation import is_heard
from trainer.healing.imputation import imputed
from trainer.healing.matching import Matching
from trainer.healing.moved_anchors import moved_anchors
from trainer.healing.observers import FEWEST_HEARINGS, Observers
from trainer.healing.pairing import OlderPoints, by_labels
from trainer.healing.recent import RecentScans
from trainer.healing.record import HealedSurvey
from trainer.surveys.points import apart_by_cell
from trainer.surveys.survey import Survey

LEAST_MATCHED = 0.2
"""A share of the recent scans. Less says nothing of whether the site has changed."""
BRIDGED_SHARE = 0.75
"""Of older scans. The rest stay as they were, in case newer labels are only one device's."""

_QUORUM = f"{FEWEST_DEVICES} devices on {FEWEST_DAYS} days"
TOO_FEW = f"Healing waits for scans from {_QUORUM}."
TOO_FEW_SINCE = f"Access points have just changed, and healing waits for {_QUORUM} after that."
UNMATCHED = (
    "Too few recent scans sound like any in the survey to heal it from. If they are of this site,"
    " survey it again."
)
NEVER_HEARD = (
    "No recent scan hears some of the access points, and none has taken their place. They are kept,"
    " since these devices may lack their band."
)
TOO_FEW_TO_TELL = (
    "There are too few recent scans to tell whether access points have changed. No device counts"
    " for more of them than the next busiest."
)
UNCHANGED = "The access points have not changed enough to matter."


def heal(
    survey: Survey, recent: RecentScans, frame: Frame, denied: Sequence[str] = ()
) -> HealedSurvey:
    """Every scan keeps its label, and only its signals change."""
    # 1. Take an even sample, without the names that only passers-by bring.
    recent = recent.evened(rng := np.random.default_rng(0))
    names = AccessPoints.among([*survey.access_points.names, *recent.heard(FEWEST_HEARINGS)])
    older, newer = survey.readings_for(names), recent.readings_for(names).known()
    newer, observers = newer.without(names.columns(denied)), Observers.of(recent)
    if not observers.are_enough:
        return HealedSurvey(survey, AccessPointChanges(), TOO_FEW)

    # 2. Leave out the scans from before the latest change.
    points = OlderPoints.of(_points_of(survey, frame))
    matching = Matching(older, points, newer, observers, len(names))
    is_outdated = matching.outdated()
    was_heard = matching.heard_before(is_outdated) | recent.is_chosen
    since_day = int(recent.day[is_outdated].max(initial=-1)) + 1
    matching = matching.take(np.flatnonzero(~is_outdated))

    # 3. Match the rest to the survey, and find what has changed.
    evidence, found = matching.settled()
    if found.most_changed_share(evidence, survey.cell, was_heard) < LEAST_CHANGE:
        days = len(np.unique(recent.day[recent.day >= since_day]))
        share = found.most_changed_share(evidence, survey.cell, found.is_gone)
        reasons = {
            UNMATCHED: evidence.matched_share < LEAST_MATCHED,
            TOO_FEW_SINCE: days < observers.fewest_days and is_outdated.mean() > LEAST_CHANGE,
            NEVER_HEARD: share >= LEAST_CHANGE,
            TOO_FEW_TO_TELL: len(recent) < FEWEST_SCANS,
        }
        detail = next((reason for reason, holds in reasons.items() if holds), UNCHANGED)
        return HealedSurvey(survey, AccessPointChanges(), detail)

    # 4. Give the surveyed scans the readings that they would have now.
    readings = imputed(evidence, found, np.ones(len(older), bool), rng)
    changes = found.named(names.names)
    changes.surveyed_scans = int((readings.hashes() != older.hashes()).sum())
    changes.recent_scans = len(matching.newer)
    healed = Survey.joined([replace(survey, access_points=names, readings=readings)])
    return HealedSurvey(healed, changes, f"Healed the {changes}.", since_day)


def bridged(parts: Sequence[Survey], frame: Frame) -> Survey:
    """The parts, the oldest first, as one survey, in which each is healed by the later ones."""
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
    # Ranges are never borrowed, since a donor's is off by as much as the donor is away.
    if (ranges := older.ranges) and newer.ranges:
        moved = moved_anchors(ranges, points[old], newer.ranges, points[new])
        older = older.with_ranges(ranges.keep(~np.isin(ranges.columns, moved)))
    pairing, observers = by_labels(points[old], points[new], rng), Observers.of_labels(len(new))
    count = len(survey.access_points)
    is_shared = is_heard(older, count) & is_heard(newer, count)
    evidence = ChangeEvidence.of(older, newer, pairing, observers, is_shared)
    may_change = rng.random(len(old)) < BRIDGED_SHARE
    return imputed(evidence, FoundChanges.of(evidence), may_change, rng)


def _points_of(survey: Survey, frame: Frame) -> Doubles:
    """A zone with no coordinates is one spot, apart from all others as a floor is."""
    zone = (np.unique(survey.zone, return_inverse=True)[1] + 1) * ~survey.is_placed
    metres = np.nan_to_num(frame.to_metres(survey.xy))
    return apart_by_cell(metres, survey.cell + len(survey.cells) * zone)
