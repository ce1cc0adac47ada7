"""Simulated sites of growing size, served by HNSW."""

from itertools import islice

import torch

from benchmarks.common import print_table
from benchmarks.speed.command import run_locate
from benchmarks.speed.in_process import engine_rival
from benchmarks.speed.sites import Site
from benchmarks.speed.timing import seconds_per_call
from stream_app.engine.engine import Engine
from stream_app.engine.fixes import batches
from stream_app.engine.model.files import Model
from stream_app.engine.recipes.default.network import Network
from stream_app.engine.recipes.default.shortlist import Shortlist
from stream_app.engine.runtime.devices import CPU
from stream_app.engine.runtime.kernels import Runner
from trainer.scoring.evaluation import evaluate
from trainer.surveys.simulation import write_json_lines
from trainer.training.recipes.default.network import outputs_for

BATCH = 1024


@torch.inference_mode()
def hnsw_recall(engine: Engine, site: Site) -> float:
    learned = site.learned()
    network = Network.of(learned)
    runner = Runner(CPU)
    exact, hnsw = (Shortlist(learned, search, runner).search for search in ("exact", "hnsw"))
    hits = []
    for batch in batches(site.test.readings_for(engine.access_points), CPU):
        heads = outputs_for(network, batch, CPU)
        wanted, found = (
            one.nearest(heads.embedding, heads.cell.argmax(1)) for one in (exact, hnsw)
        )
        hits.append((wanted[:, :, None] == found[:, None]).any(dim=2))
    return float(torch.cat(hits).float().mean())


def growth(sites: list[Site]) -> None:
    models = {site.name: Model.read(site.model()) for site in sites}
    engines = {
        (site.name, search): Engine(models[site.name], "cpu", search)
        for site in sites
        for search in ("hnsw", "exact")
    }
    seconds = seconds_per_call(
        {
            f"{site.name} {search}": engine_rival(engines[site.name, search], site, BATCH)
            for site in sites
            for search in ("hnsw", "exact")
        }
    )
    rows = []
    for site in sites:
        model, engine = models[site.name], engines[site.name, "hnsw"]
        scans = write_json_lines(site.work / "scans.jsonl", islice(site.scans, BATCH))
        start_up_s, peak_mb = run_locate(site.model(), scans, WAYFIX_SEARCH="hnsw")
        result = evaluate(engine, site.test)
        rows.append(
            [
                site.name,
                f"{model.arrays()['tiles.filled'].sum():,}",
                *(
                    f"{seconds[f'{site.name} {way}'] / BATCH * 1e6:.1f}"
                    for way in ("hnsw", "exact")
                ),
                f"{hnsw_recall(engine, site):.4f}",
                f"{result.mean_error:.2f}",
                f"{result.radius_coverage:.1%}",
                f"{peak_mb:,.0f}",
                f"{start_up_s:.1f}",
                f"{site.training_s():,.0f}",
            ]
        )
    header = ["Site", "Places", "µs a scan, HNSW", "µs, exact", "Recall", "Mean error (m)"]
    header += ["Within radius", "Peak memory (MB)", "Start-up (s)", "Training (s)"]
    print_table("Growth with the site, on one core", header, rows)
