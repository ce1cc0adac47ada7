"""Reading wide surveys, one at ten times its size, and refusing input that is past a limit."""

import gc
import gzip
import json
import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.common import SURVEYS, hardware, one_core_each, print_table, survey_folder
from schemas import Scan
from stream_app.errors import InputError
from trainer.commands.console import OBJECTS_BETWEEN_COLLECTIONS
from trainer.surveys.files.scan_file import ScanFile
from trainer.surveys.loading import read_survey

WIDE_SURVEYS = "ujiindoorloc", "library", "wifine"
ROUNDS = 3
"""Of the two readers by turns. The quickest of each counts."""
MEMORY_CAP_MB = 200
"""Beyond what the process has mapped once it has started."""
PAST_A_LIMIT = {
    "A record of 100 MB": ("jsonl", lambda: b'{"meta": "%s"}' % (b"x" * 100_000_000)),
    "20,000 readings": (
        "jsonl",
        lambda: json.dumps(
            {"device_id": "a", "wifi": dict.fromkeys(range(20_000), -50)}, separators=",:"
        ).encode(),
    ),
    "An id of 200,000 characters": (
        "jsonl",
        lambda: json.dumps({"device_id": "a" * 200_000, "wifi": {}}).encode(),
    ),
    "Nesting 100,000 deep": ("jsonl", lambda: b"[" * 100_000),
    "An uplink of 20,000 readings, 190 levels deep": (
        "jsonl",
        lambda: (
            b'{"deviceInfo": {"devEui": "1"}, "object": %b}'
            % (b"[" * 190 + b",".join([b'{"mac":"a"}'] * 20_000) + b"]" * 190)
        ),
    ),
    "A table's line of 100 MB": ("csv", lambda: b"x" * 100_000_000),
    "A million columns": ("csv", lambda: b"x,y" + b",a" * 1_000_000),
}


def _memory_mb(field: str) -> float:
    return int(Path("/proc/self/status").read_text().partition(field)[2].split()[1]) / 1000


def _cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def load(path: Path, rounds: int) -> list[str]:
    """Beside pyarrow's read, which makes no scans and checks nothing."""
    from pyarrow import csv  # noqa: PLC0415 - A refusal has too little memory for it.

    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)  # As every command does.
    before, started = _memory_mb("VmRSS"), time.process_time()
    scans = len(read_survey(path))
    own, added_mb = [time.process_time() - started], _memory_mb("VmHWM") - before
    bare = partial(csv.read_csv, path, csv.ReadOptions(use_threads=False))
    arrow = [_cpu_seconds(bare)]
    for _ in range(rounds - 1):
        own.append(_cpu_seconds(partial(read_survey, path)))
        arrow.append(_cpu_seconds(bare))
    times = f"{min(own):.2f}", f"{min(arrow):.2f}", f"{min(own) / min(arrow):.1f}"
    return [path.stem, f"{scans:,}", *times, f"{added_mb:.0f}"]


def refuse(path: Path) -> list[str]:
    cap = int((_memory_mb("VmSize") + MEMORY_CAP_MB) * 1e6)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    started = time.process_time()
    try:
        (why,) = (row.decode(Scan)[0].detail for rows in ScanFile(path).batches() for row in rows)
    except InputError as error:
        why = str(error).replace(str(path), "The file")
    return [f"{time.process_time() - started:.3f}", why]


def _write_survey(name: str, times: int, folder: str) -> Path:
    packed = (survey_folder(name) / SURVEYS[name][0]).read_bytes()
    header, _, rows = gzip.decompress(packed).partition(b"\n")
    path = Path(folder, f"{name} x {times}.csv" if times > 1 else f"{name}.csv")
    path.write_bytes(header + b"\n" + rows * times)
    return path


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        loads = [(load, _write_survey(name, 1, scratch), ROUNDS) for name in WIDE_SURVEYS]
        loads.append((load, _write_survey(WIDE_SURVEYS[0], 10, scratch), 1))
        refusing = []
        for number, (suffix, content) in enumerate(PAST_A_LIMIT.values()):
            refusing.append((refuse, Path(scratch, f"bad-{number}.{suffix}")))
            refusing[-1][1].write_bytes(content())
        readings = [one_core_each([call])[0] for call in loads]  # Alone, for steady times.
        refusals = one_core_each(refusing)
    print(hardware())
    header = ["Survey", "Scans", "CPU seconds", "pyarrow's", "Ratio", "Peak memory added (MB)"]
    print_table("Reading a survey", header, readings)
    rows = [[name, *refusal] for name, refusal in zip(PAST_A_LIMIT, refusals, strict=True)]
    print_table(
        f"Refusals, with {MEMORY_CAP_MB} MB to spare", ["Input", "CPU seconds", "Message"], rows
    )


if __name__ == "__main__":
    main()
