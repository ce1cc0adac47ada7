"""A site's anchors: reading their file, and bringing them into the site's coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from schemas.anchor import Anchor
from stream_app.engine.arrays import Doubles
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.units import Unit
from trainer.surveys.coordinates import converted, frame_around, length_m
from trainer.surveys.earth import is_placed_grid
from trainer.surveys.files.anchor_table import AnchorTable
from trainer.surveys.files.options import NO_OPTIONS, ReadOptions
from trainer.surveys.files.scan_file import ScanFile, Source


@dataclass(frozen=True)
class AnchorList:
    """The anchors of one file."""

    anchors: list[Anchor]
    crs: str | None
    unit: Unit | None
    """Of x and y, where the file has named one."""
    z_unit: Unit | None
    notes: tuple[str, ...]
    """What was made of the file."""

    @property
    def xy(self) -> Doubles:
        return xy_of(self.anchors)

    def frame(self) -> Frame:
        return frame_around(self.xy, self.crs, self.unit)

    def in_system(self, crs: str | None, unit: Unit | None) -> "AnchorList":
        xy = converted(self.xy, self.crs, self.unit, crs, unit)
        # Nobody gives a height in pixels.
        z_scale = length_m(self.z_unit) / length_m(unit) if self.z_unit else 1
        anchors = [
            anchor.model_copy(update={"x": x, "y": y, "z": anchor.z and anchor.z * z_scale})
            for anchor, (x, y) in zip(self.anchors, xy.tolist(), strict=True)
        ]
        return AnchorList(anchors, crs, unit, unit, self.notes)


def read_anchors(source: Source, options: ReadOptions = NO_OPTIONS) -> AnchorList:
    file = ScanFile(source, options)
    with file.as_sheet() as sheet:
        table = AnchorTable(sheet, options, file.origin)
    anchors = table.anchors()
    return AnchorList(anchors, table.crs, table.unit, table.z_unit, tuple(file.origin.notes))


def xy_of(anchors: Sequence[Anchor]) -> Doubles:
    return np.array([(anchor.x, anchor.y) for anchor in anchors], np.float64).reshape(-1, 2)


def heights_m(anchors: Sequence[Anchor], frame: Frame) -> Doubles:
    """Above their floors. NaN where none is given."""
    heights = np.array([anchor.z for anchor in anchors], np.float64)
    return heights * height_unit_m(frame)


def height_unit_m(frame: Frame) -> float:
    """A site's own grid keeps its unit when it is placed on the earth."""
    return frame.metres_per_unit[0] if frame.crs is None or is_placed_grid(frame.crs) else 1
