"""A site's floor plans and zones, as a report's maps show them.

A plan lies under its chart as an image of its own, where no SVG can run script or fetch a file.
"""

import io
import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import shapely
from PIL import Image, ImageOps

from stream_app.engine.model.manifest import Cell
from stream_app.errors import ModelError, ServerError
from stream_app.registry.plans import SitePlans
from stream_app.registry.site_plan import Edges, PlanFloor, PlanZone, SitePlan
from stream_app.settings import Settings
from trainer.scoring.report.maps import MapChart

log = logging.getLogger(__name__)

MOST_IMAGE_BYTES = 12_000_000
"""For all floors, since the page must stay small enough to open and to keep with each version."""
MOST_PIXELS = 1200
"""Along the part of a plan that shows: twice a map's width on the page."""
WEBP_QUALITY = 70
"""Out of 100. Lines and lettering stay sharp."""
MOST_NAMES = 30
"""Of the largest zones on one map. More would hide one another."""


class Box(NamedTuple):
    """In percent of what holds it, as CSS takes it."""

    left: float
    top: float
    width: float
    height: float

    @classmethod
    def of(cls, inner: Edges, outer: Edges) -> Self:
        across, down = (outer[2] - outer[0]) / 100, (outer[3] - outer[1]) / 100
        return cls(
            (inner[0] - outer[0]) / across,
            (outer[3] - inner[3]) / down,
            (inner[2] - inner[0]) / across,
            (inner[3] - inner[1]) / down,
        )


class Backdrop(NamedTuple):
    content: bytes
    media_type: str
    box: Box


class FloorPicture(NamedTuple):
    chart: bytes
    axes: Box
    """Within the chart. The other boxes are within this."""
    backdrop: Backdrop | None
    names: list[tuple[str, Box]]
    note: str


@dataclass
class DrawnPlans:
    """For one report. Images are fetched only for the floors that it draws."""

    plan: SitePlan = field(default_factory=SitePlan)
    image: Callable[[str], bytes] = lambda _: b""
    """By its id."""
    bytes_left: int = MOST_IMAGE_BYTES

    @classmethod
    def of(cls, settings: Settings, site: str) -> Self:
        plans = SitePlans(settings)
        return cls(plans.get(site), partial(plans.image, site))

    def floor(self, cell: Cell) -> PlanFloor | None:
        drawable = (one for one in self.plan.floors if one.image and one.edges)
        return next((one for one in drawable if one.cell == cell), None)

    def zones(self, cell: Cell) -> list[PlanZone]:
        return [one for one in self.plan.zones if one.outline and (one.building, one.floor) == cell]

    def picture(self, cell: Cell, chart: MapChart) -> FloorPicture:
        backdrop, note = None, ""
        try:
            backdrop = self._backdrop(cell, chart.shown)
        except (ModelError, ServerError, OSError, Image.DecompressionBombError) as error:
            log.warning("The plan of %s is left out of the report: %s", cell, error)
            note = "Its plan could not be read."
        if backdrop and len(backdrop.content) > self.bytes_left:
            backdrop, note = None, "Its plan is left out, to keep this page small."
        self.bytes_left -= len(backdrop.content) if backdrop else 0
        names = _names(self.zones(cell), chart.shown)
        return FloorPicture(chart.svg, Box.of(chart.axes, (0, 0, 1, 1)), backdrop, names, note)

    def _backdrop(self, cell: Cell, shown: Edges) -> Backdrop | None:
        if not ((floor := self.floor(cell)) and floor.image and floor.edges):
            return None
        if not (common := shapely.box(*floor.edges).intersection(shapely.box(*shown))).area:
            return None
        content, media_type = self.image(floor.image.id), floor.image.media_type
        if media_type == "image/svg+xml":
            return Backdrop(content, media_type, Box.of(floor.edges, shown))
        cropped = _cropped(content, Box.of(common.bounds, floor.edges))
        return Backdrop(cropped, "image/webp", Box.of(common.bounds, shown))


def _cropped(content: bytes, part: Box) -> bytes:
    # The upload has checked its size, against a limit above that of Pillow's warning.
    with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(content)) as stored:
        ImageOps.exif_transpose(stored, in_place=True)
        size = np.array(stored.size)
        first, extent = np.reshape(part, (2, 2)) / 100 * size
        first = first.clip(min=0)
        last = np.minimum(first + extent, size)
        wanted = np.ceil(extent * min(1, MOST_PIXELS / extent.max())).astype(int)
        # Pillow resizes a palette's or a one-bit image without smoothing, which loses thin lines.
        image = (
            stored.convert({"1": "L", "P": "RGBA"}[stored.mode])
            if stored.mode in {"1", "P"}
            else stored
        )
        image = image.resize(wanted.tolist(), box=(*first.tolist(), *last.tolist()))
        image.convert("RGBA").save(out := io.BytesIO(), "WEBP", quality=WEBP_QUALITY)
    return out.getvalue()


def _names(zones: list[PlanZone], shown: Edges) -> list[tuple[str, Box]]:
    """Each at a point within the part of its zone that shows."""
    parts = [(zone.name, shapely.Polygon(zone.outline) & shapely.box(*shown)) for zone in zones]
    largest = sorted(parts, key=lambda one: -one[1].area)[:MOST_NAMES]
    return [
        (name, Box.of(part.point_on_surface().bounds, shown)) for name, part in largest if part.area
    ]
