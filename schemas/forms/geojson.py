"""A position as a GeoJSON Feature (RFC 7946)."""

from schemas.forms.readings import Fields


def feature(position: Fields) -> Fields:
    rest = {name: value for name, value in position.items() if name not in {"lon", "lat"}}
    geometry = point(position["lon"], position["lat"]) if "lon" in position else None
    return {"type": "Feature", "geometry": geometry, "properties": rest}


def point(x: float, y: float) -> Fields:
    return {"type": "Point", "coordinates": [x, y]}
