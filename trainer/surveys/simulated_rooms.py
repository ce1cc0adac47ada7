"""The rooms of a simulated building, the ways between them, and their floor plan.

The walls are those that weaken the simulation's signals. One row of their grid is a corridor, and
the rooms of each column open into each other and into it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

from trainer.surveys.simulation import ROOM_M, SiteLayout

CORRIDOR = "Corridor"
ROOM_KINDS = (
    *("Reception", "Waiting room", "Pharmacy", "Kitchen", "Canteen", "Laundry", "Workshop", "Post"),
    *("Ward", "Clinic", "X-ray", "Theatre", "Recovery", "Laboratory", "Gym", "Linen"),
    *("Staff room", "Office", "Library", "Archive"),
    *("Scanner", "Sterilising", "Dispensary", "Store"),
)
"""A kind that is used again gets a number, as in "Kitchen 2"."""
DOOR_M = 1.6
"""The width of a room's doorway, as it is drawn."""
CORRIDOR_DOOR_M = 5.0
"""The width of each doorway along the corridor."""
MARGIN_M = 2.0
"""Of the plan, around the outer walls."""
PIXELS_PER_METRE = 20
"""The size that the plan asks for. It is drawn sharply at any."""

Spot = tuple[float, float]


@dataclass(frozen=True)
class Room:
    name: str
    floor: int
    left: float
    bottom: float
    right: float
    top: float

    @property
    def centre(self) -> Spot:
        return (self.left + self.right) / 2, (self.bottom + self.top) / 2

    @property
    def outline(self) -> list[Spot]:
        left, bottom, right, top = self.left, self.bottom, self.right, self.top
        return [(left, bottom), (right, bottom), (right, top), (left, top)]


class SimulatedRooms:
    """Those of a layout's first building, in metres from its south-west corner."""

    def __init__(self, layout: SiteLayout) -> None:
        self._width, self._depth = layout.width_m, layout.depth_m
        self._columns, self._rows = _spans(self._width), _spans(self._depth)
        self._corridor = self._rows[(len(self._rows) - 1) // 2]
        self.edges = -MARGIN_M, -MARGIN_M, self._width + MARGIN_M, self._depth + MARGIN_M
        """The plan's left, bottom, right and top."""
        self.rooms = [*self._rooms(layout.floors)]

    def _rooms(self, floors: int) -> Iterator[Room]:
        south, north = self._corridor
        for floor in range(floors):
            yield Room(_numbered(CORRIDOR, floor), floor, 0, south, self._width, north)
        rows = [row for row in self._rows if row != self._corridor]
        squares = product(range(floors), rows, self._columns)
        for number, (floor, (bottom, top), (left, right)) in enumerate(squares):
            repeat, kind = divmod(number, len(ROOM_KINDS))
            yield Room(_numbered(ROOM_KINDS[kind], repeat), floor, left, bottom, right, top)

    def route(self, start: Spot, end: Spot) -> list[Spot]:
        """The corners of a way between two spots on one floor, through the doors."""
        (from_x, from_y), (to_x, to_y) = map(self._middle_of_square, (start, end))
        if from_x == to_x:
            return [start, end] if from_y == to_y else [start, (to_x, from_y), (to_x, to_y), end]
        along_y = sum(self._corridor) / 2
        return [start, (from_x, from_y), (from_x, along_y), (to_x, along_y), (to_x, to_y), end]

    def _middle_of_square(self, spot: Spot) -> Spot:
        x, y = (
            sum(spans[min(max(int(at // ROOM_M), 0), len(spans) - 1)]) / 2
            for at, spans in zip(spot, (self._columns, self._rows), strict=True)
        )
        return x, y

    def walls(self) -> Iterator[tuple[Spot, Spot]]:
        """Each straight piece of an inner wall, the same on every floor."""
        for (y, _), column in product(self._rows[1:], self._columns):
            yield from (((one, y), (other, y)) for one, other in _beside_door(column, DOOR_M))
        for (x, _), row in product(self._columns[1:], self._rows):
            pieces = _beside_door(row, CORRIDOR_DOOR_M) if row == self._corridor else [row]
            yield from (((x, one), (x, other)) for one, other in pieces)

    def svg(self) -> bytes:
        """A floor's plan, with a scale bar. It has no names, since zones are drawn over it."""
        left, bottom, right, top = self.edges
        width, height = right - left, top - bottom
        # An SVG's y grows downwards, so each is negated.
        walls = "".join(f"M{a[0]:g} {-a[1]:g}L{b[0]:g} {-b[1]:g}" for a, b in self.walls())
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{left} {-top} {width} {height}"'
            f' width="{width * PIXELS_PER_METRE:g}" height="{height * PIXELS_PER_METRE:g}">'
            f'<rect x="{left}" y="{-top}" width="{width}" height="{height}" fill="#fff"/>'
            '<g fill="none" stroke="#333">'
            f'<path d="M0 0H{self._width}V{-self._depth}H0Z" stroke-width="0.45"/>'
            f'<path d="{walls}" stroke-width="0.22"/>'
            f'<path d="M0 0.8v0.5h{ROOM_M}v-0.5" stroke-width="0.08"/></g>'
            f'<text x="{ROOM_M + 0.4}" y="1.4" font-family="sans-serif" font-size="0.9"'
            f' fill="#333">{ROOM_M:g} m</text></svg>'
        ).encode()


def _numbered(kind: str, repeat: int) -> str:
    return f"{kind} {repeat + 1}" if repeat else kind


def _spans(length_m: float) -> list[tuple[float, float]]:
    return [*pairwise([*(ROOM_M * at for at in range(math.ceil(length_m / ROOM_M))), length_m])]


def _beside_door(span: tuple[float, float], door_m: float) -> list[tuple[float, float]]:
    """What is left of a wall with a door in its middle."""
    start, end = span
    piece_m = (end - start - door_m) / 2
    return [(start, start + piece_m), (end - piece_m, end)] if piece_m > 0 else []
