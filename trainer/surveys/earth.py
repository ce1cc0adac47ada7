"""Placing a site's own grid on the earth, from two points that are known in both.

The grid becomes an oblique Mercator projection about their midpoint. It is shifted and turned to
fit, but keeps its scale, since a plan's scale is better known than points picked from a map.
"""

import math

from pyproj import Geod

from stream_app.engine.model.frame import crs_name
from stream_app.errors import InputError
from stream_app.registry.site_plan import EarthPoint

AZIMUTH = 45
"""Of the projection's centre line, in degrees. Any would do that is not along an axis."""
TOLERATED_SHARE = 0.25
"""The two distances between the points may differ by this much, and by `TOLERATED_M` more."""
TOLERATED_M = 5.0
"""The error of a point that is picked from a satellite's picture."""


def placed_grid(first: EarthPoint, second: EarthPoint, unit_m: float = 1) -> str:
    """The coordinate reference system in which the site's x and y stay as they are."""
    earth = Geod(ellps="WGS84")
    onward, _, apart_m = earth.inv(first.lon, first.lat, second.lon, second.lat)
    across, up = second.x - first.x, second.y - first.y
    on_plan_m = math.hypot(across, up) * unit_m
    if abs(apart_m - on_plan_m) > TOLERATED_SHARE * on_plan_m + TOLERATED_M or not apart_m:
        raise InputError(
            f"The two points are {on_plan_m:,.0f} m apart on the plan, and {apart_m:,.0f} m apart"
            " on the earth: check them, with the latitude first, and the plan's scale."
        )
    lon, lat, back = earth.fwd(first.lon, first.lat, onward, apart_m / 2)
    turn = math.degrees(math.atan2(across, up)) - (back + 180)
    x_m, y_m = unit_m * (first.x + second.x) / 2, unit_m * (first.y + second.y) / 2
    return str(
        crs_name(
            f"+proj=omerc +lat_0={lat:.9f} +lonc={lon:.9f} +alpha={AZIMUTH}"
            f" +gamma={(AZIMUTH + turn) % 360:.6f} +k=1 +x_0={x_m:.3f} +y_0={y_m:.3f}"
            f" +datum=WGS84 +to_meter={unit_m}"
        )
    )


def is_placed_grid(crs: str | None) -> bool:
    return crs is not None and crs.startswith("+proj=omerc ") and f" +alpha={AZIMUTH} " in crs
