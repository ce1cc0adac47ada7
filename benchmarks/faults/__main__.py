"""The long run: random faults over millions of scans."""

import logging
import sys
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from random import Random
from statistics import median
from typing import Annotated

import typer
import uvloop

from benchmarks.common import hardware, print_table
from benchmarks.faults.faults import FAULTS, QUICK
from benchmarks.faults.intake import INTAKE_FAULTS
from benchmarks.faults.ledger import Ledger
from benchmarks.faults.run import WORKERS, run_faults
from benchmarks.speed.sites import Site
from stream_app.engine.model.files import Model
from stream_app.engine.model.recipe import Recipe

DEVICES = 10_000
BROKERS = 3


def main(
    *,
    faults: Annotated[int, typer.Option(help="At least this many.")] = 200,
    scans: Annotated[int, typer.Option(help="And until this many have been sent.")] = 5_000_000,
    rate: Annotated[float, typer.Option(help="Scans a second.")] = 7000,
    only: Annotated[list[str] | None, typer.Option(help=", ".join(FAULTS | INTAKE_FAULTS))] = None,
    api: Annotated[bool, typer.Option("--api", help="Send over HTTP and MQTT.")] = False,
    seed: int = 0,
    work: Annotated[Path | None, typer.Option(help="Keep models and logs here.")] = None,
) -> None:
    if unknown := set(only or ()) - {*FAULTS, *(INTAKE_FAULTS if api else ())}:
        hint = "The API's own faults need --api."
        raise typer.BadParameter(f"No such fault: {', '.join(sorted(unknown))}. {hint}")
    logging.basicConfig(format="%(asctime)s %(message)s", level="CRITICAL")
    logging.getLogger("benchmarks").setLevel("INFO")
    kept = work and nullcontext(tempfile.mkdtemp(dir=work, prefix="faults-"))
    with kept or tempfile.TemporaryDirectory() as scratch:
        site = Site("ujiindoorloc", work or Path(scratch))
        models = [Model.read(site.model(recipe)) for recipe in Recipe]
        ledger = Ledger(site.scans, models, DEVICES)

        def names() -> Iterator[str]:
            """Each round has every fault, and the quick ones three times, in a new order."""
            rng, count = Random(seed), 0  # noqa: S311
            choices = only or [*(INTAKE_FAULTS if api else (*FAULTS, *QUICK, *QUICK))]
            while True:
                for name in rng.sample(choices, len(choices)):
                    if count >= faults and len(ledger) >= scans:
                        return
                    count += 1
                    yield name

        trials = uvloop.run(
            run_faults(Path(scratch), models, ledger, names(), rate, BROKERS, seed, through_api=api)
        )

    rows = []
    for name in FAULTS | INTAKE_FAULTS:
        if own := [trial for trial in trials if trial.fault == name]:
            seconds, repeats = [one.seconds for one in own], sum(one.repeats for one in own)
            rows.append(
                [
                    name,
                    str(len(own)),
                    f"{median(seconds):.1f}",
                    f"{max(seconds):.1f}",
                    f"{repeats:,}",
                ]
            )
    print(hardware())
    header = ["Fault", "Times", "Median until caught up (s)", "Longest (s)", "Repeats"]
    print_table(f"{len(trials)} faults on {BROKERS} brokers and {WORKERS} workers", header, rows)
    print(f"{ledger.account}, lost={ledger.account.lost}")
    complaints = [f"{trial.fault}: {trial.complaint}" for trial in trials if trial.complaint]
    print(*complaints, sep="\n")
    sys.exit(0 if ledger.account.is_clean() and not complaints else 1)


if __name__ == "__main__":
    typer.run(main)
