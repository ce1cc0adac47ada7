"""A device that stays at a known spot, so that its answers' true error can be measured."""

from hashlib import sha256

from pydantic import TypeAdapter

from schemas.forms.tags import tag_id
from schemas.scan import Label, Name
from stream_app.engine.model.manifest import NO_FLOOR, Cell, Manifest

MAX_FIXED_TAGS = 200
"""At one site. One on each floor is enough, and a large campus has a few hundred floors."""


class FixedTag(Label):
    """A device and its spot: x, y and floor, or a zone at a site of zones alone."""

    device_id: Name

    @property
    def cell(self) -> Cell:
        return Cell(self.building or "", NO_FLOOR if self.floor is None else self.floor)

    @property
    def digest(self) -> str:
        """Names its records in Redis. At another spot it starts afresh."""
        spot = self.zone if self.x is None else (self.x, self.y, *self.cell)
        return sha256(repr((tag_id(self.device_id), spot)).encode()).hexdigest()[:32]

    def is_device(self, device_id: str) -> bool:
        return tag_id(self.device_id) == tag_id(device_id)

    def objection(self, live: Manifest) -> str | None:
        """Why that version's answers cannot be compared with its spot."""
        if self.x is None:
            if live.has_coordinates:
                return "the site has coordinates, and its spot is a zone alone"
            return None if self.zone in live.zones else "the live version lacks its zone"
        if not live.has_coordinates:
            return "the site has zones alone, and its spot has coordinates"
        return None if self.cell in live.cells else "the live version lacks its floor"


FIXED_TAGS = TypeAdapter(list[FixedTag])
