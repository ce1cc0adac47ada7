"""Nearest neighbours: one interface, answered by hnswlib or exactly by torch."""

from collections.abc import Sequence
from itertools import compress, repeat
from typing import NamedTuple, Protocol

import hnswlib
import numpy as np
import torch
from torch import Tensor

from stream_app.engine.model.manifest import Cell
from stream_app.settings import Search

HNSW_FROM = 2048
"""Below this many vectors, one matrix product on a CPU was measured to be quicker than a graph."""
HNSW_LINKS = 16
"""M, the links of each node in the graph. It is hnswlib's default."""
HNSW_BUILD_CANDIDATES = 100
"""ef_construction. It is half of hnswlib's default, since every load builds the graph anew."""
FEWEST_CANDIDATES = 16
"""ef, the length of a search's list of candidates, is this or 3k if that is more."""
_MAX_DISTANCES_AT_ONCE = {"cpu": 1 << 20, "cuda": 1 << 28}
"""Bounds the memory of exact search: 4 MiB on a CPU, and 1 GiB on a GPU."""


class Index(Protocol):
    def nearest(self, queries: Tensor, k: int) -> Tensor:
        """For each query, the row numbers of its k nearest vectors, nearest first."""


class ExactIndex:
    def __init__(self, vectors: Tensor) -> None:
        # |q - v|² is least where q·v - |v|²/2 is greatest. Centred vectors lose fewer digits.
        centre = vectors.mean(dim=0)
        self._vectors = (vectors - centre).T.contiguous()
        self._biases = self._vectors.square().sum(dim=0) / -2 - centre @ self._vectors
        self._step = max(1, _MAX_DISTANCES_AT_ONCE[vectors.device.type] // len(vectors))

    def nearest(self, queries: Tensor, k: int) -> Tensor:
        if queries.shape[0] > self._step:
            return torch.cat([self.nearest(part, k) for part in queries.split(self._step)])
        return torch.addmm(self._biases, queries, self._vectors).topk(k).indices


class HnswIndex:
    def __init__(self, vectors: Tensor) -> None:
        self._graph = hnswlib.Index(space="l2", dim=vectors.shape[1])
        self._graph.init_index(
            len(vectors), M=HNSW_LINKS, ef_construction=HNSW_BUILD_CANDIDATES, random_seed=0
        )
        self._graph.set_num_threads(1)  # A build is repeatable only on one thread.
        self._graph.add_items(vectors.numpy(force=True))

    def nearest(self, queries: Tensor, k: int) -> Tensor:
        self._graph.set_ef(max(FEWEST_CANDIDATES, 3 * k))
        try:
            rows, _ = self._graph.knn_query(queries.numpy(force=True), k)
        except RuntimeError:
            # hnswlib gives up on the whole batch when one query reaches fewer than k vectors.
            vectors = self._graph.get_items(np.arange(self._graph.element_count))
            return ExactIndex(torch.from_numpy(vectors).to(queries)).nearest(queries, k)
        return torch.from_numpy(rows.astype(np.int64)).to(queries.device)


def build_index(vectors: Tensor, search: Search) -> Index:
    if search == "auto":
        search = "hnsw" if vectors.is_cpu and len(vectors) >= HNSW_FROM else "exact"
    return HnswIndex(vectors) if search == "hnsw" else ExactIndex(vectors)


class _Scope(NamedTuple):
    rows: Tensor
    within: Index

    def nearest(self, queries: Tensor, k: int) -> Tensor:
        return self.rows.take(self.within.nearest(queries, k))


class CellSearch:
    """An index for each cell. A cell with under k vectors uses its building's, or the site's."""

    def __init__(
        self, vectors: Tensor, vector_cells: Tensor, cells: Sequence[Cell], k: int, search: Search
    ) -> None:
        self._k = min(k, len(vectors))
        sizes = torch.bincount(vector_cells, minlength=len(cells)).tolist()
        site = tuple(range(len(cells)))
        scopes: dict[tuple[int, ...], _Scope] = {}
        self._scopes = []
        for number, cell in enumerate(cells):
            building = tuple(other for other in site if cells[other].building == cell.building)
            members = next(
                members
                for members in ((number,), building, site)
                if sum(sizes[member] for member in members) >= self._k
            )
            if members not in scopes:
                rows = torch.isin(vector_cells, vector_cells.new_tensor(members)).nonzero()[:, 0]
                scopes[members] = _Scope(rows, build_index(vectors[rows], search))
            self._scopes.append(scopes[members])

    def nearest(self, queries: Tensor, query_cells: Tensor) -> Tensor:
        """For each query, the row numbers of the nearest vectors in its cell, nearest first."""
        counts = torch.bincount(query_cells).tolist()
        scopes = [*compress(self._scopes, counts)]
        if len(scopes) == 1:
            return scopes[0].nearest(queries, self._k)
        order = query_cells.argsort()
        groups = queries.index_select(0, order).split_with_sizes([*filter(None, counts)])
        found = torch.cat([*map(_Scope.nearest, scopes, groups, repeat(self._k))])
        return torch.empty_like(found).index_copy_(0, order, found)
