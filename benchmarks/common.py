"""The public surveys, and what every benchmark needs."""

import os
import platform
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.box import MARKDOWN
from rich.console import Console
from rich.table import Table

from schemas import LabelledScan
from trainer.surveys.loading import read_survey
from trainer.surveys.survey import Survey

SURVEYS = {
    "ujiindoorloc": ("trainingData.csv.gz", "validationData.csv.gz"),
    "tampere": ("train.csv.gz", "test.csv.gz"),
    "mall": ("train.jsonl.gz", "test.jsonl.gz"),
    "wifine": ("train.csv.gz", "test.csv.gz"),
    "library": ("train.csv.gz", "test-month-*.csv.gz"),
}
ONE_PASS_SURVEYS = dict.fromkeys(["cetc331", "tut5", "dsi1"], ("train.csv.gz", "test.csv.gz"))
"""Small ones with no devices or times, on which only the radius is measured."""
WALKS = "mall-walks"
"""The mall's very scans, with each reading's age and the phone's odometry."""
_FILES = SURVEYS | ONE_PASS_SURVEYS | {WALKS: SURVEYS["mall"]}


def survey_folder(name: str) -> Path:
    folder = Path(os.environ.get("WAYFIX_DATA_DIR", ""), name)
    if not folder.is_dir():
        sys.exit(f"Set WAYFIX_DATA_DIR to the folder that holds {name}: see docs/developing.md.")
    return folder


@cache
def training_survey(name: str) -> Survey:
    return read_survey(survey_folder(name) / _FILES[name][0])


def test_files(name: str) -> list[Path]:
    return sorted(survey_folder(name).glob(_FILES[name][1]))


@cache
def test_surveys(name: str) -> list[Survey]:
    return [read_survey(path) for path in test_files(name)]


def survey_of(scans: Iterable[Mapping[str, Any]]) -> Survey:
    """From labelled scans as devices send them, such as a simulated site's."""
    return Survey.of([*map(LabelledScan.model_validate, scans)])


def one_core_each(calls: Iterable[tuple[Callable[..., Any], ...]]) -> list[Any]:
    """Runs each (function, *arguments) in a fresh process, so that its peak memory is its own."""
    pool = ProcessPoolExecutor(
        initializer=torch.set_num_threads, initargs=(1,), max_tasks_per_child=1
    )
    with pool:
        return [future.result() for future in [pool.submit(*call) for call in calls]]


def medians(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {name: np.median([run[name] for run in runs], axis=0) for name in runs[0]}


def hardware() -> str:
    names = (
        Path("/proc/cpuinfo").read_text().split("model name")[1:] if sys.platform == "linux" else []
    )
    cpu = names[0].splitlines()[0].partition(":")[2].strip() if names else platform.processor()
    software = f"Python {platform.python_version()}, torch {torch.__version__}"
    return f"{os.cpu_count()} cores of {cpu}, {software}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, box=MARKDOWN)
    for row in rows:
        table.add_row(*row)
    console = Console(width=400)
    console.print(title)
    console.print(table)


def peak_bytes(pid: int) -> int:
    """The most memory that a process has held, or 0 once it has ended."""
    _, _, after = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")
    return 1024 * int(after.split()[0]) if after else 0
