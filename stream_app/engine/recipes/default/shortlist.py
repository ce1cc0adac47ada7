"""The few tiles of places that are worth scoring for a scan, from three sources."""

import torch
from torch import Tensor

from stream_app.engine.recipes.default.network import NetworkOutputs
from stream_app.engine.recipes.estimator import Learned
from stream_app.engine.recipes.search import CellSearch
from stream_app.settings import Search

IN_LIKELIEST_CELL = 5
"""Tiles whose embeddings are nearest the scan's.
Every tile on the shortlist adds to a scan's cost."""
IN_SECOND_CELL = 2
"""Tiles at the same spot in the second likeliest cell,
which are enough to overturn a wrong floor."""


class Shortlist:
    def __init__(self, learned: Learned, search: Search) -> None:
        tiles = learned.section("tiles.")
        # For each tile and cell, the tiles of that cell that are nearest to it in x and y.
        self._same_spot = tiles["twins"]
        self._loudest = learned.arrays["radio_map.loudest"]
        directions = torch.nn.functional.normalize(tiles["embedding"].sum(dim=1))
        self.search = CellSearch(
            directions, tiles["cell"], learned.cells, IN_LIKELIEST_CELL, search
        )

    def of(self, heads: NetworkOutputs, strongest_column: Tensor) -> tuple[Tensor, Tensor]:
        """Each scan's tiles, and which of them only repeat an earlier one."""
        likeliest = heads.cell.argmax(dim=1)
        nearest = self.search.nearest(heads.embedding, likeliest)
        # If the network has the wrong floor, it usually has the right spot on it.
        runner_up = heads.cell.scatter(1, likeliest[:, None], -torch.inf).argmax(dim=1)
        same_spot = self._same_spot[nearest[:, 0], runner_up]
        # And if it is sure and wrong, the strongest reading still tells of one neighbourhood.
        loudest = self._loudest.index_select(0, strongest_column)
        tiles = torch.cat([nearest, same_spot, loudest[:, None]], dim=1)
        return tiles, (tiles[:, :, None] == tiles[:, None]).tril_(-1).any(dim=2)
