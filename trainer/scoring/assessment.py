"""A model's honest error, and where to survey next, in brief."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Self

import numpy as np
import shapely
from pydantic import BaseModel

from stream_app.engine.arrays import Mask
from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.engine.model.manifest import NO_FLOOR, Cell, Manifest
from stream_app.engine.model.recipe import Recipe
from stream_app.registry.site_plan import PlanZone, SitePlan
from trainer.healing.record import Healing
from trainer.scoring.errors import mean_of
from trainer.scoring.predictions import Predictions
from trainer.scoring.scan_results import ScanResults
from trainer.scoring.weak_spots import WeakSpot, weak_spots
from trainer.scoring.weak_zones import (
    FEWEST_SCANS_OF_A_ZONE,
    too_few,
    training_scans,
    weak_zones,
    zone_scores,
)
from trainer.surveys.overlap import is_among
from trainer.surveys.survey import Survey
from trainer.training.held_out_results import HeldOutResults
from trainer.training.holdout import SPOT_M
from trainer.training.record import TrainingRecord, with_zones_of

MOST_SUGGESTIONS = 8
"""As many as fit on a phone's screen."""
MOST_GAPS_FIRST = 3
"""Unsurveyed floors and zones, which must leave room for what is surveyed and weak."""
FEWEST_UNSEEN_SCANS = 30
"""The mean error of fewer is less sure than that of the held-out scans."""
NOT_MEASURED = "Its error has not been measured, since that takes a survey."


class Suggestion(BaseModel):
    building: str = ""
    floor: int | None = None
    x: float | None = None
    y: float | None = None
    radius_m: float | None = None
    zone: str | None = None
    why: str


class Assessment(BaseModel):
    unsurveyed: bool = False
    """It rests on anchors, so it has figures only from labelled scans that it has not seen."""
    measured_on: str
    scans: int
    mean_error_m: float | None = None
    p90_error_m: float | None = None
    floor_accuracy: float | None = None
    """Null for a site with one floor."""
    zone_accuracy: float | None = None
    """Of the scans in zones that it can be measured in. One with no fix counts as wrong."""
    survey_next: list[Suggestion]
    """The worst first."""

    @classmethod
    def of(
        cls,
        model: Model,
        scans: Survey | None = None,
        *,
        engine: Engine | None = None,
        plan: SitePlan | None = None,
    ) -> Self:
        """On those of the scans that it has not seen, or on its held-out ones if those are few."""
        manifest, engine, plan = model.manifest, engine or Engine(model, "cpu"), plan or SitePlan()
        held_out = HeldOutResults.of(model) if manifest.is_surveyed else None
        # The unseen scans may all be from one corner, so the others have their say in the advice.
        unseen = _unseen_results(model, engine, scans) if scans else None
        sources = [unseen] if unseen else []
        sources += [ScanResults.of_held_out(manifest, held_out)] if held_out else []
        floors = [*_floor_gaps(model, plan)]
        named = {(one.building, one.floor) for one in floors}
        zones = _zone_gaps(model, engine, plan)
        gaps = [*floors, *(one for one in zones if (one.building, one.floor) not in named)]
        weak = [one for results in sources for one in _weak(model, engine, results, plan)]
        survey_next = _distinct([*gaps[:MOST_GAPS_FIRST], *weak, *gaps[MOST_GAPS_FIRST:]], manifest)
        if not (sources or manifest.is_surveyed):
            return cls(unsurveyed=True, measured_on=NOT_MEASURED, scans=0, survey_next=survey_next)
        if not sources:
            return cls(
                measured_on=_held_out_sentence(model),
                scans=round(manifest.scores.get("scans", 0)),
                mean_error_m=manifest.scores.get("mean_error_m"),
                survey_next=survey_next,
            )
        results = sources[0]
        errors_m = results.error_m[results.scored & manifest.has_coordinates]
        return cls(
            unsurveyed=not manifest.is_surveyed,
            measured_on=_held_out_sentence(model)
            if results.is_held_out
            else _unseen_sentence(manifest),
            scans=len(results.cell),
            mean_error_m=mean_of(errors_m),
            p90_error_m=np.quantile(errors_m, 0.9) if len(errors_m) else None,
            floor_accuracy=mean_of(results.right_cell[results.scored & (len(manifest.cells) > 1)]),
            zone_accuracy=mean_of(
                (results.zone == results.answered_zone)[_in_testable_zone(results)]
            ),
            survey_next=survey_next,
        )


def _unseen_results(model: Model, engine: Engine, scans: Survey) -> ScanResults | None:
    scans = with_zones_of(model, scans)
    is_usable = scans.is_placed if model.manifest.has_coordinates else scans.zone != ""
    chosen = np.flatnonzero(is_usable & ~is_among(scans, engine.survey_arrays))
    if len(chosen) < FEWEST_UNSEEN_SCANS:
        return None
    results = ScanResults.of(Predictions.of(engine, scans.take(chosen)))
    return results if results.scored.sum() >= FEWEST_UNSEEN_SCANS else None


