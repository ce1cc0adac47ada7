"""Getting a survey ready for a recipe."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree

from schemas.anchor import Anchor
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS
from stream_app.engine.model.manifest import Cell
from stream_app.engine.model.recipe import Recipe
from stream_app.engine.runtime.devices import CPU
from stream_app.engine.runtime.memory import keep_freed_memory
from stream_app.errors import InputError
from stream_app.text import some_of
from trainer.surveys.anchor_checks import (
    FARTHEST_ANCHOR_M,
    MIN_ANCHORS,
    require_coordinates,
    require_spread,
)
from trainer.surveys.anchors import xy_of
from trainer.surveys.facts import NO_FACTS, SiteFacts
from trainer.surveys.kinds import on_floors_of, without_coordinates
from trainer.surveys.mobility import Mobility, mobile_access_points
from trainer.surveys.outlines import warn_of_empty
from trainer.surveys.overlap import is_among, seen_arrays
from trainer.surveys.requirements import require_trainable, usable
from trainer.surveys.survey import Survey
from trainer.training.holdout import Holdout, has_enough_spots
from trainer.training.job import Job, Progress, no_progress
from trainer.training.samples import Samples
from trainer.training.zone_holdout import ZoneHoldout

log = logging.getLogger(__name__)


def for_validation(validation: Survey, training: Sequence[Survey]) -> Survey:
    """With labels of the training scans' kind."""
    validation = without_repeats(validation, training)
    if training[0].has_coordinates:
        if not validation.has_coordinates:
            raise InputError("The validation scans need x and y, since the survey has them.")
        return validation
    zones = {zone for part in training for zone in part.zone}
    if not (scans := [at for at, zone in enumerate(validation.zone) if zone in zones]):
        raise InputError("No validation scan is in a zone of the survey.")
    if left_out := len(validation) - len(scans):
        log.warning("Leaving out %d validation scans from no zone of the survey.", left_out)
    return on_floors_of(
        Survey.joined(training), without_coordinates(validation.take(np.array(scans)))
    )


def without_repeats(validation: Survey, training: Sequence[Survey]) -> Survey:
    """Tuning on scans that it has learned would make a model's radius too narrow."""
    is_repeat = is_among(validation, seen_arrays(training))
    if is_repeat.all():
        raise InputError("Every validation scan is in the survey too: validate on other scans.")
    if is_repeat.any():
        log.warning("Leaving out %d validation scans that are in the survey too.", is_repeat.sum())
        return validation.take(np.flatnonzero(~is_repeat))
    return validation


def without_ranges(survey: Survey, why: str) -> Survey:
    readings = survey.readings
    if readings.ranges is None:
        return survey
    if not len(readings.dbm):
        raise InputError(f"{why}. The survey has nothing but ranges.")
    log.warning("%s: leaving out the ranges.", why)
    return Survey.joined([replace(survey, readings=readings.with_ranges(None))])


def cleaned(survey: Survey, denied: Sequence[str] = ()) -> tuple[Survey, list[str]]:
    """The survey without denied and travelling access points, and the travelling ones' names."""
    zones = set(survey.zone)
    if not survey.has_coordinates:
        survey = without_ranges(
            survey, "Ranges need labels with x and y, and these have zones alone"
        )
    survey = usable(survey.without(denied))
    require_trainable(survey)
    if not survey.has_coordinates:
        if lost := zones - set(survey.zone):
            log.warning("No scan is left in these zones: %s.", some_of(sorted(lost)))
        return on_floors_of(survey, survey), []
    if travelling := [
        one.name for one in mobile_access_points(survey) if one.kind is Mobility.TRAVELS
    ]:
        log.warning(
            "Leaving out %d access points that travel: see `wayfix check`.", len(travelling)
        )
        survey = usable(survey.without(travelling))
    return survey, travelling


def usable_anchors(
    anchors: Sequence[Anchor], denied: Sequence[str], recipe: Recipe
) -> list[Anchor]:
    if anchors and recipe is not Recipe.DEFAULT:
        log.warning("The %s recipe makes no use of anchors.", recipe)
        return []
    unwanted = set(AccessPoints.among(denied).names)
    return [anchor for anchor in anchors if anchor.canonical_name not in unwanted]


