"""A model's answer to each scan of a survey, beside the truth."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stream_app.engine.arrays import Arrays, Doubles, Floats, Ints, Mask
from stream_app.engine.engine import Engine
from stream_app.engine.fixes import Fixes
from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS
from stream_app.engine.model.manifest import Manifest
from stream_app.engine.tracking import Observations, Tracker
from trainer.surveys.kinds import without_coordinates
from trainer.surveys.survey import Survey, Texts

SCANS_AT_ONCE = 8192
"""Bounds the memory of the places' chances, which tracking needs."""


@dataclass(frozen=True)
class Predictions:
    survey: Survey
    manifest: Manifest
    located: Mask
    known: Ints
    cell: Ints
    xy: Doubles
    radius_m: Floats
    cell_confidence: Floats
    zone: Texts
    zone_confidence: Doubles

    @classmethod
    def of(cls, engine: Engine, survey: Survey) -> "Predictions":
        return cls._by_stage(engine, survey, None)[0]

    @classmethod
    def single_and_tracked(
        cls, engine: Engine, survey: Survey
    ) -> tuple["Predictions", "Predictions"]:
        single, tracked = cls._by_stage(engine, survey, Tracker.of(engine.manifest, engine.zones))
        return single, tracked

    @classmethod
    def _by_stage(
        cls, engine: Engine, survey: Survey, tracker: Tracker | None
    ) -> list["Predictions"]:
        if not engine.manifest.has_coordinates:
            survey = without_coordinates(survey)
        survey = survey.in_frame(engine.manifest.frame)
        order, readings = survey.in_track_order(), survey.readings_for(engine.access_points)
        parts, motion = [], survey.motion
        for scans in np.array_split(order, -(-len(order) // SCANS_AT_ONCE)):
            part = readings.take(scans)
            stages = [engine.locate(part, with_posterior=bool(tracker or engine.zones))]
            if tracker:
                time_ms, devices = np.round(survey.time_s[scans] * 1000), survey.device[scans]
                observations = Observations(part, devices.tolist(), time_ms, motion[scans])
                stages.append(tracker.track(stages[0], observations))
            parts.append([_fields(engine, fixes) for fixes in stages])
        back = order.argsort()
        return [
            cls(
                survey,
                engine.manifest,
                **{name: np.concatenate([part[name] for part in stage])[back] for name in stage[0]},
            )
            for stage in zip(*parts, strict=True)
        ]

    @property
    def metres_per_unit(self) -> Doubles:
        return np.array(self.manifest.frame.metres_per_unit)

    @property
    def scored(self) -> Mask:
        return self.known >= MIN_KNOWN_ACCESS_POINTS

    @cached_property
    def offset_m(self) -> Doubles:
        """From the label to the answer."""
        return (self.xy - self.survey.xy) * self.metres_per_unit

    @cached_property
    def error(self) -> Doubles:
        return np.asarray(np.linalg.norm(self.xy - self.survey.xy, axis=1))

    @cached_property
    def error_m(self) -> Doubles:
        return np.asarray(np.linalg.norm(self.offset_m, axis=1))

    @cached_property
    def true_cell(self) -> Ints:
        """Among the model's cells, or -1."""
        return self.survey.cell_among(self.manifest.cells)

    @property
    def right_cell(self) -> Mask:
        return np.asarray(self.cell == self.true_cell)

    @property
    def right_building(self) -> Mask:
        buildings = np.array([cell.building for cell in self.manifest.cells])
        return np.asarray(buildings[self.cell] == self.survey.building)

    @cached_property
    def answered_zone(self) -> Texts:
        """Empty for a scan with no fix."""
        return np.where(self.located, self.zone, "")

    @property
    def right_zone(self) -> Mask:
        return np.asarray((self.answered_zone == self.survey.zone) & (self.survey.zone != ""))

    def right_if_renamed(self, renamed: Mapping[str, str]) -> Mask:
        """By either name, since only some of a zone's labels may have been corrected."""
        now = np.array([renamed.get(zone) or zone for zone in self.zone], object)
        return np.asarray(self.right_zone | (self.located & (now == self.survey.zone)))

    @property
    def within_radius(self) -> Mask:
        return self.error_m <= self.radius_m


def zones_of(engine: Engine, fixes: Fixes) -> tuple[Texts, Doubles]:
    """Each answer's zone by name, which is empty for none, and its confidence."""
    zone, confidence = np.full(len(fixes.cell), -1), np.zeros(len(fixes.cell))
    if engine.zones:
        zone, confidence = engine.zones.likeliest(fixes)
    return np.array([*engine.manifest.zones, ""], object)[zone], confidence


def _fields(engine: Engine, fixes: Fixes) -> Arrays:
    names = ("located", "known", "cell", "xy", "radius_m", "cell_confidence")
    zone, confidence = zones_of(engine, fixes)
    return {name: getattr(fixes, name) for name in names} | {
        "zone": zone,
        "zone_confidence": confidence,
    }
