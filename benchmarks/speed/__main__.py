"""Runs the speed benchmark. It needs Linux and two cores."""

import os
import tempfile
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import torch
import typer
from threadpoolctl import threadpool_limits

from benchmarks.common import hardware
from benchmarks.speed import (
    api,
    chain,
    command,
    in_process,
    recorder,
    scale,
    search,
    sightings,
    stream,
    swaps,
    whereabouts,
)
from benchmarks.speed.sites import SIMULATED, Site
from stream_app.engine.model.recipe import Recipe


class Part(StrEnum):
    ENGINE = auto()
    LOCATE = auto()
    SEARCH = auto()
    STREAM = auto()
    SITES = auto()
    SIGHTINGS = auto()
    API = auto()
    RECORDER = auto()
    QUESTIONS = auto()
    WHEREABOUTS = auto()
    SWAPS = auto()
    GPU = auto()
    SCALE = auto()


WITH_SERVERS = {
    Part.STREAM: stream.through_kafka,
    Part.SITES: chain.by_number_of_sites,
    Part.SIGHTINGS: sightings.beside_scans,
    Part.API: api.over_http_and_mqtt,
    Part.RECORDER: recorder.beside_a_worker,
    Part.WHEREABOUTS: whereabouts.by_number_of_sites,
    Part.SWAPS: swaps.under_load,
}


def _time(site: Site, parts: set[Part], core: int, other_cores: set[int]) -> None:
    if parts & {Part.ENGINE, Part.LOCATE}:
        baseline_rate = in_process.on_one_core(site)
    if Part.LOCATE in parts:
        command.text_to_text(site, baseline_rate)
    if Part.SEARCH in parts:
        search.by_number_of_vectors(site)
    for measure in (WITH_SERVERS[part] for part in WITH_SERVERS if part in parts):
        measure(site, core, other_cores)
    if Part.GPU in parts and torch.cuda.is_available():
        in_process.on_the_gpu(site)


def main(
    part: Annotated[list[Part] | None, typer.Option(help="Run only these.")] = None,
    site: Annotated[list[str] | None, typer.Option(help="Time only these.")] = None,
    work: Annotated[Path | None, typer.Option(help="Keep models here for the next run.")] = None,
    train_on: Annotated[str, typer.Option(help="The device for missing models.")] = "cpu",
    source: Annotated[Path, typer.Option(help="Time this other checkout's worker.")] = Path(),
) -> None:
    parts = set(part or Part)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (work or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        names = site or ["ujiindoorloc", "mall", *SIMULATED]
        sites = [Site(name, folder, source.resolve()) for name in names]
        simulated = [one for one in sites if one.name in SIMULATED and Part.SCALE in parts]
        public = [
            one
            for one in sites
            if one.name not in SIMULATED and parts - {Part.SCALE, Part.QUESTIONS}
        ]
        for one in [*public, *simulated]:
            one.model(device=train_on)
        for one in public:
            one.model(Recipe.PAPER, train_on)

        print(hardware(), end="\n\n")
        *other_cores, core = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {core})
        torch.set_num_threads(1)
        threadpool_limits(1)
        for one in public:
            _time(one, parts, core, set(other_cores))
        if Part.QUESTIONS in parts:
            os.sched_setaffinity(0, {core, *other_cores})
            recorder.questions()
            os.sched_setaffinity(0, {core})
        if simulated:
            scale.growth(simulated)


if __name__ == "__main__":
    typer.run(main)
