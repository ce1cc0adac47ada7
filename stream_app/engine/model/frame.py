"""A site's coordinates. Inside the engine, everything is metres from the site's middle."""

import math
from functools import cache
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat
from pyproj import CRS, Geod, Transformer
from pyproj.exceptions import ProjError

from stream_app.engine.arrays import Doubles, Floats
from stream_app.engine.model.units import Unit, unit_of
from stream_app.errors import InputError

_MAX_LATITUDE = 90
_MAX_LONGITUDE = 360


@cache
def _to_degrees(crs: str) -> Transformer:
    return Transformer.from_crs(crs, "EPSG:4326", always_xy=True)


def crs_name(text: str) -> str | None:
    """The usual name of a coordinate reference system, so that equal ones compare equal."""
    if text.strip().lower() == "local":
        return None
    try:
        name = CRS.from_user_input(text).to_string()
        _to_degrees(name)
    except ProjError:
        raise InputError(f"{text!r} is no coordinate system such as EPSG:3857.") from None
    return name


class Frame(BaseModel):
    """A shift and a scale: across one site, any map projection is as good as linear."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    crs: str | None
    origin: tuple[float, float]
    metres_per_unit: tuple[PositiveFloat, PositiveFloat]

    @classmethod
    def around(cls, xy: Doubles, crs: str | None, unit_m: float = 1) -> Self:
        """`unit_m` is for local coordinates. A reference system has its own."""
        x, y = np.median(xy, axis=0).tolist()
        if crs is None:
            return cls(crs=None, origin=(x, y), metres_per_unit=(unit_m, unit_m))
        step = 1e-5 if CRS(crs).is_geographic else 1.0
        lon, lat = _to_degrees(crs).transform([x, x + step, x], [y, y, y + step])
        if not (abs(lat[0]) < _MAX_LATITUDE and abs(lon[0]) <= _MAX_LONGITUDE):
            raise InputError(
                f"The survey's coordinates are not on Earth when read as {crs}, with x to the east"
                " and y to the north. If they are the other way round, swap them with --column."
            )
        *_, metres = Geod(ellps="WGS84").inv([lon[0]] * 2, [lat[0]] * 2, lon[1:], lat[1:])
        return cls(crs=crs, origin=(x, y), metres_per_unit=(metres[0] / step, metres[1] / step))

    @property
    def unit(self) -> Unit | None:
        """Of local coordinates."""
        return None if self.crs else unit_of(self.metres_per_unit[0])

    @property
    def system(self) -> str:
        """In words. Coordinates can be compared if this is the same."""
        return f"local {self.unit.name}" if self.unit else str(self.crs)

    def to_metres(self, xy: Doubles) -> Floats:
        return ((xy - self.origin) * self.metres_per_unit).astype(np.float32)

    def from_metres(self, xy: Floats) -> Doubles:
        """The survey's coordinates, to about a millimetre."""
        decimals = 3 + round(math.log10(max(self.metres_per_unit)))
        return (xy.astype(np.float64) / self.metres_per_unit + self.origin).round(decimals)

    def centre(self) -> tuple[float, float] | None:
        """Its longitude and latitude, if it is anywhere on Earth."""
        lon_lat = self.lon_lat(np.array([self.origin]))
        return None if lon_lat is None else tuple(lon_lat[0].tolist())

    def lon_lat(self, xy: Doubles) -> Doubles | None:
        if self.crs is None:
            return None
        return np.array(_to_degrees(self.crs).transform(*xy.T.tolist())).T.round(8)
