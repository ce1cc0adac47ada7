"""Every figure of a report on zones alone, and what they mean."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import BaseModel

from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.text import some_of
from trainer.scoring.bootstrap import resampled_means
from trainer.scoring.predictions import Predictions
from trainer.scoring.report.figures import Cost, cost_of, device_types_of
from trainer.scoring.report.findings import FEWEST_SCANS_TO_NAME, NOTABLE_SHARE
from trainer.scoring.scan_results import ScanResults
from trainer.scoring.weak_zones import (
    FEWEST_MISTAKES,
    WeakZone,
    ZoneScores,
    training_scans,
    weak_zones,
    zone_scores,
)
from trainer.scoring.zone_evaluation import ZoneEvaluation, zone_evaluation_of
from trainer.training.holdout import groups_of
from trainer.training.record import Curves, TrainingRecord

MOST_WEAK_ZONES = 8
"""As many as someone will go and survey."""
MOST_CONFUSIONS = 20
"""Pairs of zones. Each zone's own row has the rest."""
NOTABLE_GAP = 0.1
"""Between confidence and accuracy, or between one device's accuracy and the site's."""


class ConfusedPair(BaseModel):
    zone: str
    taken_for: str
    scans: int
    share: float
    """Of the first zone's scans."""


class DeviceAccuracy(BaseModel):
    name: str
    scans: int
    no_fix: int
    zone_accuracy: float


class ZoneReport(BaseModel):
    model: str
    recipe: str
    findings: list[str]
    weak_zones: list[WeakZone]
    evaluation: ZoneEvaluation
    accuracy_interval: tuple[float, float]
    """Of 95%, with whole visits, or thirds of a zone's only visit, resampled."""
    zones: list[ZoneScores]
    """The least accurate first."""
    confusions: list[ConfusedPair]
    device_types: list[DeviceAccuracy]
    losses: Curves
    cost: Cost


def zone_report_of(
    model: Model, engine: Engine, single: Predictions, tracked: Predictions, given: int
) -> ZoneReport:
    evaluation, survey = zone_evaluation_of(engine, single, tracked, given), single.survey
    zones = zone_scores(ScanResults.of(single), training_scans(model))
    pairs = [
        ConfusedPair(zone=one.zone, taken_for=other, scans=scans, share=scans / one.scans)
        for one in zones
        for other, scans in one.taken_for.items()
    ]
    pairs = sorted(pairs, key=lambda pair: -pair.scans)[:MOST_CONFUSIONS]
    devices = [
        DeviceAccuracy(
            name=name,
            scans=own.sum(),
            no_fix=(own & ~single.located).sum(),
            zone_accuracy=single.right_zone[own].mean(),
        )
        for name, own in device_types_of(survey)
    ]
    right = single.right_zone.astype(np.float64)
    draws = resampled_means(right, groups_of(survey, model.manifest.frame))
    return ZoneReport(
        model=model.version,
        recipe=model.manifest.recipe,
        findings=[*_findings(evaluation, zones), *_patterns(evaluation, pairs, devices)],
        weak_zones=weak_zones(zones)[:MOST_WEAK_ZONES],
        evaluation=evaluation,
        accuracy_interval=np.quantile(draws, [0.025, 0.975]).tolist(),
        zones=sorted(zones, key=lambda one: (not one.scans, one.accuracy or 0)),
        confusions=pairs,
        device_types=devices,
        losses=TrainingRecord.of(model).losses,
        cost=cost_of(model, engine, survey.readings_for(engine.access_points)),
    )


def _findings(result: ZoneEvaluation, zones: Sequence[ZoneScores]) -> Iterator[str]:
    if caution := result.caution():
        yield caution
    if unknown := [one.zone for one in zones if one.training_scans == 0]:
        yield (
            f"The model has never seen {some_of(unknown)}, so those {result.unsurveyed:,} scans"
            f" count as wrong. {result.unsurveyed_no_fix_share:.0%} of them get no fix."
        )
    surveyed = [one for one in zones if one.training_scans != 0]
    no_fix, scans = sum(one.no_fix for one in surveyed), sum(one.scans for one in surveyed)
    if no_fix > NOTABLE_SHARE * scans:
        yield (
            f"{no_fix / scans:.0%} of the scans from surveyed zones get no fix: they are from"
            " corners that the survey missed, or its access points have changed."
        )
    if untested := [one.zone for one in zones if not one.scans]:
        yield f"No scan here is from {some_of(untested)}, so nothing is known of that."


def _patterns(
    result: ZoneEvaluation, pairs: Sequence[ConfusedPair], devices: Sequence[DeviceAccuracy]
) -> Iterator[str]:
    if pairs and (pair := pairs[0]).scans >= FEWEST_MISTAKES and pair.share > NOTABLE_SHARE:
        yield (
            f"The commonest mistake is to take {pair.zone} for {pair.taken_for}, in"
            f" {pair.share:.0%} of its scans."
        )
    large = [one for one in devices if one.scans >= FEWEST_SCANS_TO_NAME]
    worst = min(large, key=lambda one: one.zone_accuracy, default=None)
    if worst and worst.zone_accuracy < result.zone_accuracy - NOTABLE_GAP:
        yield (
            f"The weakest device is {worst.name}: {worst.zone_accuracy:.0%} right, against"
            f" {result.zone_accuracy:.0%} overall. Add scans from it to the survey."
        )
    sure, right = result.mean_zone_confidence or 0, result.located_zone_accuracy or 0
    if abs(sure - right) > NOTABLE_GAP:
        yield (
            f"Its confidence is {sure:.0%} on average where {right:.0%} of its answers are right,"
            f" so it is {'too sure of' if sure > right else 'less sure than it could be of'} these"
            " scans."
        )