def _in_testable_zone(results: ScanResults) -> Mask:
    """A zone that was surveyed on one spot is held out whole, and so could never be right."""
    in_zone = (results.zone != "") & bool(results.manifest.zones)
    if results.is_held_out and results.manifest.has_coordinates:
        zone = np.unique(results.zone, return_inverse=True)[1]
        spots = np.unique(np.column_stack([zone, results.metres // SPOT_M]), axis=0)
        in_zone &= np.bincount(spots[:, 0].astype(np.int64))[zone] > 1
    return np.asarray(in_zone)


def _unseen_sentence(manifest: Manifest) -> str:
    """The gate's scans lie between learned ones of the same hour, so later days are harder."""
    if not manifest.is_surveyed:
        return "Measured on new scans that took no part in training, and only where those are."
    expected = (
        f"a mean error of {manifest.scores['mean_error_m']:.1f} m"
        if manifest.has_coordinates
        else f"{manifest.scores['zone_accuracy']:.0%} of zones right"
    )
    return (
        "Measured on new scans that took no part in training or tuning, though others from the"
        f" same walks may have: over the whole site, training's own estimate is {expected}."
    )


def _held_out_sentence(model: Model) -> str:
    manifest = model.manifest
    tuned = f"Estimated from {manifest.tuned_on}, which took part in tuning"
    if Healing.of(model):
        return (
            f"{tuned} and got readings by healing, so only fixed tags or new labels can confirm it."
        )
    if manifest.recipe is Recipe.DEFAULT and manifest.tuned_on == "held-out scans":
        return f"{tuned}, with the errors in metres widened to allow for later days."
    return f"{tuned}, so expect less on another day or with another device."


def _weak(
    model: Model, engine: Engine, results: ScanResults, plan: SitePlan
) -> Iterator[Suggestion]:
    if model.manifest.has_coordinates:
        yield from map(_at_spot, weak_spots(results, engine.places))
        return
    planned = {zone.name: zone for zone in plan.zones}
    for weak in weak_zones(zone_scores(results, training_scans(model))):
        if weak.zone in planned:
            yield _in_zone(planned[weak.zone], weak.advice, model.manifest)
        else:
            yield Suggestion(zone=weak.zone, why=weak.advice)


def _at_spot(spot: WeakSpot) -> Suggestion:
    found = (
        f"{spot.no_fix} of {spot.scans} scans here got no fix."
        if spot.no_fix
        else f"Scans here were {spot.mean_error_m:.1f} m off on average."
    )
    return Suggestion(
        **spot.model_dump(include={"building", "floor", "x", "y"}),
        radius_m=round(spot.width_m / math.sqrt(2), 1),
        why=f"{found} {spot.advice}",
    )


def _in_zone(zone: PlanZone, why: str, manifest: Manifest) -> Suggestion:
    suggestion = Suggestion(building=zone.building, floor=zone.floor, zone=zone.name, why=why)
    if zone.outline:
        polygon = shapely.Polygon(zone.outline)
        suggestion.x, suggestion.y = polygon.point_on_surface().coords[0]
        area_m2 = polygon.area * math.prod(manifest.frame.metres_per_unit)
        suggestion.radius_m = round(math.sqrt(area_m2 / math.pi), 1)
    return suggestion


def _floor_gaps(model: Model, plan: SitePlan) -> Iterator[Suggestion]:
    scans = {Cell(one.building, one.floor): one.scans for one in TrainingRecord.of(model).cells}
    if any(cell.floor == NO_FLOOR for cell in scans):  # Those scans may be from any floor.
        return
    drawn = [floor.cell for floor in plan.floors if floor.image]
    for cell in sorted(drawn, key=lambda cell: scans.get(cell, 0)):
        if (count := scans.get(cell, 0)) < FEWEST_SCANS_OF_A_ZONE:
            yield Suggestion(**cell._asdict(), why=too_few(count))


def _zone_gaps(model: Model, engine: Engine, plan: SitePlan) -> Iterator[Suggestion]:
    manifest, learned = model.manifest, training_scans(model)
    places = shapely.STRtree(shapely.points(manifest.frame.from_metres(engine.places.xy.numpy())))
    place_cell, names = engine.places.cell.numpy(), Counter(zone.name for zone in plan.zones)
    for zone in sorted(plan.zones, key=lambda zone: learned.get(zone.name) or 0):
        count = learned.get(zone.name, 0)
        if manifest.has_coordinates and not zone.outline and count == 0:
            yield _in_zone(zone, "It has no outline, so no position names it: draw it.", manifest)
            continue
        # Its name's count says nothing if other rooms share it, or if it was drawn after training.
        if manifest.has_coordinates and zone.outline and (names[zone.name] > 1 or not count):
            inside = place_cell[places.query(shapely.Polygon(zone.outline), "intersects")]
            is_surveyed = any(manifest.cells[at] == (zone.building, zone.floor) for at in inside)
            # An unsurveyed model has places where nobody has been.
            count = None if is_surveyed and (manifest.is_surveyed or count) else 0
        if count is not None and count < FEWEST_SCANS_OF_A_ZONE:
            yield _in_zone(zone, too_few(count), manifest)


def _distinct(suggestions: list[Suggestion], manifest: Manifest) -> list[Suggestion]:
    """The first for each zone, and for each patch of floor."""

    def repeats(one: Suggestion, other: Suggestion) -> bool:
        if (one.building, one.floor, one.zone) != (other.building, other.floor, other.zone):
            return False
        if one.x is None or other.x is None:
            return one.x == other.x
        offset = np.array([one.x, one.y]) - np.array([other.x, other.y])
        return math.hypot(*offset * manifest.frame.metres_per_unit) <= (other.radius_m or 0)

    kept: list[Suggestion] = []
    for one in suggestions:
        if len(kept) < MOST_SUGGESTIONS and not any(repeats(one, other) for other in kept):
            kept.append(one)
    return kept
