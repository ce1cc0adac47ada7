"""A position as an omlox Location."""

from schemas.forms.geojson import point
from schemas.forms.readings import Fields


def location(position: Fields) -> Fields | None:
    """None for a `no_fix`, which omlox has no way to say."""
    if position["status"] != "located":
        return None
    is_global = "lon" in position
    x, y = ("lon", "lat") if is_global else ("x", "y")
    fields = {
        "position": point(position[x], position[y]),
        "source": position["site"],
        "provider_type": "wifi",
        "provider_id": position["device_id"],
        "crs": "EPSG:4326" if is_global else "local",
        "floor": position["floor"],
        "accuracy": position["accuracy_m"],
        "properties": position,
    }
    return fields | {"timestamp_generated": position["time"]} if position["time"] else fields
