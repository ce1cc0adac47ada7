"""Exact search beside HNSW, by the number of vectors, to find where the graph starts to pay."""

from functools import partial

import torch

from benchmarks.common import print_table
from benchmarks.speed.sites import Site
from benchmarks.speed.timing import seconds_per_call
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.model.files import Model
from stream_app.engine.recipes.default.network import Network
from stream_app.engine.recipes.default.shortlist import IN_LIKELIEST_CELL
from stream_app.engine.recipes.search import build_index
from stream_app.engine.runtime.devices import CPU
from trainer.training.recipes.default.network import outputs_for

VECTORS = 512, 1024, 2048, 4096, 8192, 16384
QUERIES = 256


@torch.inference_mode()
def by_number_of_vectors(site: Site) -> None:
    """The vectors are the embeddings of surveyed scans, and the queries those of test scans."""
    network, shuffling = Network.of(site.learned()), torch.manual_seed(0)
    access_points = AccessPoints(Model.read(site.model()).access_points())
    vectors, queries = (
        outputs_for(network, one.readings_for(access_points), CPU).embedding[
            torch.randperm(len(one), generator=shuffling)
        ]
        for one in (site.survey, site.test)
    )
    rows = []
    for count in (one for one in VECTORS if one <= len(vectors)):
        indexes = {way: build_index(vectors[:count], way) for way in ("exact", "hnsw")}
        seconds = seconds_per_call(
            {
                way: (partial(index.nearest, k=IN_LIKELIEST_CELL), [queries[:QUERIES]])
                for way, index in indexes.items()
            }
        )
        rows.append([f"{count:,}", *(f"{one / QUERIES * 1e6:.1f}" for one in seconds.values())])
    print_table(f"{site.name}: µs for a search", ["Vectors", "Exact", "HNSW"], rows)
