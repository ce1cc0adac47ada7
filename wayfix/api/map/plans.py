"""Floor plans: images that the map draws under a floor's zones."""

import math
import re
import warnings
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self
from xml.etree import ElementTree as ET

import shapely
from PIL import Image

from stream_app.engine.model.manifest import Cell
from stream_app.errors import InputError
from stream_app.text import some_of
from wayfix.api.map.basemap import Basemap

MEDIA_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".webp": "image/webp",
    ".svg": "image/svg+xml",
}
MOST_FLOORS_NAMED = 6
"""In a message: enough to show how they are numbered."""
_PLAN = re.compile(r"(?:(?P<building>.*?):)?(?P<floor>-?\d+)=(?P<image>.+)@(?P<edges>[^@]+)")
_SVG_ROOT = "{http://www.w3.org/2000/svg}svg"
"""Without its namespace, a browser does not draw it."""


@dataclass(frozen=True)
class FloorPlan:
    building: str | None
    """None for any."""
    floor: int
    image: Path
    edges: tuple[float, float, float, float]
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
        if image.suffix.lower() not in MEDIA_TYPES or not image.is_file():
            raise InputError(f"{image} is no image file ({', '.join(MEDIA_TYPES)}).")
        if not _is_whole(image):
            raise InputError(f"{image} is damaged, or is not the image that its name says.")
        return cls(found["building"], int(found["floor"]), image, (left, bottom, right, top))

    @property
    def media_type(self) -> str:
        return MEDIA_TYPES[self.image.suffix.lower()]

    def problem_on(self, basemap: Basemap) -> str | None:
        """Why it does not fit the survey, if there is one."""
        own = [
            one
            for one in basemap.floors
            if one.floor == self.floor and self.building in {None, one.building}
        ]
        if basemap.floors and not own:
            floors = some_of([str(one.cell) for one in basemap.floors], MOST_FLOORS_NAMED)
            wanted = Cell(self.building or "", self.floor)
            return f"{self.image.name} is for {wanted}, which the site lacks. It has {floors}."
        points = [point for one in own for point in chain(one.places, *one.area)]
        if points and shapely.box(*self.edges).disjoint(shapely.multipoints(points).envelope):
            edges = ",".join(f"{edge:.8g}" for edge in shapely.multipoints(points).bounds)
            return f"{self.image.name} lies outside its floor, whose edges are about {edges}."
        return None


def _is_whole(image: Path) -> bool:
    try:
        if image.suffix.lower() == ".svg":
            return ET.parse(image).getroot().tag == _SVG_ROOT  # noqa: S314 - The user's own file.
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(image, formats=["PNG", "JPEG", "WEBP"]) as opened,
        ):
            opened.load()
    except Image.DecompressionBombError:
        return True  # Too large to check here. The page says so if it cannot draw it.
    except (OSError, SyntaxError, ValueError):
        return False
    return True
