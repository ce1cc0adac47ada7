"""Packing neighbouring places into tiles, the unit that is retrieved and scored."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from stream_app.engine.arrays import Arrays, Floats, Ints, Mask
from stream_app.engine.recipes.default.radio_map import TILE
from stream_app.engine.recipes.default.shortlist import IN_SECOND_CELL
from trainer.training.places import PlaceClusters


@dataclass(frozen=True)
class Tiles:
    places: Ints
    """A row for each tile. A tile that is not full repeats its places."""
    filled: Mask

    @classmethod
    def of(cls, places: PlaceClusters) -> Self:
        cells = (np.flatnonzero(places.cell == cell) for cell in np.unique(places.cell))
        tiles = [tile for members in cells for tile in _halves(members, places.xy)]
        filled = np.arange(TILE) < np.array([len(tile) for tile in tiles])[:, None]
        return cls(np.stack([np.resize(tile, TILE) for tile in tiles]), filled)

    def __len__(self) -> int:
        return len(self.places)

    def slots(self) -> Ints:
        """Where each place lies, counting along the tiles."""
        return np.flatnonzero(self.filled)[np.argsort(self.places[self.filled])]

    def arrays(self, places: PlaceClusters, cells: int) -> Arrays:
        xy, cell = places.xy[self.places], places.cell[self.places[:, 0]]
        centres = xy.mean(axis=1)
        # For each tile and cell, the tiles of that cell that are nearest to it in x and y.
        same_spot = []
        for number in range(cells):
            # A cell that has only anchors has no tiles, and any others will do.
            members = np.flatnonzero((cell == number) | (number not in cell))
            ranks = np.minimum(np.arange(IN_SECOND_CELL) + 1, len(members))
            same_spot.append(members[KDTree(centres[members]).query(centres, ranks)[1]])
        return {
            "tiles.xy": xy,
            "tiles.cell": cell,
            "tiles.filled": self.filled,
            "tiles.twins": np.stack(same_spot, axis=1),
        }


def _halves(members: Ints, xy: Floats) -> Iterator[Ints]:
    """As in a k-d tree: cuts the longer side, at a whole number of tiles, until each part fits."""
    if len(members) <= TILE:
        yield members
        return
    longer = np.ptp(xy[members], axis=0).argmax()
    ordered = members[np.argsort(xy[members, longer], kind="stable")]
    for half in np.split(ordered, [-(-len(members) // TILE) // 2 * TILE]):
        yield from _halves(half, xy)
