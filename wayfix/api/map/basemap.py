"""What the map draws under the devices: each floor's plan, area, zones, spots and anchors."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Self

import numpy as np
import shapely
from pydantic import BaseModel, Field

from schemas.anchor import Anchor
from stream_app.engine.arrays import Arrays, Floats, Ints
from stream_app.engine.model.files import Model
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.manifest import Cell, Manifest
from stream_app.engine.model.recipe import Recipe
from stream_app.registry.site_plan import PlanFloor, SitePlan
from trainer.surveys.outlines import Outline
from trainer.training.record import TrainingRecord
from wayfix.api.map.areas import surveyed_area, zone_areas

MOST_SPOTS = 5000
"""Of one floor. More would be a grey blur, and slow to pan, so then none is drawn."""

Point = tuple[float, float]
Rings = list[list[Point]]
"""Outer edges and holes alike, to be filled by the even-odd rule."""
Shapes = list[tuple[str, shapely.Geometry]]
"""Each with its zone's name."""


class DrawnZone(BaseModel):
    name: str
    rings: Rings
    is_outlined: bool
    """Otherwise its shape is estimated from the spots that were labelled with its name."""
    label: tuple[float, float, float]
    """An upright line inside it, for its name: x, and the y of each end."""


class DrawnAnchor(BaseModel):
    name: str
    x: float
    y: float


class DrawnFloor(BaseModel):
    building: str
    floor: int
    places: list[Point] = Field(default_factory=list)
    area: Rings = Field(default_factory=list)
    zones: list[DrawnZone] = Field(default_factory=list)
    anchors: list[DrawnAnchor] = Field(default_factory=list)

    @property
    def cell(self) -> Cell:
        return Cell(self.building, self.floor)


class NamedZone(BaseModel, frozen=True):
    """A zone on one floor, whether or not it has a shape."""

    name: str
    building: str
    floor: int | None


class Basemap(BaseModel):
    """In the survey's coordinates."""

    metres_per_unit: tuple[float, float] = (1, 1)
    has_coordinates: bool | None = None
    """Of the live version, as are the next two. None if there is none."""
    unsurveyed: bool = False
    zones: list[str] = Field(default_factory=list)
    named: list[NamedZone] = Field(default_factory=list)
    """Those of the plan, and of a version with zones alone."""
    floors: list[DrawnFloor] = Field(default_factory=list)
    plan_floors: list[PlanFloor] = Field(default_factory=list, exclude=True)

    @classmethod
    def of(cls, model: Model) -> Self:
        manifest, arrays = model.manifest, model.arrays()
        if not manifest.has_coordinates:
            return cls._of_zones_alone(manifest, arrays)
        record = TrainingRecord.of(model)
        metres, cell_of_place = _places(manifest.recipe, arrays)
        zone_of_place = arrays["zones.of_place"][:, 0] if manifest.zones else -np.ones(len(metres))
        floors = []
        for number, cell in enumerate(manifest.cells):
            is_here = cell_of_place == number
            if not manifest.is_surveyed:
                is_here &= zone_of_place >= 0
            spots, first = np.unique(metres[is_here], axis=0, return_index=True)
            names = [manifest.zones[at] if at >= 0 else "" for at in zone_of_place[is_here][first]]
            floors.append(_floor(cell, manifest.frame, spots, names, record.outlines))
            if not manifest.is_surveyed:  # Its places are a grid, on which nobody has stood.
                floors[-1].places, floors[-1].area = [], []
        return cls(
            metres_per_unit=manifest.frame.metres_per_unit,
            has_coordinates=True,
            unsurveyed=not manifest.is_surveyed,
            zones=manifest.zones,
            floors=_with_anchors(floors, record.anchors),
        )

    @classmethod
    def _of_zones_alone(cls, manifest: Manifest, arrays: Arrays) -> Self:
        """It has a place for each zone on each floor."""
        cells = [manifest.cells[number] for number in arrays["places.cell"]]
        named = [
            NamedZone(name=manifest.zones[zone], building=cell.building, floor=cell.named_floor)
            for zone, cell in zip(arrays["places.zone"], cells, strict=True)
        ]
        floors = [
            DrawnFloor(**cell._asdict()) for cell in manifest.cells if cell.named_floor is not None
        ]
        return cls(has_coordinates=False, zones=manifest.zones, named=named, floors=floors)

    def with_plan(self, plan: SitePlan) -> Self:
        """A zone that is drawn on the plan takes the place of the version's, as do its anchors."""
        outlined = defaultdict[Cell, Shapes](list)
        for zone in plan.zones:
            if zone.outline and zone.floor is not None:
                shape = shapely.Polygon(zone.outline)
                outlined[Cell(zone.building, zone.floor)].append((zone.name, shape))
        floors = {one.cell: one for one in self.floors}
        for cell in {*outlined, *(one.cell for one in plan.floors)}:
            floor, names = floors.get(cell) or DrawnFloor(**cell._asdict()), dict(outlined[cell])
            kept = [one for one in floor.zones if one.name not in names]
            zones = [*kept, *_drawn(outlined[cell], is_outlined=True)]
            floors[cell] = floor.model_copy(update={"zones": zones})
        named = [NamedZone(name=z.name, building=z.building, floor=z.floor) for z in plan.zones]
        drawn = [floors[cell] for cell in sorted(floors)]
        return self.model_copy(
            update={
                "floors": drawn if plan.anchors is None else _with_anchors(drawn, plan.anchors),
                "named": [*dict.fromkeys(self.named + named)],
                "plan_floors": plan.floors,
            }
        )


