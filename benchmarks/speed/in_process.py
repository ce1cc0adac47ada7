"""The engine, arrays to arrays, and the Locator, dicts to positions."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
import torch

from benchmarks.common import print_table
from benchmarks.speed.baselines import PaperBaseline, dense, sklearn_wknn
from benchmarks.speed.sites import Site
from benchmarks.speed.timing import Rival, seconds_per_call
from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.engine.model.recipe import Recipe
from trainer.scoring.evaluation import evaluate
from wayfix import Locator

CPU_BATCHES = (1, 16, 256, 1024, 4096)
GPU_BATCHES = (1, 256, 512, 1024, 2048, 4096, 16384, 65536)


def draws(site: Site, size: int) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    return [rng.integers(len(site.test), size=size) for _ in range(max(2, 256 // size))]


def engine_rival(engine: Engine, site: Site, size: int) -> Rival:
    readings = site.test.readings_for(engine.access_points)
    return engine.locate, [readings.take(rows) for rows in draws(site, size)]


def _locate_more(locator: Locator, traffic: Iterator[dict], size: int) -> None:
    locator.locate([*islice(traffic, size)])


def _baseline(site: Site, device: str = "cpu") -> tuple[PaperBaseline, np.ndarray]:
    baseline = PaperBaseline(Model.read(site.model(Recipe.PAPER)), device)
    return baseline, baseline.encode([scan["wifi"] for scan in site.scans])


def on_one_core(site: Site) -> float:
    """Prints the table, and returns the baseline's best rate."""
    engine = Engine(Model.read(site.model()), "cpu")
    baseline, inputs = _baseline(site)
    wknn, wknn_inputs = sklearn_wknn(site.survey), dense(site.test, site.survey)
    rows, best = [], 0.0
    for size in CPU_BATCHES:
        picks = draws(site, size)
        seconds = seconds_per_call(
            {
                "Engine": engine_rival(engine, site, size),
                "Locator": (partial(_locate_more, Locator(engine), site.traffic()), [size]),
                "Paper baseline": (baseline.locate, [inputs[one] for one in picks]),
                "scikit-learn": (wknn.predict, [wknn_inputs[one] for one in picks]),
            }
        )
        best = max(best, size / seconds["Paper baseline"])
        rates = [f"{size / spent:,.0f}" for spent in seconds.values()]
        ratio = seconds["Paper baseline"] / seconds["Engine"]
        rows.append([f"{size:,}", *rates, f"{ratio:.2f}", f"{seconds['Engine'] * 1e3:.1f}"])
    header = ["Batch", *seconds, "Engine / paper", "Engine's latency (ms)"]
    print_table(f"{site.name}: scans per second on one core", header, rows)
    theirs = np.linalg.norm(baseline.locate(inputs)[1] - site.test.xy, axis=1).mean()
    print(f"Mean error {evaluate(engine, site.test).mean_error:.2f}, the baseline's {theirs:.2f}.")
    ours_s, theirs_s = site.training_s(), site.training_s(Recipe.PAPER)
    print(f"Training took {ours_s:.0f} s, the paper recipe's {theirs_s:.0f} s.\n")
    return best


def on_the_gpu(site: Site) -> None:
    model = Model.read(site.model())
    auto, started = Engine(model, "auto"), time.perf_counter()
    auto.warm_up()
    print(f"Taking the GPU on took {time.perf_counter() - started:.1f} s.")
    engines = {device: Engine(model, device) for device in ("cuda", "cpu")} | {"auto": auto}
    baseline, inputs = _baseline(site, "cuda")
    rows = []
    for size in GPU_BATCHES:
        rivals = {device: engine_rival(engine, site, size) for device, engine in engines.items()}
        rivals["Paper baseline, cuda"] = baseline.locate, [inputs[one] for one in draws(site, size)]
        seconds = seconds_per_call(rivals)
        rows.append([f"{size:,}", *(f"{size / spent:,.0f}" for spent in seconds.values())])
    title = f"{site.name}: scans per second with {torch.cuda.get_device_name()}, copies included"
    print_table(title, ["Batch", *seconds], rows)
