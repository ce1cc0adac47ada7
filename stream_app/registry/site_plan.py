"""A site's plan: its floors and their images, zones, anchors and fixed tags, and where it is."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Annotated, Literal, Self

import shapely
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from schemas.anchor import MAX_ANCHORS, Anchor
from schemas.forms.tags import tag_id
from schemas.scan import MAX_FLOOR, Coordinate, Text, tidy_name
from stream_app.engine.model.manifest import Cell
from stream_app.registry.fixed_tag import MAX_FIXED_TAGS, FixedTag

MAX_FLOORS = 1000
"""A large campus has a few hundred."""
MAX_ZONES = 10_000
"""A large hospital has a few thousand rooms."""
MAX_CORNERS = 1000
"""Of one zone."""
LEAST_BASELINE = 1.0
"""Between the two points that place a site on the earth, or they would give no direction."""


def _zone_name(name: str) -> str:
    if not (tidied := tidy_name(name)):
        raise ValueError("a zone needs a name")
    return tidied


Point = tuple[Coordinate, Coordinate]
Edges = tuple[Coordinate, Coordinate, Coordinate, Coordinate]
FloorNumber = Annotated[int, Field(ge=-MAX_FLOOR, le=MAX_FLOOR)]
BuildingName = Annotated[Text, AfterValidator(tidy_name)]
ZoneName = Annotated[Text, AfterValidator(_zone_name)]
ImageId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


class _Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, use_attribute_docstrings=True)


class PlanImage(_Part):
    id: ImageId
    """A digest of its bytes."""
    media_type: Literal["image/png", "image/jpeg", "image/webp", "image/svg+xml"]
    width: float = Field(gt=0)
    """In pixels, as a browser shows it, as is the height."""
    height: float = Field(gt=0)


class PlanFloor(_Part):
    building: BuildingName = ""
    floor: FloorNumber
    image: PlanImage | None = None
    edges: Edges | None = None
    """The image's left, bottom, right and top, in the site's coordinates."""

    @property
    def cell(self) -> Cell:
        return Cell(self.building, self.floor)

    @model_validator(mode="after")
    def _has_an_area(self) -> Self:
        if (edges := self.edges) and not (edges[0] < edges[2] and edges[1] < edges[3]):
            raise ValueError("edges are left, bottom, right and top, with y growing upwards")
        return self


class PlanZone(_Part):
    name: ZoneName
    building: BuildingName = ""
    floor: FloorNumber | None = None
    outline: Annotated[list[Point], Field(min_length=3, max_length=MAX_CORNERS)] | None = None
    """Its corners, in the site's coordinates. Null for a zone that is only named."""

    @model_validator(mode="after")
    def _is_a_polygon(self) -> Self:
        if self.outline and not shapely.Polygon(self.outline).is_valid:
            raise ValueError(f"the outline of {self.name!r} crosses itself, or has no area")
        if self.outline and self.floor is None:
            raise ValueError(f"the outline of {self.name!r} needs a floor")
        return self


class EarthPoint(_Part):
    """One spot, in the site's coordinates and in WGS 84."""

    x: Coordinate
    y: Coordinate
    lat: float = Field(gt=-90, lt=90)
    lon: float = Field(ge=-180, le=180)


class SitePlan(_Part):
    revision: int = Field(default=0, ge=0)
    """It grows with each change, and is 0 for a site that has no plan."""
    floors: list[PlanFloor] = Field(default_factory=list, max_length=MAX_FLOORS)
    zones: list[PlanZone] = Field(default_factory=list, max_length=MAX_ZONES)
    anchors: Annotated[list[Anchor], Field(max_length=MAX_ANCHORS)] | None = None
    """Null until one is placed. Training then keeps any that the live version was given."""
    on_earth: tuple[EarthPoint, EarthPoint] | None = None
    fixed_tags: list[FixedTag] = Field(default_factory=list, max_length=MAX_FIXED_TAGS)
    """Devices that stay at known spots. They measure the site, and play no part in training."""

    @property
    def is_drawn(self) -> bool:
        """Whether it describes the site at all, as one that holds only fixed tags does not."""
        return bool(self.floors or self.zones or self.anchors or self.on_earth)

    @property
    def images(self) -> dict[str, PlanImage]:
        """By id."""
        return {floor.image.id: floor.image for floor in self.floors if floor.image}

    def anchors_over(self, of_live_version: Sequence[Anchor]) -> Sequence[Anchor]:
        """The site's anchors."""
        return of_live_version if self.anchors is None else self.anchors

    def has_content_of(self, other: "SitePlan") -> bool:
        return self == other.model_copy(update={"revision": self.revision})

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if repeated := _repeated(floor.cell for floor in self.floors):
            raise ValueError(f"{repeated[0]} is given twice")
        if repeated := _repeated(anchor.canonical_name for anchor in self.anchors or ()):
            raise ValueError(f"the anchor {repeated[0]!r} is placed twice")
        if repeated := _repeated(tag_id(tag.device_id) for tag in self.fixed_tags):
            raise ValueError(f"the fixed tag {repeated[0]!r} is placed twice")
        if self.on_earth:
            first, second = self.on_earth
            if math.dist((first.x, first.y), (second.x, second.y)) < LEAST_BASELINE:
                raise ValueError("the two points on the earth are too near each other on the plan")
        return self


def _repeated(values: Iterable[Hashable]) -> list[Hashable]:
    return [value for value, count in Counter(values).items() if count > 1]
