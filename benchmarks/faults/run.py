"""Faults one after another, under a steady load."""

import asyncio
import logging
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.faults.faults import ENDING_WORKERS, FAULTS, WrongReactionError
from benchmarks.faults.intake import INTAKE_FAULTS, IntakeRig
from benchmarks.faults.ledger import Ledger
from benchmarks.faults.rig import PATIENCE_S, Rig
from stream_app.engine.model.files import Model

log = logging.getLogger(__name__)

WORKERS = 2


class Trial(NamedTuple):
    fault: str
    seconds: float
    """From the fault's start until everything sent before it was repaired has been answered."""
    repeats: int
    complaint: str | None


async def run_faults(  # noqa: PLR0913
    folder: Path,
    models: Sequence[Model],
    ledger: Ledger,
    names: Iterable[str],
    rate: float,
    brokers: int,
    seed: int,
    *,
    through_api: bool = False,
) -> list[Trial]:
    rng, trials = Random(seed), []  # noqa: S311
    async with (IntakeRig if through_api else Rig).running(folder, brokers, models, ledger) as rig:
        for _ in range(WORKERS):
            rig.add_worker()
        await rig.all_ready()
        rig.start_load(rate)
        await asyncio.sleep(1)
        await rig.caught_up()
        for name in names:
            trials.append(await _try(rig, name, rng))
            log.info("%d. %s, %s", len(trials), trials[-1], ledger.account)
        async with rig.sending:
            await rig.cancel("load")
        await rig.windows_closed()
    return trials


async def _try(rig: Rig, name: str, rng: Random) -> Trial:
    account, complaint = rig.ledger.account, None
    started, repeats, restarts = time.monotonic(), account.repeats, len(rig.restarts)
    try:
        await asyncio.wait_for((FAULTS | INTAKE_FAULTS)[name](rig, rng), PATIENCE_S)
    except WrongReactionError as error:
        complaint = f"expected {error}"
    await rig.caught_up()
    seconds = time.monotonic() - started
    await rig.all_ready()
    await rig.caught_up()
    if name not in ENDING_WORKERS and rig.restarts[restarts:]:
        complaint = f"a worker had to be restarted: {rig.restarts[restarts]}"
    return Trial(name, round(seconds, 1), account.repeats - repeats, complaint)
