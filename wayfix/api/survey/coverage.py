"""Where a site has labels, whether from walks or from files, and where it has anchors."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from schemas.anchor import Anchor
from stream_app.engine.model.frame import Frame
from stream_app.registry.site_plan import SitePlan
from trainer.surveys.anchors import height_unit_m
from trainer.surveys.drawn import drawn_outlines
from trainer.surveys.outlines import outlined
from trainer.surveys.survey import Survey

SQUARE_M = 1.0
"""Labels are summed in squares of this width, which bounds a floor's spots."""


class FloorCoverage(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    building: str
    floor: int
    spots: list[tuple[float, float, int]]
    """The mean x and y of the scans in each square metre that has any, and their number."""


class ZoneCoverage(BaseModel):
    name: str
    scans: int


class StoredWalk(BaseModel):
    walk: str
    device_id: str
    scans: int
    first_ms: int
    last_ms: int

    @classmethod
    def of(cls, walk: str, survey: Survey) -> Self:
        return cls(
            walk=walk,
            device_id=survey.device[0],
            scans=len(survey),
            first_ms=round(1000 * survey.time_s.min()),
            last_ms=round(1000 * survey.time_s.max()),
        )


class SiteAnchor(Anchor):
    heard_as: str
    """Its name as the list of heard anchors spells it."""


class Coverage(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    scans: int = 0
    has_coordinates: bool | None = None
    """Whether any label has. Null if there are none."""
    live: str | None = None
    live_has_coordinates: bool | None = None
    unsurveyed: bool = False
    """Whether the live version rests on anchors in place of a survey."""
    metres_per_unit: tuple[float, float] = (1, 1)
    height_unit_m: float = 1
    """Of an anchor's `z`."""
    anchors: list[SiteAnchor] = Field(default_factory=list)
    """The plan's, or if those are null, the ones that the live version was given."""
    floors: list[FloorCoverage] = Field(default_factory=list)
    zones: list[ZoneCoverage] = Field(default_factory=list)
    walks: list[StoredWalk] = Field(default_factory=list)

    @classmethod
    def of(cls, surveys: Sequence[Survey], plan: SitePlan, frame: Frame | None) -> Self:
        """`frame` is the live version's, and the surveys are in it."""
        coverage, counts = cls(), Counter({zone.name: 0 for zone in plan.zones})
        if frame:
            coverage.metres_per_unit = frame.metres_per_unit
            coverage.height_unit_m = height_unit_m(frame)
        if surveys:
            survey = outlined(Survey.joined(surveys), drawn_outlines(plan))
            coverage.scans, coverage.has_coordinates = len(survey), survey.has_coordinates
            coverage.floors = [*_floors(survey, coverage.metres_per_unit)]
            counts.update(filter(None, survey.zone))
        coverage.zones = [ZoneCoverage(name=name, scans=scans) for name, scans in counts.items()]
        return coverage


def _floors(survey: Survey, metres_per_unit: tuple[float, float]) -> Iterator[FloorCoverage]:
    for number, (building, floor) in enumerate(survey.cells):
        if len(xy := survey.xy[survey.is_placed & (survey.cell == number)]):
            squares = np.floor(xy * metres_per_unit / SQUARE_M)
            _, square, counts = np.unique(squares, axis=0, return_inverse=True, return_counts=True)
            x, y = (np.bincount(square, axis) / counts for axis in xy.T)
            spots = [*zip(x.round(7).tolist(), y.round(7).tolist(), counts.tolist(), strict=True)]
            yield FloorCoverage(building=building, floor=floor, spots=spots)
