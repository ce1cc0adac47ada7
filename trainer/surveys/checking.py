"""What a survey holds, and what is odd about it, before any training."""

from collections import Counter
from typing import Self

import numpy as np
from pydantic import BaseModel

from schemas.scan import BEACON_PREFIX
from stream_app.engine.arrays import Floats
from stream_app.engine.inputs.ranges import RangeReadings
from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS
from stream_app.engine.model.manifest import Cell
from trainer.surveys.anchors import AnchorList
from trainer.surveys.files.rows import names_no_device
from trainer.surveys.mobility import Mobility, mobile_access_points
from trainer.surveys.survey import Survey


class CellCount(BaseModel):
    building: str
    floor: int | None
    scans: int
    spots: int
    """Or zones, where there are no coordinates."""


class RangeFindings(BaseModel):
    count: int
    anchors: int
    scans: int
    """Those that have any."""
    negative: int
    median_m: float
    longest_m: float


class AnchorFindings(BaseModel):
    notes: list[str]
    """What was made of their file."""
    count: int
    cells: dict[str, int]
    """How many hang on each floor."""
    extent_m: tuple[float, float]
    centre: tuple[float, float] | None

    @classmethod
    def of(cls, listed: AnchorList) -> Self:
        frame = listed.frame()
        cells = sorted(Cell(one.building, one.floor) for one in listed.anchors)
        return cls(
            notes=[*listed.notes],
            count=len(cells),
            cells=Counter(map(str, cells)),
            extent_m=(np.ptp(listed.xy, axis=0) * frame.metres_per_unit).round(3).tolist(),
            centre=frame.centre(),
        )


class SurveyFindings(BaseModel):
    files: dict[str, list[str]]
    """What was made of each."""
    scans: int
    access_points: int
    beacons: int
    ranges: RangeFindings | None
    devices: int
    zones: dict[str, int]
    has_coordinates: bool
    crs: str | None
    unit: str | None
    """Of local coordinates."""
    centre: tuple[float, float] | None
    """Its longitude and latitude, if it has a coordinate reference system."""
    extent_m: tuple[float, float] | None
    cells: list[CellCount]
    duplicates: int
    """Scans with the readings and label of an earlier one."""
    empty: int
    with_one_reading: int
    moved: dict[str, float]
    """Each with the radius, in metres, over which it is loud, as have those that travel."""
    travelling: dict[str, float]


def check(files: dict[str, Survey], survey: Survey) -> SurveyFindings:
    metres: Floats = survey.frame().to_metres(survey.xy)
    is_placed = survey.has_coordinates
    where = metres // 1 if is_placed else np.unique(survey.zone, return_inverse=True)[1]
    spots = np.unique(np.column_stack([survey.cell, where]), axis=0)[:, 0].astype(np.int64)
    counts, odd = survey.readings.most_of_a_kind, mobile_access_points(survey)
    beacons = sum(name.startswith(BEACON_PREFIX) for name in survey.access_points.names)
    return SurveyFindings(
        files={name: [*part.notes] for name, part in files.items()},
        scans=len(survey),
        access_points=len(survey.access_points) - beacons,
        beacons=beacons,
        ranges=_of_ranges(ranges) if (ranges := survey.readings.ranges) else None,
        devices=sum(not names_no_device(device) for device in set(survey.device)),
        zones=Counter(filter(None, survey.zone)),
        has_coordinates=is_placed,
        crs=survey.crs,
        unit=survey.unit.name if survey.unit and is_placed else None,
        centre=survey.frame().centre(),
        extent_m=np.ptp(metres, axis=0).tolist() if is_placed else None,
        cells=[
            CellCount(building=cell.building, floor=cell.named_floor, scans=scans, spots=at)
            for cell, scans, at in zip(
                survey.cells, np.bincount(survey.cell), np.bincount(spots), strict=True
            )
        ],
        duplicates=len(survey) - len(np.unique(survey.ids)),
        empty=(counts == 0).sum(),
        with_one_reading=((counts > 0) & (counts < MIN_KNOWN_ACCESS_POINTS)).sum(),
        moved={one.name: one.spread_m for one in odd if one.kind is Mobility.MOVED},
        travelling={one.name: one.spread_m for one in odd if one.kind is Mobility.TRAVELS},
    )


def _of_ranges(ranges: RangeReadings) -> RangeFindings:
    return RangeFindings(
        count=len(ranges.metres),
        anchors=len(np.unique(ranges.columns)),
        scans=np.count_nonzero(ranges.counts),
        negative=np.count_nonzero(ranges.metres < 0),
        median_m=round(float(np.median(ranges.metres)), 3),
        longest_m=round(float(ranges.metres.max()), 3),
    )
