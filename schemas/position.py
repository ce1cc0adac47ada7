"""What Wayfix answers."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

T = TypeVar("T")
Omittable = Annotated[T | None, Field(exclude_if=lambda value: value is None)]


class NoFixReason(StrEnum):
    NO_READINGS = "no_readings"
    TOO_FEW_KNOWN_ACCESS_POINTS = "too_few_known_access_points"
    OUTSIDE_SURVEY = "outside_survey"


class SingleScan(BaseModel):
    """The answer from the scan alone, without the device's track. Its fields are a position's."""

    building: Omittable[str] = None
    floor: Omittable[int] = None
    x: Omittable[float] = None
    y: Omittable[float] = None
    accuracy_m: Omittable[float] = None
    floor_confidence: Omittable[float] = None
    zone: Omittable[str] = None
    """Given only at a site of zones alone, as is its confidence."""
    zone_confidence: Omittable[float] = None


class Position(BaseModel):
    """The answer to a scan. With status `no_fix` it has a reason and no coordinates.

    At a site that was surveyed by zones alone it has a zone, and no coordinates or radius. It then
    has a floor and a building only if the survey named them.
    """

    model_config = ConfigDict(use_attribute_docstrings=True)

    schema_version: Literal[1] = 1
    device_id: str
    site: str
    scan_id: str
    time: datetime | None
    """Null only for a scan in a file that gives no time."""
    status: Literal["located", "no_fix"]
    building: Omittable[str] = None
    """Empty when the survey names no buildings."""
    floor: Omittable[int] = None
    x: Omittable[float] = None
    """In the survey's own coordinates, as is y."""
    y: Omittable[float] = None
    metres_per_unit: Omittable[float] = None
    """Given when x and y are local coordinates in another unit than metres."""
    accuracy_m: Omittable[float] = None
    """The radius, in metres, that holds the device nine times in ten."""
    floor_confidence: Omittable[float] = None
    """The chance that the building and the floor are both right."""
    reason: Omittable[NoFixReason] = None
    detail: Omittable[str] = None
    model: str
    """The version that gave this answer."""
    lat: Omittable[float] = None
    """WGS 84, when the site has a coordinate reference system, as is lon."""
    lon: Omittable[float] = None
    zone: Omittable[str] = None
    """The likeliest zone, when the site has zones and the device is likelier in one than not."""
    zone_confidence: Omittable[float] = None
    unsurveyed: Omittable[Literal[True]] = None
    """Given while the site's model rests on where its anchors hang, in place of a survey."""
    single: Omittable[SingleScan] = None
    """Given when tracking is on."""
    meta: Omittable[dict[str, Any]] = None