def _with_anchors(floors: list[DrawnFloor], anchors: list[Anchor]) -> list[DrawnFloor]:
    on_floor = defaultdict[Cell, list[DrawnAnchor]](list)
    for one in anchors:
        on_floor[Cell(one.building, one.floor)].append(DrawnAnchor(name=one.name, x=one.x, y=one.y))
    return [floor.model_copy(update={"anchors": on_floor[floor.cell]}) for floor in floors]


def _places(recipe: Recipe, arrays: Arrays) -> tuple[Floats, Ints]:
    """As each recipe's estimator numbers them, but without torch."""
    if recipe is Recipe.PAPER:
        return arrays["references.xy"], arrays["references.cell"]
    parts = []
    if "tiles.xy" in arrays:
        filled = arrays["tiles.filled"]
        parts.append((arrays["tiles.xy"][filled], arrays["tiles.cell"].repeat(filled.sum(axis=1))))
    if "anchored.places.xy" in arrays:
        parts.append((arrays["anchored.places.xy"], arrays["anchored.places.cell"]))
    metres, cell = map(np.concatenate, zip(*parts, strict=True))
    return metres, cell


def _floor(
    cell: Cell, frame: Frame, spots: Floats, names: list[str], outlines: list[Outline]
) -> DrawnFloor:
    def in_survey(shape: shapely.Geometry) -> shapely.Geometry:
        return shapely.transform(shape, frame.from_metres)

    outlined = [
        (one.zone, shapely.geometry.shape(one.geometry))
        for one in outlines
        if one.building in {None, cell.building} and one.floor in {None, cell.floor}
    ]
    unoutlined = {*names} - {"", *dict(outlined)}
    # Where outlines hold every spot, an estimated area would only fray their edges.
    is_covered = bool(outlined) and not unoutlined and "" not in names
    area = surveyed_area(spots[:0] if is_covered else spots)
    estimated = zone_areas(spots, names, area, unoutlined)
    zones = [(name, in_survey(shape)) for name, shape in estimated.items()]
    return DrawnFloor(
        **cell._asdict(),
        places=frame.from_metres(spots).tolist() if len(spots) <= MOST_SPOTS else [],
        area=_rings(in_survey(area)),
        zones=[*_drawn(zones, is_outlined=False), *_drawn(outlined, is_outlined=True)],
    )


def _drawn(zones: Shapes, *, is_outlined: bool) -> Iterator[DrawnZone]:
    """The largest first, so that a room is drawn over the wing that it is in."""
    for name, shape in sorted(zones, key=lambda pair: -pair[1].area):
        if shape.area:
            label = _upright_through(shapely.make_valid(shape, method="structure"))
            yield DrawnZone(name=name, rings=_rings(shape), is_outlined=is_outlined, label=label)


def _upright_through(shape: shapely.Geometry) -> tuple[float, float, float]:
    largest = max(shapely.get_parts(shape), key=shapely.area)
    middle = largest.centroid if largest.contains(largest.centroid) else largest.point_on_surface()
    _, bottom, _, top = largest.bounds
    inside = largest.intersection(shapely.LineString([(middle.x, bottom), (middle.x, top)]))
    _, bottom, _, top = min(shapely.get_parts(inside), key=middle.distance).bounds
    return middle.x, bottom, top


def _rings(shape: shapely.Geometry) -> Rings:
    rings = shapely.get_rings(shapely.get_parts(shape))
    return [shapely.get_coordinates(ring).tolist() for ring in rings]
