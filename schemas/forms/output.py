"""Positions in other systems' forms."""

from enum import StrEnum
from typing import Any

Fields = dict[str, Any]


class OutputFormat(StrEnum):
    WAYFIX = "wayfix"
    GEOJSON = "geojson"
    OMLOX = "omlox"

    def of(self, position: Fields) -> Fields | None:
        """None for a `no_fix` in omlox, which has no way to say it."""
        if self is OutputFormat.WAYFIX:
            return position
        if self is OutputFormat.GEOJSON:
            rest = {name: value for name, value in position.items() if name not in {"lon", "lat"}}
            point = _point(position, "lon", "lat") if "lon" in position else None
            return {"type": "Feature", "geometry": point, "properties": rest}
        return _omlox_location(position) if position["status"] == "located" else None

    def objection(self, crs: str | None) -> str | None:
        """Why a site with this coordinate system cannot be answered in this form."""
        if self is OutputFormat.GEOJSON and crs is None:
            return "GeoJSON is in degrees, and the model in local metres: train it with --crs"
        return None


def unwrap_position(event: object) -> object:
    """The position in an event of any of these forms."""
    return event.get("properties", event) if isinstance(event, dict) else event


def _omlox_location(position: Fields) -> Fields:
    is_global = "lon" in position
    location = {
        "position": _point(position, *(("lon", "lat") if is_global else ("x", "y"))),
        "source": position["site"],
        "provider_type": "wifi",
        "provider_id": position["device_id"],
        "crs": "EPSG:4326" if is_global else "local",
        "floor": position["floor"],
        "accuracy": position["accuracy_m"],
        "properties": position,
    }
    return location | {"timestamp_generated": position["time"]} if position["time"] else location


def _point(position: Fields, across: str, along: str) -> Fields:
    return {"type": "Point", "coordinates": [position[across], position[along]]}
