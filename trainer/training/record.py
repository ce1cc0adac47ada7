"""What a model keeps of its training, for reports and retraining."""

from typing import Self

import numpy as np
from pydantic import BaseModel, Field

from schemas.anchor import Anchor
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.files import TRAINING_RECORD, Model
from trainer.surveys.matrices import NOT_HEARD_DBM, matrix_of
from trainer.surveys.outlines import Outline, outlined
from trainer.surveys.survey import Survey

MOST_SCANS_COMPARED = 1000
"""Of each cell. The work grows with their square."""

Curves = dict[str, dict[str, list[float]]]
"""By head, and then by the scans that the loss was taken on."""


class CellStatistics(BaseModel):
    """Of the rows as read, before any is left out."""

    building: str
    floor: int
    scans: int
    mean_readings: float
    mean_dbm: float | None
    std_dbm: float | None
    pair_distance_db: float
    """The mean Euclidean distance between two scans."""


class TrainingRecord(BaseModel):
    cells: list[CellStatistics] = Field(default_factory=list)
    losses: Curves = Field(default_factory=dict)
    denied: list[str] = Field(default_factory=list)
    travelling: list[str] = Field(default_factory=list)
    outlines: list[Outline] = Field(default_factory=list)
    anchors: list[Anchor] = Field(default_factory=list)
    """As they were given, in the site's coordinates."""

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls.model_validate_json(model.files.get(TRAINING_RECORD, b"{}"))


def with_zones_of(model: Model, survey: Survey) -> Survey:
    """In the model's coordinates, with zones from the polygons that it was trained with."""
    return outlined(survey.in_frame(model.manifest.frame), TrainingRecord.of(model).outlines)


def cell_statistics(survey: Survey) -> list[CellStatistics]:
    found = []
    for number, (building, floor) in enumerate(survey.cells):
        readings = survey.readings.take(np.flatnonzero(survey.cell == number))
        dbm = readings.dbm.astype(np.float64)
        found.append(
            CellStatistics(
                building=building,
                floor=floor,
                scans=len(readings),
                mean_readings=round(readings.counts.mean(), 2),
                mean_dbm=round(dbm.mean(), 2) if len(dbm) else None,
                std_dbm=round(dbm.std(), 2) if len(dbm) else None,
                pair_distance_db=round(_pair_distance(readings, len(survey.access_points)), 2),
            )
        )
    return found


def _pair_distance(readings: Readings, access_points: int) -> float:
    some = readings.take(np.random.default_rng(0).permutation(len(readings))[:MOST_SCANS_COMPARED])
    levels = some.dbm.astype(np.float64) - NOT_HEARD_DBM
    scans = matrix_of(some, access_points, levels)
    products = (scans @ scans.T).toarray()
    squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
    return float(np.sqrt(squares.clip(min=0)).sum() / max(1, len(some) * (len(some) - 1)))
