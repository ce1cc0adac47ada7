"""What a model has learned of each anchor that gives ranges, for reports."""

from typing import NamedTuple

import numpy as np

from stream_app.engine.model.files import Model
from stream_app.engine.model.manifest import Cell
from stream_app.engine.recipes.anchored.estimator import RANGE_PREFIX
from stream_app.engine.recipes.anchored.likelihood import NO_LINK


class RangingAnchor(NamedTuple):
    name: str
    cell: Cell
    """The one in which it is nearest to a device's height."""
    x: float
    """In the survey's coordinates, as is y."""
    y: float
    bias_m: float
    scale: float
    """Its range is the bias plus this times the distance."""
    scatter_m: float
    """The usual scale of its ranges' errors."""


def ranging_anchors(model: Model) -> list[RangingAnchor]:
    arrays = model.arrays()
    if f"{RANGE_PREFIX}laws" not in arrays:
        return []
    links_of, cell, laws, starts, maps = (
        arrays[RANGE_PREFIX + name] for name in ("links_of", "cell", "laws", "starts", "maps")
    )
    manifest, variances = model.manifest, np.split(maps[1], starts[1:])
    xy = manifest.frame.from_metres(laws[:, :2])
    height_m = np.where(links_of == NO_LINK, np.inf, np.abs(laws[links_of, 2]))
    own_links = np.take_along_axis(links_of, height_m.argmin(axis=1, keepdims=True), axis=1)
    return [
        RangingAnchor(
            name,
            manifest.cells[cell[link]],
            x=float(xy[link, 0]),
            y=float(xy[link, 1]),
            bias_m=float(laws[link, 3]),
            scale=float(laws[link, 4]),
            scatter_m=float(np.median(variances[link])) ** 0.5,
        )
        for name, link in zip(model.access_points(), own_links[:-1, 0], strict=True)
        if link != NO_LINK
    ]
