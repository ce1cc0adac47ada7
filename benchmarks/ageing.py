"""The worked example of retraining: the library's first month, brought up to its thirteenth."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.common import survey_folder
from trainer.releases.retraining.outcome import Outcome
from trainer.surveys.files.scan_file import ScanFile
from trainer.surveys.loading import read_survey
from wayfix.stack import Stack


def split_by_place(path: Path, first: Path, second: Path) -> None:
    survey = read_survey(path)
    place = np.unique(np.column_stack([survey.cell, survey.xy]), axis=0, return_inverse=True)[1]
    half = np.random.default_rng(0).permutation(place.max() + 1)[place] % 2
    rows = np.array(
        [row.value + b"\n" for batch in ScanFile(path).batches() for row in batch], object
    )
    for number, target in enumerate((first, second)):
        target.write_bytes(b"".join(rows[half == number]))


def main(
    model: Annotated[Path | None, typer.Option(help="Of month 1, if one is at hand.")] = None,
) -> None:
    data = survey_folder("library").resolve()
    with tempfile.TemporaryDirectory() as scratch, Stack.running() as stack:
        folder = Path(scratch)
        environment = os.environ | stack.environment() | {"WAYFIX_LABELS_DIR": scratch}

        def wayfix(line: str) -> str:
            print(f"$ wayfix {line}", flush=True)
            command = [sys.executable, "-m", "wayfix", *line.split()]
            done = subprocess.run(
                command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, check=False
            )
            print(done.stdout, flush=True)
            if done.returncode != Outcome.REFUSED.exit_code:  # A refused version is measured too.
                done.check_returncode()
            return done.stdout

        (folder / "month-1.csv.gz").symlink_to(data / "train.csv.gz")
        (folder / "month-1-test.csv.gz").symlink_to(data / "test-month-01.csv.gz")
        split_by_place(data / "test-month-13.csv.gz", folder / "new.jsonl", folder / "other.jsonl")
        if model:
            (folder / "model").symlink_to(model.resolve())
        else:
            wayfix("train month-1.csv.gz --out model")
        wayfix("publish model --activate")
        wayfix("labels add month-1.csv.gz")
        wayfix("drift month-1-test.csv.gz new.jsonl")
        wayfix("replay new.jsonl --labels")
        version = json.loads(wayfix("retrain --json"))["candidate"]
        wayfix("export backup")
        for one in "model", f"backup/models/{version}":
            wayfix(f"evaluate {one} other.jsonl")


if __name__ == "__main__":
    typer.run(main)
