"""A worker's memory under a long load from a million devices, and then under a great backlog."""

import asyncio
import logging
import signal
import tempfile
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
import uvloop

from benchmarks.common import hardware, print_table
from benchmarks.faults.ledger import Ledger
from benchmarks.faults.rig import Rig, Worker
from benchmarks.faults.servers import process_of
from benchmarks.speed.sites import Site
from stream_app.engine.model.files import Model

DEVICES = 1_000_000
PARTS = 6
SCANS_AT_ONCE = 20_000


async def _memory_mb(worker: Worker) -> float:
    await asyncio.sleep(1)
    return process_of(worker.child).memory_info().rss / 1e6


def _peaks(samples: list[float]) -> list[str]:
    """A run of under `PARTS` seconds has parts with no sample."""
    return [f"{part.max():.0f}" if len(part) else "" for part in np.array_split(samples, PARTS)]


async def soak(rig: Rig, minutes: float, rate: float, backlog: int) -> list[list[str]]:
    rows, ledger = [], rig.ledger
    if minutes:
        worker = rig.add_worker()
        await rig.all_ready()
        rig.start_load(rate)
        samples, end = [], time.monotonic() + minutes * 60
        while time.monotonic() < end:
            samples.append(await _memory_mb(worker))
        async with rig.sending:
            await rig.cancel("load")
        await rig.caught_up()
        await worker.end(signal.SIGTERM)
        rows.append([f"{len(ledger):,} scans in {minutes:g} minutes", *_peaks(samples)])
    if backlog:
        for sent in range(0, backlog, SCANS_AT_ONCE):
            await rig.send(ledger.make(min(SCANS_AT_ONCE, backlog - sent)))
        worker, samples = rig.add_worker(), []
        await rig.all_ready()
        while ledger.settled() < len(ledger):
            samples.append(await _memory_mb(worker))
        rows.append([f"A backlog of {backlog:,}", *_peaks(samples)])
    return rows


def main(
    minutes: float = 60,
    rate: Annotated[float, typer.Option(help="Scans a second.")] = 2000,
    backlog: int = 5_000_000,
    work: Annotated[Path | None, typer.Option(help="Keep the model here.")] = None,
) -> None:
    logging.getLogger("aiokafka").setLevel("CRITICAL")
    with tempfile.TemporaryDirectory(dir=work, prefix="soak-") as scratch:
        site = Site("ujiindoorloc", work or Path(scratch))
        models = [Model.read(site.model())]
        ledger = Ledger(site.scans, models, DEVICES)

        async def run() -> list[list[str]]:
            async with Rig.running(Path(scratch), 1, models, ledger) as rig:
                return await soak(rig, minutes, rate, backlog)

        rows = uvloop.run(run())
    print(hardware())
    header = ["Load", *(f"{part + 1}/{PARTS}" for part in range(PARTS))]
    print_table("A worker's peak memory (MB) in each part of the run", header, rows)
    print(f"{ledger.account}, lost={ledger.account.lost}")


if __name__ == "__main__":
    typer.run(main)
