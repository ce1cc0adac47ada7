"""The few tiles of places that are worth judging for a scan, from three sources."""

import torch
from torch import Tensor

from stream_app.engine.recipes.default.network import NetworkOutputs
from stream_app.engine.recipes.estimator import Learned
from stream_app.engine.recipes.search import CellSearch
from stream_app.settings import Search

IN_LIKELIEST_CELL = 5
IN_SECOND_CELL = 2


class Shortlist:
    def __init__(self, learned: Learned, search: Search) -> None:
        tiles = learned.section("tiles.")
        self._twins = tiles["twins"]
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
        twins = self._twins[nearest[:, 0], runner_up]
        # And if it is sure and wrong, the strongest reading still tells of one neighbourhood.
        loudest = self._loudest.index_select(0, strongest_column)
        tiles = torch.cat([nearest, twins, loudest[:, None]], dim=1)
        return tiles, (tiles[:, :, None] == tiles[:, None]).tril_(-1).any(dim=2)
