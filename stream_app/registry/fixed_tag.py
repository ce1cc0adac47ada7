"""A device that stays at a known spot, so that its answers' true error can be measured."""

import math
from hashlib import sha256
from typing import Annotated

from pydantic import AfterValidator, StringConstraints, TypeAdapter, ValidationError

from schemas.forms.tags import tag_id
from schemas.scan import Label, Name
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.manifest import NO_FLOOR, Cell, Manifest

MAX_FIXED_TAGS = 200
"""At one site. One on each floor is enough, and a large campus has a few hundred floors."""
FARTHEST_M = 100_000
"""From the site's middle. No site is so wide, so such a spot is in other coordinates."""


def _without_secret(device_id: str) -> str:
    """Whoever may read the plan must not learn a phone's identity resolving key."""
    return tag_id(device_id) if device_id.lower().startswith("irk:") else device_id


class FixedTag(Label):
    """A device and its spot: x, y and floor, or a zone at a site of zones alone."""

    device_id: Annotated[
        Name, StringConstraints(strip_whitespace=True), AfterValidator(_without_secret)
    ]

    @property
    def cell(self) -> Cell:
        return Cell(self.building or "", NO_FLOOR if self.floor is None else self.floor)

    @property
    def spot(self) -> str:
        """In words."""
        return str(self.zone) if self.x is None else f"{self.x:.10g}, {self.y:.10g} on {self.cell}"

    @property
    def digest(self) -> str:
        """Names its records in Redis. At another spot it starts afresh."""
        spot = self.zone if self.x is None else (self.x, self.y, *self.cell)
        return sha256(repr((tag_id(self.device_id), spot)).encode()).hexdigest()[:32]

    @property
    def spellings(self) -> set[str]:
        """Its id as it was given, and as receivers' reports would give it."""
        return {self.device_id, tag_id(self.device_id)}

    def is_device(self, device_id: str) -> bool:
        return tag_id(self.device_id) == tag_id(device_id.strip())

    def is_outside(self, frame: Frame) -> bool:
        if self.x is None or self.y is None:
            return False
        (x, y), (across_m, up_m) = frame.origin, frame.metres_per_unit
        return math.hypot((self.x - x) * across_m, (self.y - y) * up_m) > FARTHEST_M

    def objection(self, live: Manifest) -> str | None:
        """Why that version's answers cannot be compared with its spot."""
        if self.x is None:
            if live.has_coordinates:
                return "the site has coordinates, and its spot is a zone alone"
            return None if self.zone in live.zones else "the live version lacks its zone"
        if not live.has_coordinates:
            return "the site has zones alone, and its spot has coordinates"
        if self.is_outside(live.frame):
            return "its spot is far outside the site"
        return None if self.cell in live.cells else "the live version lacks its floor"


FIXED_TAGS = TypeAdapter(list[FixedTag])


def tags_in(stored: bytes | None) -> list[FixedTag]:
    """Damage counts as no tags, since it must stop neither a worker nor `forget`."""
    try:
        return FIXED_TAGS.validate_json(stored or b"[]")
    except ValidationError:
        return []
