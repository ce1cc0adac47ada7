"""`wayfix locate`, text to text."""

import os
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

from benchmarks.common import peak_bytes, print_table
from benchmarks.speed.sites import Site
from trainer.surveys.simulation import write_json_lines

READINGS_IN_LARGEST_FILE = 20_000_000


def run_locate(model: Path, scans: Path, **settings: str) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    command = [sys.executable, "-m", "wayfix", "locate", model, scans]
    started = time.perf_counter()
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, env=os.environ | {"WAYFIX_DEVICE": "cpu"} | settings
    )
    # A child's own high-water mark: ru_maxrss would start from this process's size.
    peak = 0
    while process.stdout.read1(1 << 20):
        peak = peak_bytes(process.pid) or peak
        answered = time.perf_counter()
    if process.wait():
        raise RuntimeError("wayfix locate failed")
    return answered - started, peak / 1024 / 1000


def text_to_text(site: Site, baseline_rate: float) -> None:
    # Rounded to one significant digit.
    most = int(float(f"{READINGS_IN_LARGEST_FILE / site.test.readings.counts.mean():.0e}"))
    runs = {}
    for count in 1, most // 10, most:
        scans = write_json_lines(site.work / "scans.jsonl", islice(site.traffic(), count))
        runs[count] = run_locate(site.model(), scans)
    start_up_s = runs[1][0]
    rate = most / (runs[most][0] - start_up_s)
    row = [f"{rate:,.0f}", f"{rate / baseline_rate:.2f}"]
    row += [f"{runs[count][1]:.0f}" for count in (most, most // 10)]
    header = ["Scans per second", "Over the paper baseline's best", "Peak memory (MB)"]
    title = f"{site.name}: wayfix locate on {most:,} scans, after a start-up of {start_up_s:.1f} s"
    print_table(title, [*header, "For a tenth as many"], [row])
