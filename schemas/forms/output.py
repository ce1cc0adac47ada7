"""The forms in which positions can be published."""

from enum import StrEnum

from schemas.forms import geojson, omlox
from schemas.forms.readings import Fields


class OutputFormat(StrEnum):
    WAYFIX = "wayfix"
    GEOJSON = "geojson"
    OMLOX = "omlox"

    def of(self, position: Fields) -> Fields | None:
        """None if this form cannot say it."""
        if self is OutputFormat.GEOJSON:
            return geojson.feature(position)
        return omlox.location(position) if self is OutputFormat.OMLOX else position

    def objection(
        self, crs: str | None, metres_per_unit: float, *, has_coordinates: bool = True
    ) -> str | None:
        """Why a site with this coordinate system, or with none, cannot be answered in this form."""
        if not has_coordinates:  # A GeoJSON Feature may have a null geometry.
            no_point = "omlox needs a point, and the model has zones alone: use wayfix or geojson"
            return no_point if self is OutputFormat.OMLOX else None
        if self is OutputFormat.GEOJSON and crs is None:
            return "GeoJSON is in degrees, and the model in local coordinates: train it with --crs"
        if self is OutputFormat.OMLOX and crs is None and metres_per_unit != 1:
            return "omlox is in metres, and the model in another unit: train it on metres"
        return None


def unwrap_position(event: object) -> object:
    """The position in an event of any of these forms."""
    match event:
        case {"properties": dict(position), "geometry": {"coordinates": [lon, lat]}}:
            return position | {"lat": lat, "lon": lon}
        case {"properties": position}:
            return position
    return event
