"""Zones drawn as polygons in a GeoJSON file."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import shapely
from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, ValidationError
from pyproj import Transformer
from shapely.errors import ShapelyError
from shapely.geometry import shape

from schemas.decoding import invalid_from
from schemas.scan import Name, Text, tidy_name
from stream_app.engine.arrays import Doubles, Ints
from stream_app.engine.model.manifest import Cell
from stream_app.errors import InputError
from stream_app.text import some_of
from trainer.surveys.anchors import AnchorList
from trainer.surveys.files.columns import DEGREES
from trainer.surveys.survey import Survey, Texts

log = logging.getLogger(__name__)

MOST_NAMED = 50
"""Polygons in a warning. More than this are a whole floor that was not surveyed."""


class Outline(BaseModel):
    """With no building or floor, it holds on every one."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    zone: Annotated[Name, AfterValidator(tidy_name)] = Field(
        validation_alias=AliasChoices("zone", "name", "Zone", "Name")
    )
    building: Annotated[Text, AfterValidator(tidy_name)] | None = Field(
        default=None, validation_alias=AliasChoices("building", "Building")
    )
    floor: int | None = Field(
        default=None, validation_alias=AliasChoices("floor", "level", "Floor", "Level")
    )
    geometry: dict[str, Any] = Field(default_factory=dict)
    """GeoJSON, in the survey's coordinates."""
    is_drawn: bool = False
    """Whether it is from the site's plan, and so changes with that, or else from a file."""


class _Feature(BaseModel):
    properties: Outline
    geometry: dict[str, Any]


class _Features(BaseModel):
    features: list[_Feature] = Field(min_length=1)


def read_outlines(path: Path, site: Survey | AnchorList) -> list[Outline]:
    """The file is in the site's coordinates or, if it has a system, in degrees."""
    try:
        features = _Features.model_validate_json(path.read_text("utf-8-sig")).features
        shapes = np.array([shape(feature.geometry) for feature in features])
    except ValidationError as error:
        raise InputError(f"{path} is no GeoJSON of zones: {invalid_from(error).detail}.") from None
    except (ShapelyError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{path} is no GeoJSON of zones: {error}.") from None
    if (flat := np.flatnonzero(~(shapely.area(shapes) > 0))).size:
        raise InputError(f"{path}: zone {features[flat[0]].properties.zone!r} is no polygon.")
    bounds = shapely.envelope(shapely.multipoints(site.xy))
    if site.crs and not shapely.intersects(shapes, bounds).any():
        to_site = Transformer.from_crs(DEGREES, site.crs, always_xy=True)
        shapes = shapely.transform(shapes, to_site.transform, interleaved=False)
    outlines = [
        feature.properties.model_copy(update={"geometry": polygon.__geo_interface__})
        for feature, polygon in zip(features, shapes, strict=True)
    ]
    if isinstance(site, AnchorList):
        if not shapely.intersects(shapes, bounds).any():
            raise InputError(f"No zone of {path} lies among the anchors: do their axes agree?")
    elif not outlined(replace(site, zone=np.full(len(site), "", object)), outlines).zone.any():
        raise InputError(f"No scan of the survey lies in a zone of {path}: do their axes agree?")
    return outlines


def outlined(survey: Survey, outlines: Sequence[Outline]) -> Survey:
    """Each scan that names no zone takes the smallest that it lies in."""
    if not outlines:
        return survey
    zone = zones_at(survey.xy, survey.cells, survey.cell, outlines)
    return replace(survey, zone=np.where(survey.zone == "", zone, survey.zone))


def zones_at(xy: Doubles, cells: Sequence[Cell], cell: Ints, outlines: Sequence[Outline]) -> Texts:
    """The smallest that each point lies in, or an empty name."""
    zone = np.full(len(xy), "", object)
    for outline, inside in _points_inside(xy, cells, cell, outlines):
        zone[inside[zone[inside] == ""]] = outline.zone
    return zone


def warn_of_empty(survey: Survey, outlines: Sequence[Outline]) -> None:
    """For a survey that has been outlined. A model learns a zone only from its scans."""
    empty = [
        repr(outline.zone) + f" on floor {outline.floor}" * (outline.floor is not None)
        for outline, inside in _points_inside(survey.xy, survey.cells, survey.cell, outlines)
        if outline.zone not in survey.zone[inside]
    ]
    if empty:
        log.warning(
            "These polygons have no scans of their own, so no position there will name them: %s.",
            some_of(sorted(empty), MOST_NAMED),
        )


def _points_inside(
    xy: Doubles, cells: Sequence[Cell], cell: Ints, outlines: Sequence[Outline]
) -> Iterator[tuple[Outline, Ints]]:
    """The smallest outline first."""
    points = shapely.STRtree(shapely.points(xy if outlines else xy[:0]))
    for outline in sorted(outlines, key=lambda one: shape(one.geometry).area):
        is_its_cell = np.array(
            [
                outline.building in {None, building} and outline.floor in {None, floor}
                for building, floor in cells
            ]
        )
        inside = points.query(shape(outline.geometry), "intersects")
        yield outline, inside[is_its_cell[cell[inside]]]
