"""CPU time to train: UJIIndoorLoc beside the paper recipe, and small surveys beside a release."""

import gzip
import os
import subprocess
import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.common import SURVEYS, hardware, print_table, survey_folder
from trainer.surveys.simulation import SimulatedSite, SiteLayout, write_json_lines

SMALL = 1000
"""Scans, which is about half an hour of walking."""
HERE = Path(__file__).parents[1]


def small_surveys(folder: Path) -> list[Path]:
    """A simulated one, and the first scans of a public one of short scans and of long ones."""
    site = SimulatedSite(SiteLayout(floors=2, width_m=50, depth_m=25))
    paths = [write_json_lines(folder / "simulated.jsonl", islice(site.survey(3.2), SMALL))]
    for name in "wifine", "mall":
        whole = survey_folder(name) / SURVEYS[name][0]
        paths.append(folder / f"{name}{whole.suffixes[0]}")
        with gzip.open(whole) as lines:
            paths[-1].write_bytes(b"".join(islice(lines, SMALL + (".csv" in whole.suffixes))))
    return paths


def training_s(source: Path, survey: Path, recipe: str = "default") -> float:
    """Of the whole `wayfix train` command, on one thread, from the source in that folder."""
    with TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-c",
            "from wayfix.cli import main; main()",
            "train",
            str(survey.absolute()),
        ]
        command += ["--recipe", recipe, "--out", f"{folder}/model"]
        variables = {"OMP_NUM_THREADS": "1", "WAYFIX_DEVICE": "cpu", "PYTHONPATH": str(source)}
        before = _children_s()
        done = subprocess.run(
            command,
            cwd=source,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            sys.exit(done.stderr)
        return _children_s() - before


def _children_s() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _row(name: str, ours_s: float, theirs_s: float) -> list[str]:
    return [name, f"{ours_s:.0f}", f"{theirs_s:.0f}", f"{ours_s / theirs_s:.2f}"]


def main(
    release: Annotated[
        Path | None,
        typer.Option(help="The source of an earlier release. Small surveys are timed beside it."),
    ] = None,
) -> None:
    print(hardware())
    if release is None:
        survey = survey_folder("ujiindoorloc") / SURVEYS["ujiindoorloc"][0]
        row = _row("ujiindoorloc", training_s(HERE, survey), training_s(HERE, survey, "paper"))
        print_table("CPU-seconds to train", ["Survey", "Default", "Paper", "Ratio"], [row])
        return
    with TemporaryDirectory() as folder:
        rows = [
            _row(path.stem, training_s(HERE, path), training_s(release.absolute(), path))
            for path in small_surveys(Path(folder))
        ]
    print_table(
        f"CPU-seconds to train on {SMALL:,} scans", ["Survey", "Now", "Release", "Ratio"], rows
    )


if __name__ == "__main__":
    typer.run(main)
