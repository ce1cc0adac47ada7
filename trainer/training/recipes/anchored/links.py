"""A link is one anchor as it is heard in one cell, with the law that its readings follow there."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from schemas.anchor import Anchor
from stream_app.engine.arrays import Doubles
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.manifest import Cell
from stream_app.engine.recipes.anchored.likelihood import Kind
from trainer.surveys.anchors import heights_m, xy_of

DEVICE_HEIGHT_M = 1.2
"""In a hand, or on a trolley."""
USUAL_HEIGHT_M = 2.2
"""Of an anchor whose height is not given: between a shelf and a ceiling."""
STOREY_M = 3.5
"""From one floor to the next, in most offices and hospitals."""
MOST_FLOORS_CROSSED = 2
"""An anchor is hardly ever heard through more."""


class Link(NamedTuple):
    column: int
    cell: int
    x: float
    y: float
    height_m: float
    """Above a device in that cell, or below it."""
    intercept: float
    slope: float
    log_chance: float
    """That a scan in that cell hears the anchor, where no labels are near to tell."""


def expected(kind: Kind, links: Doubles, xy: Doubles) -> Doubles:
    """What each law gives at its point. `links` has the fields of `Link` along its last axis."""
    *_, x, y, height_m, intercept, slope, _ = np.moveaxis(links, -1, 0)
    distance_m = np.sqrt((xy[..., 0] - x) ** 2 + (xy[..., 1] - y) ** 2 + height_m**2)
    return np.asarray(
        intercept + slope * (distance_m if kind is Kind.RANGE else np.log10(distance_m))
    )


class PlacedAnchor(NamedTuple):
    """An anchor that was given, in a model's terms."""

    column: int
    cell: Cell
    x: float
    y: float
    height_m: float
    """Above its floor."""
    bias_m: float | None

    @classmethod
    def all_of(cls, anchors: Sequence[Anchor], names: Sequence[str], frame: Frame) -> list[Self]:
        """Those that are among the model's access points."""
        if not anchors:
            return []
        columns = AccessPoints(names).columns(anchor.name for anchor in anchors).tolist()
        heights = np.nan_to_num(heights_m(anchors, frame), nan=USUAL_HEIGHT_M).tolist()
        rows = zip(anchors, columns, frame.to_metres(xy_of(anchors)).tolist(), heights, strict=True)
        return [
            cls(column, Cell(anchor.building, anchor.floor), x, y, height_m, anchor.bias_m)
            for anchor, column, (x, y), height_m in rows
            if column >= 0
        ]

    def height_above(self, cell: Cell) -> float:
        """Above a device there."""
        return (self.cell.floor - cell.floor) * STOREY_M + self.height_m - DEVICE_HEIGHT_M

    def reached(self, cells: Sequence[Cell]) -> Iterator[tuple[int, int]]:
        """The number of each cell in which it may be heard, and the floors that lie between."""
        for number, (building, floor) in enumerate(cells):
            crossed = abs(floor - self.cell.floor)
            if building == self.cell.building and crossed <= MOST_FLOORS_CROSSED:
                yield number, crossed
