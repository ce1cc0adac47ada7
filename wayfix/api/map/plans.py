"""Floor plans: images that the map draws under a floor's zones."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self
from urllib.parse import quote

import shapely
from pydantic import BaseModel

from stream_app.engine.model.manifest import Cell
from stream_app.errors import InputError
from stream_app.registry.site_plan import Edges
from stream_app.text import printable, some_of
from wayfix.api.images import checked_image
from wayfix.api.map.basemap import Basemap, DrawnFloor

MOST_FLOORS_NAMED = 6
"""In a message: enough to show how they are numbered."""
_PLAN = re.compile(r"(?:(?P<building>.*?):)?(?P<floor>-?\d+)=(?P<image>.+)@(?P<edges>[^@]+)")


class ShownPlan(BaseModel):
    """As the page takes it."""

    building: str | None
    floor: int
    edges: Edges
    name: str
    path: str
    """Of its image, from the page's own."""
    problem: str | None


@dataclass(frozen=True)
class GivenPlan:
    """One that `wayfix map --plan` names."""

    building: str | None
    """None for any."""
    floor: int
    image: Path
    media_type: str
    edges: Edges
    """Left, bottom, right and top, in the survey's coordinates."""

    @classmethod
    def parse(cls, option: str) -> Self:
        found = _PLAN.fullmatch(option)
        try:
            left, bottom, right, top = map(float, found["edges"].split(",") if found else ())
        except ValueError:
            left = bottom = right = top = math.nan
        if not (found and 0 < right - left < math.inf and 0 < top - bottom < math.inf):
            raise InputError("--plan takes [BUILDING:]FLOOR=IMAGE@LEFT,BOTTOM,RIGHT,TOP.")
        image = Path(found["image"])
        if not image.is_file():
            raise InputError(f"{image} is no file.")
        try:
            media_type = checked_image(image.read_bytes()).media_type
        except InputError as error:
            raise InputError(f"{image} {error}.") from None
        edges = left, bottom, right, top
        return cls(found["building"], int(found["floor"]), image, media_type, edges)

    def is_for(self, cell: Cell) -> bool:
        return cell.floor == self.floor and self.building in {None, cell.building}

    def problem_on(self, basemap: Basemap) -> str | None:
        """Why it does not fit the survey, if there is one."""
        own = [one for one in basemap.floors if self.is_for(one.cell)]
        if basemap.floors and not own:
            floors = some_of([str(one.cell) for one in basemap.floors], MOST_FLOORS_NAMED)
            wanted = Cell(self.building or "", self.floor)
            return f"{self.image.name} is for {wanted}, which the site lacks. It has {floors}."
        return _lies_outside(self.image.name, self.edges, own)


def shown_plans(site: str, basemap: Basemap, given: Sequence[GivenPlan]) -> Iterator[ShownPlan]:
    """Those that were given, and the site's own for its other floors."""
    for number, plan in enumerate(given):
        yield ShownPlan(
            building=plan.building,
            floor=plan.floor,
            edges=plan.edges,
            name=printable(plan.image.name),
            path=f"map/plans/{number}",
            problem=plan.problem_on(basemap),
        )
    floors = {one.cell: one for one in basemap.floors}
    for own in basemap.plan_floors:
        if own.image and own.edges and not any(plan.is_for(own.cell) for plan in given):
            name = f"The plan of {own.cell}"
            yield ShownPlan(
                **own.cell._asdict(),
                edges=own.edges,
                name=name,
                path=f"v1/sites/{quote(site, safe='')}/plan/images/{own.image.id}",
                problem=_lies_outside(name, own.edges, [floors[own.cell]]),
            )


def _lies_outside(name: str, edges: Edges, floors: list[DrawnFloor]) -> str | None:
    points = [point for one in floors for point in chain(one.places, *one.area)]
    if points and shapely.box(*edges).disjoint(shapely.multipoints(points).envelope):
        surveyed = ",".join(f"{edge:.8g}" for edge in shapely.multipoints(points).bounds)
        return f"{name} lies outside its floor, whose edges are about {surveyed}."
    return None
