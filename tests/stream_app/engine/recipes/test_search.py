import pytest
import torch

from stream_app.engine.model.manifest import Cell
from stream_app.engine.recipes.search import CellSearch, ExactIndex, HnswIndex


def points(count, seed, width=16):
    return torch.randn(count, width, generator=torch.Generator().manual_seed(seed))


def recall(found, expected):
    return (found[:, :, None] == expected[:, None]).any(dim=2).float().mean()


@pytest.mark.parametrize(("index", "least"), [(ExactIndex, 1), (HnswIndex, 0.98)])
def test_an_index_finds_the_nearest_vectors(index, least):
    vectors, queries = points(3000, 0) + 100, points(500, 1) + 100
    expected = torch.cdist(queries.double(), vectors.double()).topk(10, largest=False).indices
    assert recall(index(vectors).nearest(queries, 10), expected) >= least


def test_hnsw_is_built_the_same_way_each_time():
    vectors, queries = points(2000, 0, width=64), points(200, 1, width=64)
    assert HnswIndex(vectors).nearest(queries, 10).equal(HnswIndex(vectors).nearest(queries, 10))


def test_hnsw_answers_when_copies_leave_vectors_unreachable():
    vectors = points(3, 0).repeat(400, 1)
    found = HnswIndex(vectors).nearest(vectors[:3], 1200)
    assert found.sort().values.equal(torch.arange(1200).expand(3, -1))


@pytest.mark.parametrize("search", ["exact", "hnsw"])
def test_a_small_cell_falls_back_to_its_building_and_then_to_the_site(search):
    cells = [Cell("A", 0), Cell("A", 1), Cell("B", 0)]
    vector_cells = torch.tensor([0, 0, 0, 1, 2])
    vectors = torch.tensor([[10.0], [11], [12], [1], [0]])
    found = CellSearch(vectors, vector_cells, cells, 3, search).nearest(
        torch.zeros(3, 1), torch.tensor([2, 0, 1])
    )
    assert found.sort().values.tolist() == [[0, 3, 4], [0, 1, 2], [0, 1, 3]]
