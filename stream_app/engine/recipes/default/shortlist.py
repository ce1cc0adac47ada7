"""The few tiles of places that are worth scoring for a scan, from three sources."""

import math

import numpy as np
import torch

from stream_app.engine.arrays import Floats, Ints
from stream_app.engine.recipes.default.network import NetworkOutputs
from stream_app.engine.recipes.default.radio_map import REPEATED
from stream_app.engine.recipes.estimator import Learned
from stream_app.engine.recipes.search import CellSearch
from stream_app.engine.runtime.kernels import Runner, in_kernels, kernel
from stream_app.settings import Search

IN_LIKELIEST_CELL = 5
"""Tiles whose embeddings are nearest the scan's.
Every tile on the shortlist adds to a scan's cost."""
IN_SECOND_CELL = 2
"""Tiles at the same spot in the second likeliest cell,
which are enough to overturn a wrong floor."""


class Shortlist:
    def __init__(self, learned: Learned, search: Search, runner: Runner) -> None:
        self._runner = runner
        tiles, cells = learned.length("tiles.cell"), len(learned.cells)
        access_points = learned.length("radio_map.ceilings")
        # For each tile and cell, the tiles of that cell that are nearest to it in x and y.
        same_spot = learned.checked("tiles.twins", tiles, cells, IN_SECOND_CELL, below=tiles)
        loudest = learned.checked("radio_map.loudest", access_points, below=tiles)
        self._tables = runner.from_torch(same_spot), runner.from_torch(loudest)
        directions = torch.nn.functional.normalize(learned.arrays["tiles.embedding"].sum(dim=1))
        self.search = CellSearch(
            directions, learned.arrays["tiles.cell"], learned.cells, IN_LIKELIEST_CELL, search
        )

    def of(self, heads: NetworkOutputs, strongest_column: Ints) -> Ints:
        """A row of tiles for each scan."""
        runner = self._runner
        nearest = self.search.nearest(heads.embedding, heads.cell.argmax(dim=1))
        scans, width = nearest.shape
        tiles = runner.zeros(scans, width + IN_SECOND_CELL + 1, dtype=np.int64)
        sources = runner.from_torch(nearest), runner.from_torch(heads.cell), strongest_column
        runner.run(_list_tiles, scans, *self._tables, *sources, tiles)
        return tiles


@kernel
def _list_tiles(
    first: int,
    end: int,
    same_spot: Ints,
    loudest: Ints,
    nearest: Ints,
    cell_logits: Floats,
    strongest_column: Ints,
    out: Ints,
) -> None:
    for scan in range(first, end):
        tiles, width = out[scan], nearest.shape[1]
        for rank in range(width):
            tiles[rank] = nearest[scan, rank]
        # If the network has the wrong floor, it usually has the right spot on it.
        runner_up = _second_greatest(cell_logits[scan])
        for rank in range(IN_SECOND_CELL):
            tiles[width + rank] = same_spot[tiles[0], runner_up, rank]
        # And if it is sure and wrong, the strongest reading still tells of one neighbourhood.
        tiles[-1] = loudest[strongest_column[scan]]
        for rank in range(width, len(tiles)):
            for earlier in range(rank):
                if tiles[earlier] == tiles[rank]:
                    tiles[rank] = REPEATED


@in_kernels
def _second_greatest(values: Floats) -> int:
    """Its index, which is 0 if there is only one value."""
    best, second, second_value = 0, 0, -math.inf
    for at in range(1, len(values)):
        beaten = at
        if values[at] > values[best]:
            best, beaten = at, best
        if values[beaten] > second_value:
            second, second_value = beaten, values[beaten]
    return second
