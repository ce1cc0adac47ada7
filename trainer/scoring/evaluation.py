"""Scoring a model on a survey, with the very engine that serves it."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from stream_app.engine.arrays import Mask
from stream_app.engine.engine import Engine
from stream_app.errors import InputError
from trainer.scoring.errors import SubsetScores, mean_of
from trainer.scoring.predictions import Predictions
from trainer.surveys.overlap import has_healed, is_among
from trainer.surveys.survey import Survey
from trainer.surveys.tracks import TrackSteps

NEGLIGIBLE_SEEN_SHARE = 0.01
"""Where few access points are heard, some scans are equal by chance."""
UNSURVEYED = "The model is unsurveyed: it rests on where the anchors hang, and labels improve it."
IGNORES_RANGES = "These scans' ranges are not used, since the model was trained with none."


class Scores(BaseModel):
    """Errors are planar, wrong floors included, and in the survey's units unless they say _m.

    They cover every scan with two known access points. Refusing one of those gains nothing: it
    is scored at the estimate that was withheld.
    """

    mean_error: float
    median_error: float
    rmse: float
    p95_error: float
    mean_error_m: float
    median_error_m: float
    rmse_m: float
    p95_error_m: float
    building_accuracy: float
    cell_accuracy: float
    radius_coverage: float | None
    """The share of located scans whose radius holds the truth."""
    zone_accuracy: float | None
    """Of the scans whose labels name a zone."""
    mean_zone_confidence: float | None
    false_floor_changes: int
    """From one scan of a track to the next, into a cell that the device was not in."""
    floor_changes_shown: float | None
    """The share of real ones that show within two scans."""
    still_step_m: float | None
    """The mean step between the positions of a device that has not moved."""


class Evaluation(Scores):
    """Its own scores are those of single scans."""

    model: str
    unsurveyed: bool
    """Whether the model rests on where its anchors hang, in place of a survey."""
    ignores_ranges: bool
    """Whether these scans have ranges, and the model takes none."""
    used_for: Literal["training", "validation"] | None
    """The part that over 1% of these scans played in making the model, which flatters it."""
    seen: int
    """The number of scans that played such a part."""
    unseen_mean_error_m: float | None
    """On the others alone."""
    tuning_mean_error_m: float
    scans: int
    scored: int
    located_share: float
    tracks: Scores | None
    """With tracking, if any scan closely follows another of its device."""

    def caution(self) -> str | None:
        cautions = [UNSURVEYED] * self.unsurveyed + [IGNORES_RANGES] * self.ignores_ranges
        if self.used_for:
            honest = (
                "From other scans, training put its mean error at"
                f" {self.tuning_mean_error_m:.2f} m."
                if self.unseen_mean_error_m is None
                else f"On the others, its mean error is {self.unseen_mean_error_m:.2f} m."
            )
            cautions.insert(0, f"{part_played(self.used_for, self.seen, self.scans)} {honest}")
        return " ".join(cautions) or None


def part_played(used_for: str, seen: int, scans: int) -> str:
    which = "These" if seen == scans else f"{seen:,} of these"
    return f"{which} are the model's {used_for} scans, which flatters it."


def evaluate(engine: Engine, survey: Survey) -> Evaluation:
    if not (engine.manifest.has_coordinates and survey.is_placed.all()):
        raise InputError("An error in metres needs a model and labels that have coordinates.")
    return evaluation_of(engine, *Predictions.single_and_tracked(engine, survey))


def overlap_of(
    engine: Engine, single: Predictions
) -> tuple[Literal["training", "validation"] | None, Mask]:
    """The part that the scans played in making the model, and those that played it."""
    if not single.scored.any():
        raise InputError("No scan hears two of the model's access points: is it of another site?")
    digest, is_seen = single.survey.digest(), is_among(single.survey, engine.survey_arrays)
    is_seen |= has_healed(single.survey, engine.survey_arrays)
    roles = (one.role for one in engine.manifest.data if one.sha256 == digest)
    role: Literal["training", "validation"] = next(roles, "training")
    return role if is_seen.mean() > NEGLIGIBLE_SEEN_SHARE else None, is_seen


def evaluation_of(engine: Engine, single: Predictions, tracked: Predictions) -> Evaluation:
    used_for, is_seen = overlap_of(engine, single)
    return Evaluation(
        **dict(_scores(single)),
        model=engine.version,
        unsurveyed=not engine.manifest.is_surveyed,
        ignores_ranges=single.survey.readings.ranges is not None and not engine.takes_ranges,
        used_for=used_for,
        seen=int(is_seen.sum()),
        unseen_mean_error_m=mean_of(single.error_m[single.scored & ~is_seen]),
        tuning_mean_error_m=engine.manifest.scores["mean_error_m"],
        scans=len(single.survey),
        scored=int(single.scored.sum()),
        located_share=float(single.located.mean()),
        tracks=_scores(tracked) if len(track_steps_of(single).after) else None,
    )


def _scores(predictions: Predictions) -> Scores:
    scored, true = predictions.scored, predictions.true_cell
    overall, track_steps = SubsetScores.of("All", predictions, scored), track_steps_of(predictions)
    errors: dict[str, float] = {}
    for suffix, statistics in ("", overall.error), ("_m", overall.error_m):
        errors |= {
            f"mean_error{suffix}": statistics.mean,
            f"median_error{suffix}": statistics.median,
            f"rmse{suffix}": statistics.rmse,
            f"p95_error{suffix}": statistics.p95,
        }
    before, after = track_steps
    following = np.arange(len(true))
    following[before] = after
    right, changes = predictions.right_cell, after[true[before] != true[after]]
    still = (predictions.survey.xy[before] == predictions.survey.xy[after]).all(axis=1)
    steps = (predictions.xy[after] - predictions.xy[before]) * predictions.metres_per_unit
    in_zone = scored & (predictions.survey.zone != "") & (predictions.zone != "").any()
    return Scores(
        **errors,
        building_accuracy=overall.building_accuracy,
        cell_accuracy=overall.cell_accuracy,
        radius_coverage=overall.radius_coverage,
        zone_accuracy=mean_of((predictions.zone == predictions.survey.zone)[in_zone]),
        mean_zone_confidence=mean_of(predictions.zone_confidence[in_zone]),
        false_floor_changes=track_steps.false_floor_changes(predictions.cell, true),
        floor_changes_shown=mean_of(right[changes] | right[following[changes]]),
        still_step_m=mean_of(np.linalg.norm(steps[still], axis=1)),
    )


def track_steps_of(predictions: Predictions) -> TrackSteps:
    survey, order = predictions.survey, predictions.survey.in_track_order()
    return TrackSteps.among(order[predictions.located[order]], survey.device, survey.time_s)
