"""What a site's plan tells training: its zones' outlines, and its place on the earth."""

import shapely
from pydantic_core import from_json
from pyproj import CRS

from stream_app.engine.model.frame import Frame
from stream_app.registry.site_plan import SitePlan
from trainer.surveys.earth import is_placed_grid, placed_grid
from trainer.surveys.outlines import Outline


def drawn_outlines(plan: SitePlan) -> list[Outline]:
    return [
        Outline(
            zone=zone.name,
            building=zone.building,
            floor=zone.floor,
            geometry=from_json(shapely.to_geojson(shapely.Polygon(zone.outline))),
            is_drawn=True,
        )
        for zone in plan.zones
        if zone.outline
    ]


def crs_of(plan: SitePlan, live: Frame | None) -> str | None:
    """The system for the site's next version. It never loses one that the live version has."""
    crs = live.crs if live else None
    if plan.on_earth and (crs is None or is_placed_grid(crs)):
        return placed_grid(*plan.on_earth, unit_m_of(live))
    return crs


def unit_m_of(frame: Frame | None) -> float:
    """Of local coordinates, whether or not they have been placed on the earth."""
    if frame and frame.crs:
        return float(CRS(frame.crs).axis_info[0].unit_conversion_factor)
    return frame.metres_per_unit[0] if frame else 1
