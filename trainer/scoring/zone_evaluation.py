"""Scoring a model by its zones, where it or the labels have no coordinates."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from stream_app.engine.engine import Engine
from stream_app.errors import InputError
from trainer.scoring.errors import mean_of
from trainer.scoring.evaluation import overlap_of, part_played, track_steps_of
from trainer.scoring.predictions import Predictions
from trainer.surveys.survey import Survey

CONFIDENCE_EDGES = (0, 0.5, 0.7, 0.9, 0.99, 1)
"""Of the bands in which confidence is compared with the truth. Most answers are in the last two."""


class ConfidenceBand(BaseModel):
    least: float
    most: float
    scans: int
    mean_confidence: float
    accuracy: float


class ZoneAccuracy(BaseModel):
    """Of the scans whose labels name a zone."""

    zone_accuracy: float
    """A scan with no fix counts as wrong."""
    located_zone_accuracy: float | None
    """Of the located scans, as are the next two."""
    mean_zone_confidence: float | None
    calibration_error: float | None
    """The expected calibration error: the bands' |confidence - accuracy|, weighted by scans."""
    confidence_bands: list[ConfidenceBand]
    cell_accuracy: float | None
    """Null unless the model has several floors, and the labels name them."""
    false_zone_changes: int
    """From one scan of a track to the next, into a zone that the device was not in."""


class ZoneEvaluation(ZoneAccuracy):
    """Its own scores are those of single scans."""

    model: str
    used_for: Literal["training", "validation"] | None
    """As in `Evaluation`, as is `seen`."""
    seen: int
    unseen_zone_accuracy: float | None
    tuning_zone_accuracy: float | None
    scans: int
    without_zone: int
    """Other scans, which are left out since their labels name none."""
    located_share: float
    no_fix_share: float
    unsurveyed: int
    """Scans from zones that the model does not know. None of them can be right."""
    unsurveyed_no_fix_share: float | None
    tracks: ZoneAccuracy | None
    """With tracking, if any scan closely follows another of its device."""

    def caution(self) -> str | None:
        if not self.used_for:
            return None
        said = part_played(self.used_for, self.seen, self.scans)
        if self.unseen_zone_accuracy is not None:
            return f"{said} Of the others, {self.unseen_zone_accuracy:.1%} are right."
        if self.tuning_zone_accuracy is not None:
            return f"{said} In tuning, {self.tuning_zone_accuracy:.1%} of zones were right."
        return said


def is_scored_by_zone(engine: Engine, survey: Survey) -> bool:
    return not (engine.manifest.has_coordinates and survey.has_coordinates)


def zoned_part(engine: Engine, survey: Survey) -> Survey:
    if not engine.manifest.zones:
        raise InputError("These labels are zones with no coordinates, and the model has no zones.")
    if not len(scans := np.flatnonzero(survey.zone != "")):
        raise InputError("The model answers with zones alone, and none of these labels names one.")
    return survey if len(scans) == len(survey) else survey.take(scans)


def evaluate_zones(engine: Engine, survey: Survey) -> ZoneEvaluation:
    stages = Predictions.single_and_tracked(engine, zoned_part(engine, survey))
    return zone_evaluation_of(engine, *stages, given=len(survey))


def zone_evaluation_of(
    engine: Engine, single: Predictions, tracked: Predictions, given: int
) -> ZoneEvaluation:
    """`given` counts the scans with no zone too."""
    used_for, is_seen = overlap_of(engine, single)
    survey, known = single.survey, set(engine.manifest.zones)
    is_unsurveyed = np.array([zone not in known for zone in survey.zone])
    return ZoneEvaluation(
        **dict(_accuracy(single)),
        model=engine.version,
        used_for=used_for,
        seen=int(is_seen.sum()),
        unseen_zone_accuracy=mean_of(single.right_zone[~is_seen]),
        tuning_zone_accuracy=engine.manifest.scores.get("zone_accuracy"),
        scans=len(survey),
        without_zone=given - len(survey),
        located_share=single.located.mean(),
        no_fix_share=(~single.located).mean(),
        unsurveyed=is_unsurveyed.sum(),
        unsurveyed_no_fix_share=mean_of(~single.located[is_unsurveyed]),
        tracks=_accuracy(tracked) if len(track_steps_of(single).after) else None,
    )


def _accuracy(predictions: Predictions) -> ZoneAccuracy:
    located, bands = predictions.located, _bands(predictions)
    gaps = sum(band.scans * abs(band.mean_confidence - band.accuracy) for band in bands)
    names_floor = np.array([cell.named_floor is not None for cell in predictions.survey.cells])
    on_floor = names_floor[predictions.survey.cell] & (len(predictions.manifest.cells) > 1)
    before, after = track_steps_of(predictions)
    zone, true = predictions.zone, predictions.survey.zone
    return ZoneAccuracy(
        zone_accuracy=predictions.right_zone.mean(),
        located_zone_accuracy=mean_of(predictions.right_zone[located]),
        mean_zone_confidence=mean_of(predictions.zone_confidence[located]),
        calibration_error=gaps / located.sum() if bands else None,
        confidence_bands=bands,
        cell_accuracy=mean_of(predictions.right_cell[located & on_floor]),
        false_zone_changes=(
            (zone[after] != zone[before])
            & (zone[after] != true[after])
            & (zone[after] != true[before])
        ).sum(),
    )


def _bands(predictions: Predictions) -> list[ConfidenceBand]:
    confidence = predictions.zone_confidence[predictions.located]
    right = predictions.right_zone[predictions.located]
    band = np.digitize(confidence, CONFIDENCE_EDGES[1:-1])
    return [
        ConfidenceBand(
            least=CONFIDENCE_EDGES[number],
            most=CONFIDENCE_EDGES[number + 1],
            scans=(band == number).sum(),
            mean_confidence=confidence[band == number].mean(),
            accuracy=right[band == number].mean(),
        )
        for number in np.unique(band)
    ]
