"""Bringing a file's x and y into its site's coordinate system."""

import numpy as np
from pyproj import CRS, Transformer

from stream_app.engine.arrays import Doubles
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.units import METRES, Unit, unit_of
from stream_app.errors import InputError
from trainer.surveys.files.columns import DEGREES


def frame_around(xy: Doubles, crs: str | None, unit: Unit | None) -> Frame:
    return Frame.around(xy, crs, length_m(unit))


def length_m(unit: Unit | None) -> float:
    """Coordinates that name no unit of a known length are taken for metres."""
    return (unit and unit.metres) or 1


def converted(
    xy: Doubles, own_crs: str | None, own_unit: Unit | None, crs: str | None, unit: Unit | None
) -> Doubles:
    """Degrees and named units are converted. Other coordinates are taken to be right."""
    if own_crs == DEGREES and crs != DEGREES:
        return np.where(np.isnan(xy), np.nan, _from_degrees(xy, crs))
    return xy * _scale_between(own_unit, crs, unit)


def _from_degrees(xy: Doubles, crs: str | None) -> Doubles:
    if crs is None:
        raise InputError(
            "These scans are labelled in degrees, and the site in local coordinates: if theirs are"
            " local too, call their columns x and y."
        )
    return np.column_stack(
        Transformer.from_crs(DEGREES, crs, always_xy=True).transform(*xy.T.tolist())
    )


def _scale_between(own: Unit | None, crs: str | None, unit: Unit | None) -> float:
    """The factor from a file's own unit to a site's, which has either a `crs` or a `unit`."""
    if own is None:
        return 1
    if crs:
        system = CRS(crs)
        if system.is_geographic or own != unit_of(system.axis_info[0].unit_conversion_factor):
            raise InputError(f"These scans are labelled in {own.name}, and {crs} is not.")
        return 1
    if own.metres and unit and unit.metres:
        return own.metres / unit.metres
    if unit == METRES:
        raise InputError(
            f"These scans are labelled in {own.name}, and the site in metres: convert them, or"
            " train the site with --metres-per-unit."
        )
    return 1
