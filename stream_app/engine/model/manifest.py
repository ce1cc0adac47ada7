"""What a model says about itself."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from stream_app.engine.arrays import Ints
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.recipe import Recipe

FORMAT_VERSION = 2
NO_FLOOR = -9999
"""In place of the floor of a zone whose label names none. No label can give it."""
FileName = Annotated[str, Field(pattern=r"^[a-z_]+\.[a-z]+$")]


class Cell(NamedTuple):
    """One floor of one building."""

    building: str
    floor: int

    @property
    def named_floor(self) -> int | None:
        return None if self.floor == NO_FLOOR else self.floor

    def __str__(self) -> str:
        if self.floor == NO_FLOOR:
            return f"building {self.building}" if self.building else "the site"
        return f"floor {self.floor}" + (f" of building {self.building}" if self.building else "")


def building_numbers(cells: Sequence[Cell]) -> Ints:
    return np.unique([cell.building for cell in cells], return_inverse=True)[1]


class DataFile(BaseModel):
    """One file of labelled scans that went into the model."""

    role: Literal["training", "validation"]
    scans: int
    sha256: str
    """Of the scans and labels as read, so that it does not change with a file's packaging."""


class Manifest(BaseModel):
    """Holds no time and no path, so the same survey and seed give the same version."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    recipe: Recipe
    seed: int
    data: list[DataFile]
    tuned_on: str
    scores: dict[str, float]
    """What to expect of later scans, going by those that `tuned_on` names."""
    has_coordinates: bool = True
    """Without them it answers with zones alone, and its frame means nothing."""
    is_surveyed: bool = True
    """False while some of its area has no labels nearby, and rests on where the anchors hang."""
    frame: Frame
    cells: list[Cell] = Field(min_length=1)
    zones: list[str] = Field(default_factory=list)
    parameters: dict[str, float]
    """What was fitted for the recipe and for the tracker."""
    files: dict[FileName, str] = Field(default_factory=dict)
    """The SHA-256 of each other file."""


def cell_numbers(wanted: Iterable[tuple[str, int]], cells: Sequence[Cell]) -> Ints:
    """Each wanted cell's index in `cells`, or -1."""
    numbers: dict[tuple[str, int], int] = {cell: number for number, cell in enumerate(cells)}
    return np.array([numbers.get(cell, -1) for cell in wanted], dtype=np.int64)