def cleaned_for(
    recipe: Recipe, survey: Survey | None, facts: SiteFacts
) -> tuple[Survey | None, list[str]]:
    """As `cleaned`. Anchors make up for what a survey lacks, so that one scan will do, or none."""
    if survey and facts.anchors:
        require_coordinates(survey)
    if survey and len(facts.anchors) >= MIN_ANCHORS:
        allowed = survey.without(facts.denied)
        scans = np.flatnonzero(allowed.readings.most_of_a_kind >= MIN_KNOWN_ACCESS_POINTS)
        if not has_enough_spots(survey.cell[scans], survey.frame().to_metres(survey.xy[scans])):
            _require_spread(facts)
            _require_near_anchors(survey, facts)
            if left_out := len(survey) - len(scans):
                log.warning("Leaving out %d scans that hear fewer than two anchors.", left_out)
            return (allowed.take(scans) if len(scans) else None), []
    if survey is None:
        _require_spread(facts)
        return None, []
    if recipe is Recipe.PAPER:
        survey = without_ranges(survey, "The paper recipe takes signals alone")
    survey, travelling = cleaned(survey, facts.denied)
    if facts.outlines and survey.has_coordinates and not facts.anchors:
        warn_of_empty(survey, facts.outlines)
    return survey, travelling


def _require_near_anchors(survey: Survey, facts: SiteFacts) -> None:
    """Among a few labels, one that is far off would stretch the site's area to reach it."""
    frame = facts.frame_of_anchors()
    anchors = KDTree(frame.to_metres(xy_of(facts.anchors)))
    away_m = anchors.query(frame.to_metres(survey.xy))[0]
    if away_m[farthest := away_m.argmax()] > FARTHEST_ANCHOR_M:
        raise InputError(
            f"The label in {survey.file[farthest]} {survey.line[farthest]} is"
            f" {away_m[farthest]:,.0f} m from the nearest anchor: correct its x and y."
        )


def _require_spread(facts: SiteFacts) -> None:
    if not facts.anchors:
        raise InputError("Training needs a survey, or anchors, or both.")
    require_spread(facts.anchors, facts.frame_of_anchors())


def require_fit_for_training(survey: Survey) -> None:
    """Training's own first steps, so that what passes here passes there."""
    job = prepare(cleaned(survey)[0], seed=0)
    if job.has_coordinates:
        Holdout.for_survey(job.samples).folds(1, job.rng)
    else:
        ZoneHoldout.for_survey(job.samples).folds(job.rng)


def prepare(
    survey: Survey | None,
    seed: int,
    validation: Survey | None = None,
    device: torch.device = CPU,
    progress: Progress = no_progress,
    facts: SiteFacts = NO_FACTS,
) -> Job:
    """The job also knows the anchors, floors and zones that no label has reached."""
    anchors, outlines = facts.anchors, facts.outlines if facts.anchors else ()
    names, cells = {one.name for one in anchors}, {Cell(one.building, one.floor) for one in anchors}
    named_zones = {one.zone for one in outlines}
    if survey:
        survey = survey if anchors else usable(survey)
        names, cells = names | {*survey.access_points.names}, cells | {*survey.cells}
        named_zones |= set(survey.zone) - {""}
    access_points, zones = AccessPoints.among(names), sorted(named_zones)
    frame = survey.frame() if survey else facts.frame_of_anchors()

    def samples(scans: Survey | None) -> Samples:
        if scans is None:
            return Samples.at(np.zeros((0, 2)), *np.zeros((2, 0), np.int64))
        if survey and survey.readings.ranges is None:
            scans = replace(scans, readings=scans.readings.with_ranges(None))
        return Samples.of(scans, access_points, sorted(cells), frame, zones).answerable()

    tuning = None if validation is None else samples(validation)
    if tuning is not None and len(tuning) == 0:
        raise InputError("No validation scan hears two of the survey's access points.")
    keep_freed_memory()
    torch.manual_seed(seed)
    return Job(
        samples(survey),
        tuning,
        access_points.names,
        sorted(cells),
        zones,
        frame,
        np.random.default_rng(seed),
        device,
        progress,
        has_coordinates=survey is None or survey.has_coordinates,
        anchors=anchors,
        outlines=outlines,
        stays_surveyed=facts.stays_surveyed,
    )
